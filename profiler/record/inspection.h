// Which runtimes a process has, and whether its samples are held. held_sample.h reads them then.
//
// The functions here are for the walking thread, unless they say otherwise.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "process/process.h"
#include "record/stack_reach.h"
#include "runtime/demand.h"
#include "runtime/runtime.h"
#include "sample/sampler.h"

#define INSPECTION_MAX_RUNTIMES 8 // in one process

// For a whole recording.
struct inspections {
    struct sampler *sampler; // set it once there is one

    struct map by_pid;    // those that are held; only the walking thread changes it
    pthread_mutex_t lock; // guards that, and each process's `reaches` and `references`
};

#define INSPECTIONS_NONE                  \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

// Call it once every inspection has been destroyed.
void inspections_deinit(struct inspections *all);

struct attached_runtime {
    const struct runtime *runtime;
    void *state;
    struct object *object; // its binary
    uint64_t bias;
};

// For one process. It is cheap until something is needed of it.
struct inspection {
    struct attached_runtime runtimes[INSPECTION_MAX_RUNTIMES];
    atomic_size_t runtime_count;
    atomic_bool wants_depth;
    bool has_scripts; // one of its runtimes does more than name generated code
    bool is_held;     // its samples are held
    bool is_readable; // known once it has a runtime or is listed

    // Private, but for held_sample.c.
    struct inspections *all;
    const struct process *process; // only for the walking thread
    uint32_t serial;
    unsigned references;
    struct demand depth_demand;
    bool is_always_held, is_wanted_by_runtime;
    uint64_t next_question; // to the runtimes
    struct target_memory memory;
    struct map reaches;   // by tid
    pthread_mutex_t turn; // guards what follows, and the runtimes' `read`
    struct remote *remote;
    struct script_stack stack;
    struct thread_identity {
        pid_t tid, inner_tid;
        uint64_t descriptor, time;
    } identities[32]; // by tid, wrapping around
};

// `parent` is null unless the process was forked from it.
struct inspection *inspection_create(struct inspections *all, const struct process *process,
                                     const struct inspection *parent);
void inspection_destroy(struct inspection *inspection);

// Gives up one of its `references`, on any thread.
void inspection_release(struct inspection *inspection);

// Attaches to the runtimes in a binary that has been mapped.
void inspection_note_region(struct inspection *inspection, const struct region *region);

// Tells what a walk found. If the copy did not serve, later samples are held.
void inspection_note_walk(struct inspection *inspection, const struct event *event,
                          const struct unwind_frame *frames, size_t depth, enum unwind_end end);
void inspection_forget_thread(struct inspection *inspection, pid_t tid);

// Has its samples held, and its later children's, which are then heard of within a millisecond.
void inspection_hold_always(struct inspection *inspection);

// The `read` of a `struct remote` whose context is a `struct target_memory`.
size_t inspection_read_memory(void *memory, uint64_t address, void *bytes, size_t size);
