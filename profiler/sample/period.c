#include "sample/period.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    STEPS = 400, // on each side of the wanted period
    STEPS_PER_WHOLE = 10000,
    LONGEST_PATTERN = 24, // in samples

    // In any run, one half of a loop gets about this many more samples than its share, at most.
    TOLERATED_EXCESS = 8,
};

// In hertz: timers, displays, and the kernel's own tick.
static const double round_rates[] = {10000, 5000, 4000, 2000, 1024, 1000, 500, 300,
                                     250,   200,  144,  120,  100,  60,   50,  30};

// If `count` samples span nearly a whole number of a loop's turns, they land on the same `count`
// points again and again, until those have drifted from one to the next. Gives the worst case, or
// the first that reaches `enough`.
static double worst_excess(uint64_t period, double enough)
{
    double worst = 0;
    for (int count = 1; count <= LONGEST_PATTERN && worst < enough; count++) {
        array_for_each (rate, round_rates) {
            double turns = *rate * count * period / SECOND;
            if (turns > 0.5)
                worst = MAX(worst, 1 / (4 * count * count * fabs(turns - rint(turns))));
        }
    }
    return worst;
}

uint64_t period_choose(uint64_t frequency, uint64_t max_frequency)
{
    const uint64_t wanted = SECOND / frequency, shortest = SECOND / max_frequency;
    uint64_t best = wanted;
    double least = worst_excess(best, INFINITY);
    for (uint64_t step = 1; step <= STEPS && least > TOLERATED_EXCESS; step++) {
        uint64_t distance = wanted * step / STEPS_PER_WHOLE;
        const uint64_t periods[] = {wanted + distance, MAX(wanted - distance, shortest)};
        array_for_each (period, periods) {
            double excess = worst_excess(*period, least);
            if (excess < least) {
                least = excess;
                best = *period;
            }
        }
    }
    return best;
}
