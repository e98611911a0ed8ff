// Where a recording goes. It is made of intervals, and each is given to every sink once it has
// ended. Sinks run on a thread of their own, one interval at a time, so they may take their time.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct interval {
    FILE *journal;
    int failure; // the errno with which writing that failed, or 0
    void *files; // of the sink that supplied the journal

    // Private.
    struct profile profile;
    uint32_t time_slices;
    bool is_read;
    bool is_exact; // it was adopted, and so serves for any `time_slices`
};

// Takes what is in `profile`, which must equal any reading of the journal, and leaves it empty.
void interval_adopt(struct interval *interval, struct profile *profile);

// Reads the journal back, or gives an earlier reading that will do. Null on failure. `time_slices`
// is as in a `read_request`.
struct profile *interval_read(struct interval *interval, uint32_t time_slices, struct error *error);

// A file with no name.
FILE *interval_open_scratch(struct error *error);

struct sink {
    // Called as an interval starts, on the recording thread. It may set `journal` and `files`;
    // otherwise the journal is a scratch file. May be null.
    bool (*begin)(void *context, struct interval *interval, struct error *error);

    // Reports its own failures, and returns whether there were none.
    bool (*take)(void *context, struct interval *interval);

    // Frees `files` and closes their journal, whether or not the interval was taken.
    void (*release)(void *files);

    void *context;

    // Called after the last interval was taken, and otherwise like `take`. May be null.
    bool (*finish)(void *context);
};

struct sinks;

// Begins the first interval. The list must outlive the result.
struct sinks *sinks_create(const struct sink *list, size_t count, struct error *error);
void sinks_destroy(struct sinks *sinks);

// Begins another interval. The newest is the current one.
bool sinks_begin(struct sinks *sinks, struct error *error);
struct interval *sinks_current(struct sinks *sinks);

// How many intervals have begun and have not been taken.
size_t sinks_backlog(struct sinks *sinks);

// Says that the oldest interval still being written has ended.
void sinks_submit(struct sinks *sinks);

// Has all that are left taken, on this thread, and finishes the sinks. Returns whether no sink has
// ever failed.
bool sinks_finish(struct sinks *sinks);
