#include "base/clock.h"

uint64_t clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return clock_from_timespec(now);
}
