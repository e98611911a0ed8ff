#include "base/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                  struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    // A fault is sent to the thread that caused it, and kills outright if it is blocked.
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return error_set(error, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(*thread, name);
    return true;
}

// From Linux 6.12 a thread that asks for a short time slice, as any user may, preempts others when
// it wakes. Its share of the CPU stays the same.
void thread_wake_promptly(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime = 500 * MICROSECOND;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
