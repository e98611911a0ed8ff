#include "sample/relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "process/status.h"

// Some senders signal the members of a group or a cgroup one by one.
#define SENDER_DELAY (50 * MILLISECOND)
#define WITNESS_TIMEOUT (2 * SECOND)

#define STOPPED_POLL (10 * MILLISECOND)

// One of the two is set. A zeroed request ends a watch.
struct request {
    int signal;    // whether the witness got it too
    pid_t stopped; // continue the profiler when this process is no longer stopped
};

static void answer(int channel, int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    struct timespec delay = clock_to_timespec(SENDER_DELAY);
    bool has_seen = sigtimedwait(&set, NULL, &delay) == signal;
    send(channel, &has_seen, sizeof has_seen, MSG_NOSIGNAL);
}

// The signal is repeated until the next request, since it may come before the profiler has stopped.
static void watch(int channel, pid_t stopped, pid_t profiler)
{
    while (poll(&(struct pollfd){channel, POLLIN, 0}, 1, STOPPED_POLL / MILLISECOND) == 0)
        if (!status_is_stopped(stopped))
            kill(profiler, SIGCONT);
}

static _Noreturn void run_witness(int channel, pid_t profiler)
{
    prctl(PR_SET_NAME, "signal-witness"); // so that `pkill flamewalk` passes it by
    // Whatever it held open, such as a pipe, would stay open.
    channel = dup2(channel, 0);
    id_list descriptors = procfs_list(getpid(), "fd");
    vector_for_each (descriptor, &descriptors)
        if (*descriptor != channel)
            close(*descriptor);
    id_list_deinit(&descriptors);
    for (struct request request; read(channel, &request, sizeof request) == sizeof request;) {
        if (request.signal)
            answer(channel, request.signal);
        if (request.stopped)
            watch(channel, request.stopped, profiler);
    }
    _exit(0);
}

static bool ask(const struct relay *relay, struct request request)
{
    return send(relay->channel, &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) ==
           sizeof request;
}

bool relay_init(struct relay *relay, struct error *error)
{
    *relay = (struct relay){.channel = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot make a socket pair: %m");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t profiler = getpid(), pid = fork();
    if (pid < 0)
        return error_set(error, "cannot fork: %m");
    if (pid == 0) {
        close(ours);
        run_witness(theirs, profiler);
    }
    *relay = (struct relay){pid, take_descriptor(&ours)};
    return true;
}

void relay_deinit(struct relay *relay)
{
    close_indirect(&relay->channel);
    if (relay->witness) {
        kill(relay->witness, SIGKILL);
        waitpid(relay->witness, NULL, 0);
    }
}

void relay_signal(const struct relay *relay, int signal, pid_t command)
{
    // A witness that has been stopped answers late, and that answer must not be taken for the next.
    bool was_for_group = false;
    while (recv(relay->channel, &(bool){0}, sizeof(bool), MSG_DONTWAIT) > 0)
        continue;
    if (ask(relay, (struct request){.signal = signal}) &&
        poll(&(struct pollfd){relay->channel, POLLIN, 0}, 1, WITNESS_TIMEOUT / MILLISECOND) > 0)
        recv(relay->channel, &was_for_group, sizeof was_for_group, 0);
    if (command && (!was_for_group || getpgid(command) != getpgrp()))
        kill(command, signal);
}

void relay_stop(const struct relay *relay, int signal, pid_t command)
{
    ask(relay, (struct request){.stopped = command});
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    ask(relay, (struct request){0});
}
