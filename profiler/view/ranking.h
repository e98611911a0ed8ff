// Samples added up by function, source line or object.
#pragma once

#include "profile/profile.h"

enum ranking_key {
    RANKING_FUNCTION,
    RANKING_LINE,
    RANKING_OBJECT,
};

enum ranking_scope {
    RANKING_ALL,
    RANKING_CALLERS, // only what calls `function` directly; see struct outermost_call
    RANKING_CALLEES, // only what it calls directly
};

struct ranking_request {
    enum ranking_key key;
    enum ranking_scope scope;
    uint32_t function; // string: a short or whole name
    bool whole_names;
    bool no_runtime;  // see struct shape
    bool names_waits; // a wait is the `self` of a function, and not of "[sleeping]"
    bool by_total;    // the order of the rows; otherwise by `self`
};

struct ranking_row {
    uint32_t kind;         // enum profile_code_kind
    uint32_t name, detail; // strings: a function and its object, say

    uint32_t visit; // the last stack that counted, so that recursion counts once
    bool is_inlined, is_called;

    // Among callers, `self` is the function's own weight under that caller.
    uint64_t self, total;
    uint64_t waiting; // the part of `total` that was off the processor
};

struct ranking {
    const struct profile *profile;
    const char *name_heading, *detail_heading;
    bool is_flat;                    // its rows do not call each other, so they have totals only
    VECTOR(struct ranking_row) rows; // the heaviest first
    uint64_t whole;                  // what shares are taken of; at first, the samples' weight
};

// Adds strings and stacks to `profile`, and changes none of its samples.
void ranking_init(struct ranking *ranking, struct profile *profile,
                  const struct profile_sample *samples, size_t count,
                  const struct ranking_request *request);
void ranking_deinit(struct ranking *ranking);

// How many rows, from the first, have weight of their own.
size_t ranking_count_hot(const struct ranking *ranking);
