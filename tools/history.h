// The sink of `top`: keeps the last 64 MiB of intervals in a file with no name, to be read on
// another thread.
#pragma once

#include <pthread.h>

#include "record/sink.h"

struct history {
    int signal; // an eventfd, readable once an interval has been added

    // Private.
    FILE *file;
    pthread_mutex_t lock;
    VECTOR(off_t) ends; // of the intervals in it
    size_t oldest;      // that is still there
};

// Leaves something to deinit even when it fails.
bool history_init(struct history *history, struct error *error);
void history_deinit(struct history *history);

struct sink history_sink(struct history *history);

size_t history_count(struct history *history);

// Adds the intervals from `first` up to `end` to `profile`. `time_slices` is as in a
// `read_request`.
bool history_read(struct history *history, size_t first, size_t end, uint32_t time_slices,
                  struct profile *profile, struct error *error);
