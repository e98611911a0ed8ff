// Notes when perf maps and jitdump files are written, with the help of a `jit_listener`.
//
// A perf map holds no times, and the thread that walks stacks runs too far behind to supply them.
// It even learns of a process only after the first lines are there. So the tracker watches whole
// directories through inotify, keeps the history of every map that is opened in them, and lets the
// walking thread claim one later. Without inotify, files are looked at whenever they are asked for.
//
// These functions are for the walking thread alone.
#pragma once

#include "base/error.h"
#include "jit/tail.h"

struct jit_tracker;
struct jit_directory;
struct jit_file;

struct jit_tracker *jit_tracker_create(struct error *error);

// Release all files and leave all directories first.
void jit_tracker_destroy(struct jit_tracker *tracker);

// Catches up with the listener, and lets go of the files that nobody has claimed for a while.
void jit_tracker_update(struct jit_tracker *tracker);

// Watches a /tmp for perf maps until it is left as often as it was entered. Takes the descriptor
// over. Gives null for -1, and leaving null does nothing.
struct jit_directory *jit_directory_enter(struct jit_tracker *tracker, int descriptor);
void jit_directory_leave(struct jit_directory *directory);

int jit_directory_descriptor(const struct jit_directory *directory);

// A number that differs whenever a map may have appeared there.
uint64_t jit_directory_revision(struct jit_directory *directory);

// The perf map of `pid`, as the process itself knows its pid. Fails with errno set: to EBUSY if the
// map is claimed already, and otherwise as file_access_open_in does.
struct jit_file *jit_directory_claim(struct jit_directory *directory, pid_t pid);

// Follows and claims any other file. Takes the descriptor over.
struct jit_file *jit_tracker_follow(struct jit_tracker *tracker, int descriptor);

int jit_file_descriptor(const struct jit_file *file);

// Looks at the file now, without waiting to hear of a change.
void jit_file_look(struct jit_file *file);

// As jit_tail_take.
bool jit_file_take(struct jit_file *file, struct jit_piece *piece);

// A map is removed in the end if one who claimed it found it litter, and none wanted it.
enum jit_verdict {
    JIT_NO_VERDICT,
    JIT_LITTER,
    JIT_WANTED,
};

// Ends a claim. What was written after `time` is left for the next program with this pid.
void jit_file_release(struct jit_file *file, uint64_t time, enum jit_verdict verdict);
