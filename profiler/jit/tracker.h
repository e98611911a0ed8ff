// Notes when perf maps and jitdump files are written, with the help of a `jit_listener`.
//
// A perf map holds no times, and the thread that walks stacks runs too far behind to supply them.
// It even learns of a process only after the first lines are there. So the tracker watches our own
// /tmp, keeps the history of every map that is opened there, and lets the walking thread claim one
// later. A map in any other /tmp has a history from its claim on.
//
// These functions are for the walking thread alone.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "jit/tail.h"

struct jit_tracker;
struct jit_file;

// With `is_rate_low`, only a new file in our own /tmp wakes it, which costs less when that is busy.
// Release all files before destroying it.
struct jit_tracker *jit_tracker_create(bool is_rate_low, struct error *error);
void jit_tracker_destroy(struct jit_tracker *tracker);

// Handles waiting events, and closes the files that nobody has claimed for a while.
void jit_tracker_update(struct jit_tracker *tracker);

// The perf map of `pid`, as the process itself knows its pid. `directory` must stay open until the
// file is released. Fails with errno set: to EBUSY if the map is `current` (which may be null) or
// otherwise claimed, or as file_access_open_in does.
struct jit_file *jit_tracker_claim(struct jit_tracker *tracker, int directory, pid_t pid,
                                   struct jit_file *current);

// Follows and claims any other file. Takes the descriptor over.
struct jit_file *jit_tracker_follow(struct jit_tracker *tracker, int descriptor);

int jit_file_descriptor(const struct jit_file *file);

// As jit_tail_take. `must_look` is for changes that may have raised no event.
bool jit_file_take(struct jit_file *file, bool must_look, struct jit_piece *piece);

// What is to become of a map. Of those that its claims end with, the last in this order counts.
enum jit_cleanup {
    JIT_UNDECIDED,
    JIT_DELETE,
    JIT_KEEP,
};

// Ends a claim. What was written after `time` is left for the next program with this pid.
void jit_file_release(struct jit_file *file, uint64_t time, enum jit_cleanup cleanup);
