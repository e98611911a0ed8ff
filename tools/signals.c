#include "signals.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"

bool signals_init(struct signals *signals, bool will_launch, struct error *error)
{
    *signals = (struct signals)SIGNALS_NONE;

    static const int taken[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    array_for_each (signal, taken)
        sigaddset(&set, *signal);
    // Whether these stop the job is for the command to decide.
    static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    array_for_each (signal, job_control)
        if (will_launch)
            sigaddset(&set, *signal);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler == SIG_IGN) // as under nohup
        sigdelset(&set, SIGHUP);

    inheritance_init(&signals->inheritance, &set);
    if (will_launch && !relay_init(&signals->relay, error))
        return false;
    signals->descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->descriptor >= 0 || error_set(error, "cannot watch for signals: %m");
}

void signals_deinit(struct signals *signals)
{
    close_indirect(&signals->descriptor);
    relay_deinit(&signals->relay);
}

static void take_signal(struct signals *signals, int signal, pid_t command)
{
    if (signals->relay.witness)
        relay_signal(&signals->relay, signal, command);
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) {
        if (!command)
            relay_stop(&signals->relay, signal, 0);
        return;
    }
    bool is_for_command = signal == SIGQUIT || signal == SIGUSR1 || signal == SIGUSR2;
    if (!signals->ending && signal != SIGCONT && !(is_for_command && command))
        signals->ending = signal;
}

void signals_wait(struct signals *signals, pid_t command, int descriptor, uint64_t deadline)
{
    struct pollfd watched[] = {{signals->descriptor, POLLIN, 0}, {descriptor, POLLIN, 0}};
    uint64_t now = clock_now();
    struct timespec timeout = clock_to_timespec(deadline - MIN(now, deadline));
    if (ppoll(watched, ARRAY_LENGTH(watched), &timeout, NULL) <= 0 || !watched[0].revents)
        return;

    struct signalfd_siginfo received;
    while (read(signals->descriptor, &received, sizeof received) == sizeof received)
        if (received.ssi_signo != SIGCHLD &&
            !(received.ssi_signo == SIGCONT && (pid_t)received.ssi_pid == signals->relay.witness))
            take_signal(signals, received.ssi_signo, command);

    siginfo_t change = {0};
    if (command && waitid(P_PID, command, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid &&
        !signals->never_stops)
        relay_stop(&signals->relay, change.si_status, command);
}

void signals_wait_for_end(struct signals *signals, struct launch *launch)
{
    while (!launch_has_ended(launch))
        signals_wait(signals, launch->pid, -1, UINT64_MAX);
}
