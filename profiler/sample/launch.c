#include "sample/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/compat.h"

static const int raised_limits[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK};

// The C library changes two signals when a thread starts, and its sigaction will not touch those.
static void swap_action(int number, const struct kernel_action *action, struct kernel_action *old)
{
    syscall(SYS_rt_sigaction, number, action, old, sizeof(uint64_t));
}

void inheritance_init(struct inheritance *inheritance, const sigset_t *signals)
{
    sigprocmask(SIG_BLOCK, signals, &inheritance->blocked_signals);
    for (int number = 1; number < NSIG; number++)
        swap_action(number, NULL, &inheritance->actions[number]);
    signal(SIGCHLD, SIG_DFL); // were it ignored, the command's status would be thrown away
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < ARRAY_LENGTH(raised_limits); i++) {
        struct rlimit *limit = &inheritance->limits[i];
        getrlimit(raised_limits[i], limit);
        setrlimit(raised_limits[i], &(struct rlimit){limit->rlim_max, limit->rlim_max});
    }
}

static void restore(const struct inheritance *inheritance)
{
    for (size_t i = 0; i < ARRAY_LENGTH(raised_limits); i++)
        setrlimit(raised_limits[i], &inheritance->limits[i]);
    for (int number = 1; number < NSIG; number++)
        swap_action(number, &inheritance->actions[number], NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked_signals, NULL);
}

static int status_of_failed_exec(int cause)
{
    return cause == ENOENT || cause == ENOTDIR ? 127 : 126;
}

static _Noreturn void run_child(const struct launch_options *options, int channel)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
        _exit(EXIT_OWN_FAILURE);
    for (int stream = 0; options->streams && stream <= STDERR_FILENO; stream++)
        dup2(options->streams[stream], stream);
    restore(options->inheritance);
    execvp(options->command[0], options->command);
    int cause = errno;
    send(channel, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(status_of_failed_exec(cause));
}

bool launch_init(struct launch *launch, const struct launch_options *options, struct error *error)
{
    *launch = (struct launch){.channel = -1, .program = options->command[0]};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start %s: %m", launch->program);
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_set(error, "cannot start %s: %m", launch->program);
    if (pid == 0) {
        close(ours);
        run_child(options, theirs);
    }
    launch->pid = pid;
    launch->channel = take_descriptor(&ours);
    return true;
}

static bool reap(struct launch *launch, int flags)
{
    int status;
    if (launch->pid && wait4(launch->pid, &status, flags, &launch->usage) == launch->pid) {
        launch->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        launch->pid = 0;
    }
    return !launch->pid;
}

void launch_deinit(struct launch *launch)
{
    if (launch->channel < 0)
        return;
    close(take_descriptor(&launch->channel));
    reap(launch, 0);
}

bool launch_release(struct launch *launch, struct error *error)
{
    AUTO_CLOSE int channel = take_descriptor(&launch->channel);
    int cause;
    if (send(channel, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(channel, &cause, sizeof cause)) != sizeof cause)
        return true; // it has exec'ed, or was killed and will be reaped like any other

    reap(launch, 0);
    const char *program = launch->program;
    if (cause == ENOENT && !strchr(program, '/')) {
        error_set(error, "cannot run %s: no such command on the PATH", program);
        if (access(program, X_OK) == 0)
            return error_suggest(error, "write ./%s", program);
        if (strpbrk(program, " =|"))
            return error_suggest(error, "give the command as separate words, or use sh -c");
        return error_suggest(error, "check its spelling, or give its path");
    }
    error_set(error, "cannot run %s: %s", program, strerror(cause));
    if (cause == ENOENT && access(program, F_OK) == 0)
        return error_suggest(error, "install its interpreter or dynamic loader, which is missing");
    return error_suggest(error, cause == EACCES ? "check that it is a file with execute permission"
                                                : "check its path");
}

bool launch_has_ended(struct launch *launch)
{
    return reap(launch, WNOHANG);
}
