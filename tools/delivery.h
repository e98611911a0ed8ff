// The files of one recorded interval: the journal that is written while it lasts, and the outputs
// that are then made from it.
//
// Every output is made by reading the journal back, so a fresh profile and a stored one can never
// differ, and a recording takes no memory for its samples while it runs.
#pragma once

#include "output.h"

struct delivery {
    VECTOR(struct output) outputs;
    FILE *journal;

    // Private.
    struct output *recording; // the output that the journal is written to, if any
    bool has_failed;
};

// Checks that the files can be written. Leaves something to deinit even when it fails.
bool delivery_init(struct delivery *delivery, char *const *paths, size_t count,
                   const char *format_name, struct error *error);
void delivery_deinit(struct delivery *delivery);

// Gives the growing recording its name, so that it is found even if we are killed. If that
// fails, it is tried again and reported at the end.
void delivery_show_journal(struct delivery *delivery);

// Reports that the journal could not be written, for the reason in errno.
void delivery_blame_journal(struct delivery *delivery);

// Writes each output that can be written, and reports those that cannot. Returns whether nothing
// at all has gone wrong.
bool delivery_complete(struct delivery *delivery, bool prints_summary, bool prints_files);

// Reads a journal from its start.
bool delivery_read_journal(FILE *journal, uint32_t time_slices, struct profile *profile,
                           struct error *error);

// A journal with no name.
FILE *delivery_open_scratch(struct error *error);
