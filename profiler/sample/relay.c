#include "sample/relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"

// Some senders signal the members of a group or a cgroup one by one.
#define SENDER_DELAY (50 * MILLISECOND)
#define WITNESS_PATIENCE (2 * SECOND)

// Answers, for each signal number that it is sent, whether it got that signal too.
static _Noreturn void bear_witness(int channel)
{
    prctl(PR_SET_NAME, "signal-witness"); // so that `pkill flamewalk` passes it by
    // Whatever it held open, such as a pipe, would stay open.
    channel = dup2(channel, 0);
    closefrom(1);
    for (int signal; read(channel, &signal, sizeof signal) == sizeof signal;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, signal);
        struct timespec delay = clock_to_timespec(SENDER_DELAY);
        bool has_seen = sigtimedwait(&set, NULL, &delay) == signal;
        send(channel, &has_seen, sizeof has_seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

bool relay_init(struct relay *relay, struct error *error)
{
    *relay = (struct relay){.channel = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot make a socket pair: %m");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_set(error, "cannot fork: %m");
    if (pid == 0) {
        close(ours);
        bear_witness(theirs);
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
    struct pollfd answer = {relay->channel, POLLIN, 0};
    if (send(relay->channel, &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT) ==
            sizeof signal &&
        poll(&answer, 1, WITNESS_PATIENCE / MILLISECOND) > 0)
        recv(relay->channel, &was_for_group, sizeof was_for_group, 0);
    if (command && (!was_for_group || getpgid(command) != getpgrp()))
        kill(command, signal);
}
