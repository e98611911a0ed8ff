#include "runtime/cache_limit.h"

#include <sys/param.h>

#include "base/clock.h"

#define FILLING_TIME (30 * SECOND)

// A cache that is this small is not worth reading again.
#define ALWAYS_ALLOWED ((size_t)256 << 10)

bool cache_limit_is_passed(struct cache_limit *limit, size_t size, uint64_t time)
{
    if (!limit->start_time)
        limit->start_time = time;
    if (time < limit->start_time + FILLING_TIME)
        limit->working_size = size;
    if (size <= MIN(2 * limit->working_size + ALWAYS_ALLOWED, CACHE_LIMIT_MOST))
        return false;
    *limit = (struct cache_limit){.start_time = time};
    return true;
}
