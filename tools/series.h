// The files of a recording that is cut into intervals: their names, their completion in the
// background, and the deletion of the oldest.
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "delivery.h"

struct series_options {
    char *const *patterns; // for strftime
    size_t pattern_count;
    const char *format_name;
    uint64_t keep; // intervals; 0 for all
    bool is_quiet;
};

struct series {
    struct series_options options;
    bool has_failed;

    // Private.
    VECTOR(struct series_file) files; // that this run wrote and has not deleted, oldest first
    VECTOR(char *) last_names;        // for each pattern, as strftime last gave it
    VECTOR(unsigned) repeats;         // and how often in a row
    uint64_t intervals;
    struct delivery completing;
    pthread_t thread;
    bool is_completing;
};

// Leaves something to deinit even when it fails.
bool series_init(struct series *series, const struct series_options *options, struct error *error);
void series_deinit(struct series *series);

// Prepares the files of an interval that starts now. No name is ever that of an existing file.
bool series_open(struct series *series, struct delivery *delivery, struct error *error);

// Takes a delivery whose journal is finished, and completes it in the background.
void series_complete(struct series *series, struct delivery *delivery);

// Waits for that. Only then may `has_failed` be read.
void series_wait(struct series *series);
