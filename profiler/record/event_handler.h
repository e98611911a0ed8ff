// Applies events, in order of time, to the process table and to the current interval's profile.
#pragma once

#include "process/process_table.h"
#include "record/options.h"
#include "record/waits.h"
#include "record/walker.h"

// Zero it, set the first four fields, and call event_handler_init.
struct event_handler {
    const struct recorder_options *options;
    struct sampler *sampler;
    struct jit_watch *jit_watch;
    struct inspections inspections;

    struct process_table processes;
    struct waits waits;
    struct profile_builder *builder; // see event_handler_set_builder
    bool follows_processes;          // the target is a command or pids, not a cgroup or the machine

    uint64_t horizon; // all events up to this time have been handled; set it to the start
    struct recorder_statistics statistics;
    uint64_t sampled;                    // the periods of all samples
    uint64_t unheld[HOLD_OUTCOME_COUNT]; // samples that holding would have made whole; the caller
                                         // may zero it

    // Private.
    uint64_t paused_since; // or 0
    uint64_t forgetting_time;
    struct walk_buffer walk, chain_walk;
    bool lacks_record[WALKER_MAX_DEPTH];
};

void event_handler_init(struct event_handler *handler);
void event_handler_deinit(struct event_handler *handler);

// Later samples go to this builder.
void event_handler_set_builder(struct event_handler *handler, struct profile_builder *builder);

void event_handler_take_round(struct event_handler *handler, const struct round *round);

// Frees what only earlier intervals needed. Call it as each one begins.
void event_handler_forget(struct event_handler *handler, uint64_t time);

// Frees what has long been unused, and takes up debug files that came late. Call it now and then.
void event_handler_sweep(struct event_handler *handler, uint64_t time);
