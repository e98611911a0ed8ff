// Narrows a profile to the samples and frames that a user asked for.
#pragma once

#include "base/error.h"
#include "profile/tree.h"

enum {
    FILTER_MAX_PATTERNS = 32,
};

// Matches whatever any one of its items matches.
struct filter_patterns {
    const char *items[FILTER_MAX_PATTERNS];
    size_t count;
};

enum filter_state {
    FILTER_ANY_STATE,
    FILTER_RUNNING,
    FILTER_WAITING,
};

// A zeroed filter keeps everything.
struct filter {
    // Extended regular expressions, sought in the short and whole names of a stack's functions and
    // in its markers. One that is wholly in square brackets, as "[jit]" is, is a name instead.
    struct filter_patterns focus, ignore;

    // Ids, or names with the shell's wildcards.
    struct filter_patterns threads, processes;

    enum filter_state state;
};

// Checks a pattern for `focus` or `ignore`.
bool filter_check_pattern(const char *pattern, struct error *error);

// Works on the samples of `first_thread` and later threads. The filter sees all of a stack; the
// frames that `options` leave out are then taken from the stacks that remain.
void filter_apply(struct profile *profile, uint32_t first_thread, const struct filter *filter,
                  const struct tree_options *options);
