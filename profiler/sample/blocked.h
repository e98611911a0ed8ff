// Reads the stacks of blocked threads from outside, since a blocked thread's stack holds still.
//
// Threads are visited in turn, at times that do not depend on what they do. So a wait is read with
// a chance in proportion to its length, and never twice.
#pragma once

#include "sample/sampling.h"

// A zeroed one, with its `inspector` set if there is one, is ready. For one thread at a time.
struct blocked_threads {
    struct inspector inspector;

    // Private.
    VECTOR(struct watched_thread) threads;
    struct map positions; // in `threads`, plus one, by tid
    size_t next;
    struct map memories; // by pid
    uint64_t closing_time;
    struct buffer stack, held;
};

void blocked_threads_deinit(struct blocked_threads *blocked);

// Takes events in any order.
void blocked_threads_note(struct blocked_threads *blocked, const struct event *event);

// Has the thread of an EVENT_SWITCH_OUT visited, even if its wait has a stack already.
void blocked_threads_ask(struct blocked_threads *blocked, const struct event *event);

// Goes on with the visits, and reads up to `most` stacks. Each becomes an EVENT_BLOCKED_STACK,
// which lasts only for the call of `take`.
void blocked_threads_visit(struct blocked_threads *blocked, size_t most,
                           void (*take)(void *context, struct event *event), void *context);
