// From a sample to a call stack, through one process's binaries and generated code.
#pragma once

#include "jit/names.h"
#include "record/script_frames.h"

#define WALKER_MAX_DEPTH (PROFILE_MAX_DEPTH - SAMPLER_MAX_CHAIN)

// What the walkers of a recording share. A walk's result lies here until the next.
struct walk_buffer {
    uint64_t round; // differs whenever a process's memory may be read afresh
    struct script_frames scripts;
    struct unwind_frame frames[WALKER_MAX_DEPTH];
};

struct walker {
    struct process *process;
    struct jit_names *jit;
    struct inspection *inspection;
    pid_t parent;              // that it was forked from, or 0
    bool lacks_code;           // a walk has needed generated code that could no longer be read
    struct unwinder *unwinder; // null until its first walk

    // Private.
    struct script_frames *scripts; // of the walk in progress
    uint64_t time, code_epoch, code_epoch_end;
};

// `parent` is null unless the process was forked from it, at `time`.
struct walker *walker_create(struct process *process, const struct process *parent,
                             struct jit_watch *jit_watch, struct inspections *inspections,
                             uint64_t time);
void walker_destroy(struct walker *walker);

// Drops what was learnt about the code in [start, end).
void walker_forget(struct walker *walker, uint64_t start, uint64_t end);

// A 32-bit process is walked by its chain, whatever the mode.
struct call_stack walker_walk(struct thread *thread, const struct event *event,
                              enum unwind_mode mode, struct walk_buffer *buffer);
