// The files of a recording that is cut into intervals: their names, and the deletion of the oldest.
#pragma once

#include "output.h"

struct rotation {
    char *const *patterns; // for strftime
    uint64_t keep;         // intervals; 0 for all

    // Private.
    VECTOR(char *) last_names;          // for each pattern, as strftime last gave it
    VECTOR(unsigned) repeats;           // and how often in a row
    VECTOR(struct rotation_file) files; // that this run wrote and has not deleted, oldest first
    uint64_t intervals;
};

// Leaves something to deinit even when it fails.
bool rotation_init(struct rotation *rotation, char *const *patterns, size_t count, uint64_t keep,
                   struct error *error);
void rotation_deinit(struct rotation *rotation);

// The name that a pattern gives an interval that starts at `time`, in nanoseconds since 1970. It is
// never that of an existing file. The caller frees it.
char *rotation_choose_name(struct rotation *rotation, size_t index, uint64_t time);

// Notes the files of an interval, and deletes the oldest. It may run beside rotation_choose_name.
void rotation_keep_newest(struct rotation *rotation, const output_list *outputs);
