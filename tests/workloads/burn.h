// Shared by the workloads: functions that keep their frames, and known amounts of CPU time.
#pragma once

#include <time.h>

#ifdef __cplusplus
#define C_NAME extern "C"
#else
#define C_NAME
#endif

// A function that stays a function, under its own name.
#ifdef __clang__
#define FRAME C_NAME __attribute__((noinline))
#else
#define FRAME C_NAME __attribute__((noipa))
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

// After a call, keeps it from becoming a jump.
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

ALWAYS_INLINE double thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

ALWAYS_INLINE double wall_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

// Repeats a statement until this thread has used that much more CPU time.
#define FOR_MILLISECONDS(amount) \
    for (double until = thread_milliseconds() + (amount); thread_milliseconds() < until;)

// A tenth of a millisecond or so, without a call.
#define SPIN()                                 \
    for (long turn = 0; turn < 400000; turn++) \
    __asm__ volatile("")
