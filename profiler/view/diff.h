// Compares two runs.
#pragma once

#include "base/error.h"
#include "view/diff_measure.h"

// To compare: read one run into `profile` with exact times and take it as DIFF_BEFORE, read the
// other and take it as DIFF_AFTER, choose a measure, and match them. `profile` must outlive the
// diff.
void diff_init(struct diff *diff, struct profile *profile);
void diff_deinit(struct diff *diff);

// Fails if the run has no samples, counts another event than the first did, or only one of the two
// is a wall-clock profile.
bool diff_take_side(struct diff *diff, int side, const char *name, struct error *error);

// Builds the tree, after diff_unify_names.
void diff_match(struct diff *diff, const struct tree_options *options);

struct diff_row {
    uint32_t label;
    const char *name;
    struct diff_change change;
};

typedef VECTOR(struct diff_row) diff_rows;

// Adds a row for each function, with the change in its own weight or, with `by_total`, in that with
// its callees. Changes beyond noise come first, and the largest of those first.
void diff_rank(const struct diff *diff, bool by_total, diff_rows *rows);
