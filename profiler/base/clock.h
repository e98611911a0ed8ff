// Time in nanoseconds. Every time inside the profiler is CLOCK_MONOTONIC unless it says otherwise.
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t clock_from_timespec(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec clock_to_timespec(uint64_t time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

// The only source of time. A test that replays events links its own.
uint64_t clock_read(clockid_t clock);

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}
