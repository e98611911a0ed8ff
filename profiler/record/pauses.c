#include "record/pauses.h"

#include "base/clock.h"
#include "base/thread.h"

void pauses_deinit(struct pauses *pauses)
{
    vector_deinit(&pauses->changes);
}

// The clock is read under the lock, so no change appears at a time that has been asked about.
void pauses_add(struct pauses *pauses, bool is_paused, uint64_t delay)
{
    LOCK(&pauses->lock);
    uint64_t now = clock_now();
    while (pauses->changes.count && vector_last(&pauses->changes).time > now)
        pauses->changes.count--;
    vector_push(&pauses->changes, (struct pause_change){now + delay, is_paused});
}

bool pauses_take(struct pauses *pauses, uint64_t time, struct pause_change *change)
{
    LOCK(&pauses->lock);
    struct pause_change *oldest = pauses->changes.items;
    if (!pauses->changes.count || oldest->time > time)
        return false;
    *change = *oldest;
    memmove(oldest, oldest + 1, --pauses->changes.count * sizeof *oldest);
    return true;
}
