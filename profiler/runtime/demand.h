// Whether a process's samples are worth holding: they are for as long as about 1% of them need it.
#pragma once

#include <stdbool.h>
#include <sys/param.h>

enum {
    DEMAND_CREDIT_FOR_NEED = 100,
    DEMAND_CREDIT_TO_START = 150, // so one need alone starts nothing
};

// A zeroed one is off.
struct demand {
    unsigned reluctance; // it takes this many needs more to start
    unsigned credit;
    bool is_on;
};

// For each sample. `needs` is 0 if it would do without holding, and 2 plus the reluctance if it
// is reason enough by itself. Holding ends at the latest after `patience` samples with no need.
static inline void demand_note(struct demand *demand, unsigned needs, unsigned patience)
{
    if (needs)
        demand->credit = MIN(demand->credit + needs * DEMAND_CREDIT_FOR_NEED, patience);
    else if (demand->credit)
        demand->credit--;
    unsigned to_start = DEMAND_CREDIT_TO_START + demand->reluctance * DEMAND_CREDIT_FOR_NEED;
    demand->is_on = demand->credit >= (demand->is_on ? 1 : to_start);
}
