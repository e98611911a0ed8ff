// One program running in one process: its address space, its generated code, and its threads.
// An exec ends a `struct process` and begins another.
#pragma once

#include "process/jit_names.h"
#include "process/snapshot.h"
#include "process/space.h"

#define PROCESS_NAME_SIZE 64

struct thread {
    pid_t tid;
    uint32_t serial; // never 0, and never used again
    struct process *process;
    char name[PROCESS_NAME_SIZE];

    // The kernel goes on working for a thread after reporting its exit, so it is kept a little.
    uint64_t exit_time;
    uint64_t missed_time;   // when it was found to be gone, with no exit reported yet
    uint64_t touched_stack; // where the last gap in its stack was filled
};

struct process {
    pid_t pid;
    uint32_t serial; // likewise
    uint64_t start_time;
    char name[PROCESS_NAME_SIZE];
    struct map threads; // by tid
    size_t live_threads;
    struct target_memory memory; // its `tid` reaches it, though its first thread may have ended

    struct images *images;
    struct viewpoint *viewpoint;
    struct space space;
    int machine; // of its first binary

    struct jit_names *jit; // null once the process has ended
    struct snapshots snapshots;

    bool is_stale; // records about it may have been lost
    uint64_t next_reload;

    // See walk.c.
    struct unwinder *unwinder;
    uint64_t walk_time, code_epoch, code_epoch_end;
};

// Frees its address space, leaving its names and threads.
void process_empty(struct process *process);

// Applies an executable mapping that was made at `time`.
void process_map(struct process *process, const struct mapping *mapping, uint64_t time);

// Reads its mappings from /proc, unless that was done just now. They show the present, not `time`,
// so they replace what is known only if the process is stale, and otherwise just fill holes.
void process_reload(struct process *process, uint64_t time);

// Whether this user is forbidden to read its memory.
bool process_is_unreadable(struct process *process);

// The generated function at an address, as jitmap_find gives it.
const struct jitmap_function *process_find_function(const struct process *process, uint64_t address,
                                                    uint64_t time, uint64_t *until);

// Copies code as it was at `time`, and returns how much of it can still be known.
size_t process_read_code(struct process *process, uint64_t address, uint64_t time, void *bytes,
                         size_t size);
