#include "jit/decision.h"

#include <sys/param.h>

#include "base/clock.h"

// A runtime that writes its map promptly does so within this long of changing its code.
#define PUBLISHING_DELAY (10 * MILLISECOND)

#define SHORTEST_CODE 8 // bytes, so that a patched displacement alone never makes other code

const struct jitmap_function *jit_decide(const struct jit_evidence *evidence, uint64_t *until)
{
    const struct jitmap_function *listed = evidence->listed, *next = evidence->next;
    *until = evidence->until;
    if (!listed)
        return NULL;
    // While the address was changing hands, it may have held either function, or one in between.
    if (next && next->time == *until) {
        if (*until - evidence->time <= next->uncertainty)
            return NULL;
        *until -= next->uncertainty;
    }
    if (listed->has_exact_time || evidence->matches_listed)
        return listed;
    if (listed->time > evidence->time)
        return NULL; // the line is for code that came later

    // The code has changed under its name. The line for the new code may have been written late.
    if (next && !next->has_exact_time && evidence->matches_next &&
        next->time > evidence->read_time + PUBLISHING_DELAY)
        return next;
    // Unmapping raises no event, so other code in newly mapped memory is the only sign of it.
    return evidence->is_remapped ? NULL : listed;
}

// Runtimes patch calls and guards in place, so code counts as the same while most bytes are. The
// padding that two functions share is ignored. Bytes that are all alike were not yet code.
bool jit_is_same_code(const uint8_t *earlier, const uint8_t *later, size_t size)
{
    size_t changed = 0, filler = 0;
    for (size_t i = 0; i < size; i++)
        filler += earlier[i] == earlier[0];
    if (filler == size)
        return true;
    size_t end = size;
    while (end && earlier[end - 1] == later[end - 1] && earlier[end - 1] == earlier[size - 1])
        end--;
    for (size_t i = 0; i < end; i++)
        changed += earlier[i] != later[i];
    return 2 * changed <= MAX(end, MIN(size, SHORTEST_CODE));
}
