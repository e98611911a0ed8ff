// Whether a process's samples are worth holding: they are for as long as about 1% of them need it.
#pragma once

#include <stdbool.h>
#include <sys/param.h>

#define DEMAND_CREDIT_FOR_NEED 100

struct demand_rule {
    unsigned needs_to_start; // close together
    unsigned most_credit;    // holding ends at the latest after this many samples with no need
};

// A zeroed one is off.
struct demand {
    unsigned credit;
    bool is_on;
};

// For each sample. `needs` is 0 if it would do without holding.
static inline void demand_note(struct demand *demand, struct demand_rule rule, unsigned needs)
{
    if (needs)
        demand->credit = MIN(demand->credit + needs * DEMAND_CREDIT_FOR_NEED, rule.most_credit);
    else if (demand->credit)
        demand->credit--;
    unsigned to_start = rule.needs_to_start * DEMAND_CREDIT_FOR_NEED - DEMAND_CREDIT_FOR_NEED / 2;
    demand->is_on = demand->credit >= (demand->is_on ? 1 : to_start);
}
