// Two runs compared. Both are read into one profile, so that they share names and one call tree.
//
// Runs differ in length, so what is compared is a share of each run's own total.
#pragma once

#include "base/error.h"
#include "profile/tree.h"
#include "view/caption.h"

enum {
    DIFF_BEFORE,
    DIFF_AFTER,
    DIFF_SIDES
};

// A change of fewer standard errors than this is noise. The customary 2 would pass one function in
// twenty, and a profile has hundreds.
#define DIFF_NOISE_LIMIT 3.0

// So is any change in a function with fewer samples than this in the two runs together. The test's
// approximation fails there: against a run ten times as long, it would pass a single sample.
#define DIFF_LEAST_SAMPLES 10

struct diff_side {
    struct caption caption;
    struct profile_info info;
    uint32_t unit; // string: what its weights count; 0 if the input does not say
    uint64_t weight, count;
    size_t first_sample, end_sample;
};

struct diff_weights {
    uint64_t self[DIFF_SIDES], total[DIFF_SIDES];
};

struct diff {
    struct profile *profile;
    struct diff_side sides[DIFF_SIDES];
    struct tree tree;
    struct diff_weights *nodes;  // for each of the tree's nodes
    struct diff_weights *labels; // for each of its labels; a recursive call counts once

    // For each label, the one whose weights include it, or 0 if it is only a process or a thread.
    // As in a ranking, a function's inlined copies count with it, and so does a folded line's root.
    uint32_t *functions;
};

struct diff_change {
    double shares[DIFF_SIDES]; // from 0 to 1
    double difference;         // after, less before
    bool is_noise;
};

// To compare: read one run into `profile` and take it as DIFF_BEFORE, read the other and take it as
// DIFF_AFTER, then match them. `profile` must outlive the diff.
void diff_init(struct diff *diff, struct profile *profile);
void diff_deinit(struct diff *diff);

// Fails if the run has no samples, counts another event than the first did, or only one of the two
// is a wall-clock profile.
bool diff_take_side(struct diff *diff, int side, const char *name, struct error *error);

// Builds the tree. It first rewrites what differs between any two runs of the same code: process
// and thread ids, the tiers and addresses in JIT functions' names, and the addresses that stand in
// for names in a binary that was rebuilt.
void diff_match(struct diff *diff, const struct tree_options *options);

struct diff_change diff_compare(const struct diff *diff, const uint64_t weights[DIFF_SIDES]);
