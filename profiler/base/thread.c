#include "base/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"

// As with glibc. musl would give 128 KiB, which one deeply nested name can use up.
#define STACK_SIZE (8 << 20)

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                  struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    // A fault is sent to the thread that caused it, and kills outright if it is blocked.
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return error_set(error, "cannot start a thread: %s", strerror(failure));
    pthread_setname_np(*thread, name);
    return true;
}

void thread_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

// A privileged user may raise a thread's priority. From Linux 6.12, any user may ask for a short
// time slice, which lets a thread preempt others when it wakes, with the same share of the CPU.
void thread_wake_promptly(void)
{
    setpriority(PRIO_PROCESS, 0, PRIO_MIN); // on Linux, that is this thread alone
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime = 100 * MICROSECOND; // the least there is
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool thread_make_real_time(void)
{
    return pthread_setschedparam(pthread_self(), SCHED_FIFO,
                                 &(struct sched_param){.sched_priority = 1}) == 0;
}

bool thread_may_be_real_time(void)
{
    int policy;
    struct sched_param parameters;
    return pthread_getschedparam(pthread_self(), &policy, &parameters) == 0 &&
           thread_make_real_time() &&
           pthread_setschedparam(pthread_self(), policy, &parameters) == 0;
}
