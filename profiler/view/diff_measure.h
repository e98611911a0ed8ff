// What two runs are compared by, and whether a change is more than sampling noise.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "view/diff_runs.h"

extern const char *const diff_measure_names[DIFF_MEASURES];

// A change of fewer standard errors than this is noise. The customary 2 would pass one function in
// twenty, and a profile has hundreds.
#define DIFF_NOISE_LIMIT 3.0

// So is any change in a function with fewer observations than this in the two runs together, where
// the test's normal approximation fails.
#define DIFF_LEAST_SAMPLES 10

struct diff_change {
    double values[DIFF_SIDES]; // in the measure
    double difference;         // after, less before
    bool is_noise;
};

// Time if both runs are commands that ran to their end, a rate if both have a clock, else shares.
enum diff_measure diff_choose_measure(const struct diff *diff);

// Fails if a run lacks what the measure needs.
bool diff_set_measure(struct diff *diff, enum diff_measure measure, struct error *error);

// What a weight of 1 is worth in the measure.
double diff_scale(const struct diff *diff, int side);

// "seconds", the event's name, or "samples".
const char *diff_unit(const struct diff *diff);

struct diff_change diff_compare(const struct diff *diff, const struct diff_amount *amount);
struct diff_change diff_compare_runs(const struct diff *diff);

// "12.5%", "350 ms" or "1,200". A rate is written without its "a second".
struct quantity diff_value_text(const struct diff *diff, double value);

// With its sign, and for shares in percentage points.
struct quantity diff_difference_text(const struct diff *diff, double difference);

// A sentence that says what is compared, and how the whole run changed. The caller frees it.
char *diff_describe(const struct diff *diff);
