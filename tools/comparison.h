// What `flamewalk compare` found, and the two ways in which it is shown.
#pragma once

#include "record/chain_check.h"

#define COMPARISON_MODES 3

// How much longer one kind of run took than another, in percent.
struct slowdown {
    double percent;
    double low, high; // the 95% confidence interval; NAN with one run of each
};

// The runs are in pairs, one from each round. Times are in any one unit.
struct slowdown slowdown_between(const double *before, const double *after, size_t count);

static inline bool slowdown_is_noise(const struct slowdown *slowdown)
{
    return !(slowdown->low > 0 || slowdown->high < 0);
}

struct mode_result {
    struct slowdown slowdown;
    uint64_t sample_cost;             // nanoseconds, to the sampled thread
    uint64_t profiler_time;           // CPU time, over all runs
    struct recorder_statistics total; // likewise
};

struct comparison {
    const char *command;
    uint64_t runs, frequency;
    double unprofiled_time;                     // nanoseconds; the mean
    struct mode_result modes[COMPARISON_MODES]; // by enum unwind_mode
    struct chain_check chain_check;

    const char *baseline;               // or null
    struct slowdown frame_pointer_cost; // the command against the baseline, both unprofiled
};

// A few plain sentences. The caller frees them.
char *comparison_recommend(const struct comparison *comparison);

void comparison_print(const struct comparison *comparison, FILE *stream);
void comparison_print_json(const struct comparison *comparison, FILE *stream);
