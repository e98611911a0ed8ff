// Call chains that are hard to unwind. Usage: shapes SHAPE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

enum {
    MILLISECONDS = 120
};

FRAME void leaf(void)
{
    SPIN();
}

FRAME void middle(void)
{
    FOR_MILLISECONDS(MILLISECONDS)
    leaf();
}

FRAME void plain(void)
{
    middle();
    KEEP_FRAME();
}

FRAME void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        middle();
    KEEP_FRAME();
}

FRAME void realigned(size_t size)
{
    _Alignas(128) char fixed[128];
    char *varying = alloca(size);
    __asm__ volatile("" : : "r"(fixed), "r"(varying) : "memory");
    middle();
    KEEP_FRAME();
}

// Larger than any copy of the stack.
FRAME void huge_frame(void)
{
    char room[200 << 10];
    memset(room, 1, sizeof room);
    __asm__ volatile("" : : "r"(room) : "memory");
    middle();
    KEEP_FRAME();
}

FRAME __attribute__((noreturn)) void finish(void)
{
    middle();
    _exit(0);
}

FRAME void ends_in_call(void)
{
    finish();
}

FRAME int compare(const void *left, const void *right)
{
    leaf();
    return *(const char *)left - *(const char *)right;
}

FRAME void sort(void)
{
    char letters[] = "profiler";
    FOR_MILLISECONDS(MILLISECONDS)
    qsort(letters, sizeof letters, 1, compare);
}

FRAME void *worker(void *argument)
{
    plain();
    return argument;
}

static volatile sig_atomic_t is_handled;

FRAME void handler(int number)
{
    middle();
    is_handled = number;
}

FRAME void interrupted(int flags)
{
    static char own_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
    while (!is_handled)
        continue;
}

FRAME void read_clock(void)
{
    struct timespec now;
    FOR_MILLISECONDS(MILLISECONDS)
    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void nothing(void)
{
    KEEP_FRAME();
}

// Nothing but a prologue, a call and an epilogue.
FRAME void brief(void)
{
    nothing();
    KEEP_FRAME();
}

FRAME void call_briefly(void)
{
    FOR_MILLISECONDS(MILLISECONDS)
    for (int i = 0; i < 10000; i++)
        brief();
}

#ifdef __GLIBC__
FRAME void switch_context(void)
{
    static char own_stack[1 << 16];
    static ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack};
    there.uc_link = &here;
    makecontext(&there, plain, 0);
    swapcontext(&here, &there);
}
#else
#define switch_context abort
#endif

// With LD_BIND_NOT set, every call goes through the dynamic loader.
FRAME void call_library(void)
{
    const char *volatile empty = "";
    FOR_MILLISECONDS(MILLISECONDS)
    for (int i = 0; i < 1000; i++)
        empty += strlen(empty);
}

// Spoils its return address (word 1) or the saved frame pointer (word 0) for a while.
FRAME void corrupt(int word)
{
    volatile uintptr_t *record = __builtin_frame_address(0);
#ifdef __riscv
    record -= 2;
#endif
    uintptr_t saved = record[word];
    record[word] = word ? (uintptr_t)0x4141414141414141 : (uintptr_t)record;
    middle();
    record[word] = saved;
    KEEP_FRAME(); // or the epilogue may load the word first
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "";
    pthread_t thread;
    if (strcmp(shape, "plain") == 0)
        plain();
    else if (strcmp(shape, "deep") == 0)
        recurse(1500);
    else if (strcmp(shape, "very-deep") == 0)
        recurse(12000);
    else if (strcmp(shape, "realigned") == 0)
        realigned(100 * (size_t)argc);
    else if (strcmp(shape, "huge") == 0)
        huge_frame();
    else if (strcmp(shape, "noreturn") == 0)
        ends_in_call();
    else if (strcmp(shape, "callback") == 0)
        sort();
    else if (strcmp(shape, "thread") == 0)
        return pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL);
    else if (strcmp(shape, "signal") == 0)
        interrupted(0);
    else if (strcmp(shape, "signal-stack") == 0)
        interrupted(SA_ONSTACK);
    else if (strcmp(shape, "coroutine") == 0)
        switch_context();
    else if (strcmp(shape, "vdso") == 0)
        read_clock();
    else if (strcmp(shape, "brief") == 0)
        call_briefly();
    else if (strcmp(shape, "plt") == 0)
        call_library();
    else if (strcmp(shape, "bad-return") == 0)
        corrupt(1);
    else if (strcmp(shape, "bad-link") == 0)
        corrupt(0);
    else
        return 2;
    KEEP_FRAME();
    return 0;
}
