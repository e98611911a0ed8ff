#include "sample/switch_budget.h"

#include <math.h>

#include "base/clock.h"

// For each CPU: stacks a second, and how many more a burst may have.
#define RATE 1000.0
#define BURST 250.0

void switch_budget_spend(struct switch_budget *budget, uint64_t switches, uint64_t stacks,
                         uint64_t elapsed)
{
    double earned = RATE * budget->cpu_count * elapsed / SECOND, burst = BURST * budget->cpu_count;
    budget->dense_excess = fmin(fmax(budget->dense_excess + switches - earned, 0), burst);
    budget->is_sparse =
        budget->is_sparse ? budget->dense_excess > 0 : budget->dense_excess == burst;
    budget->excess = budget->is_sparse ? fmax(budget->excess + stacks - earned, 0) : 0;
    budget->excess = fmin(budget->excess, burst);
    budget->is_paused = budget->excess > burst / 10;
}
