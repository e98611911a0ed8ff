// Two runs in one profile, where they share names and one call tree.
#pragma once

#include "profile/tree.h"
#include "view/caption.h"

enum {
    DIFF_BEFORE,
    DIFF_AFTER,
    DIFF_SIDES
};

enum diff_measure {
    DIFF_SHARE, // of each run's own total
    DIFF_TIME,  // seconds, or the count of an event that is not a clock
    DIFF_RATE,  // the same, for each second of the run
    DIFF_MEASURES,
};

struct diff_side {
    struct caption caption;
    struct profile_info info;
    uint32_t unit; // string: what its weights count; 0 if the input does not say
    uint64_t weight;
    double squares; // as in struct diff_amount
    size_t first_sample, end_sample;
};

// An observation is one sample of running code, or one whole wait. The sum of the squares of
// observations' weights estimates the variance of the sum of their weights.
struct diff_amount {
    uint64_t weight[DIFF_SIDES];
    double squares[DIFF_SIDES];
};

struct diff_weights {
    struct diff_amount self, total;
};

struct diff {
    struct profile *profile;
    struct diff_side sides[DIFF_SIDES];
    enum diff_measure measure;
    struct tree tree;
    double *squares;             // for each sample, its part of a `struct diff_amount`'s
    struct diff_weights *nodes;  // for each of the tree's nodes
    struct diff_weights *labels; // for each of its labels; a recursive call counts once

    // For each label, the one whose weights include it, or 0 if it is only a process or a thread.
    // As in a ranking, a function's inlined copies count with it, and so does a folded line's root.
    uint32_t *functions;
};
