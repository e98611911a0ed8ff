// One program running in one process: its address space and its threads. An exec ends a
// `struct process` and begins another.
#pragma once

#include "process/address_space.h"

#define PROCESS_NAME_SIZE 64

struct thread {
    pid_t tid;
    uint32_t serial; // never 0, and never used again
    struct process *process;
    char name[PROCESS_NAME_SIZE];
    uint64_t cgroup; // as its last sample gave it

    // The kernel goes on working for a thread after reporting its exit, so it is kept a little.
    uint64_t exit_time;
    uint64_t missed_time; // when it was found to be gone, with no exit reported yet
};

// Each is called while its subject is still whole.
struct process_observer {
    // `parent` is null unless it was forked from that.
    void (*process_started)(void *context, struct process *process, const struct process *parent,
                            uint64_t time);
    void (*process_ended)(void *context, struct process *process, uint64_t time);

    void (*range_mapped)(void *context, struct process *process, const struct region *region,
                         const struct mapping *mapping);
    void (*range_replaced)(struct process *process, uint64_t start, uint64_t end, uint64_t time);

    void (*thread_found_blocked)(void *context, struct thread *thread, uint64_t time);
    void (*thread_renamed)(void *context, struct thread *thread);
    void (*thread_ended)(void *context, struct thread *thread, uint64_t time);
    void (*thread_freed)(void *context, struct thread *thread);
    void *context;
};

struct process {
    pid_t pid;
    uint32_t serial;    // likewise
    pid_t ancestors[4]; // its parent first, as far as their forks were seen; then zeros
    uint64_t start_time;
    char name[PROCESS_NAME_SIZE];
    struct map threads; // by tid
    size_t live_threads;
    bool has_ended; // then only its names and threads are left

    struct target_memory memory; // its `tid` reaches it, though its first thread may have ended
    struct file_access *access;  // as it was when last needed, or else as its parent's was
    struct file_access *first_access; // null until one has been looked up since its exec
    size_t unasked_ancestors;         // how many of them came after `access` was looked up
    struct address_space space;
    int machine; // of its first binary

    bool is_stale; // `space` may be out of date, as after lost records
    uint64_t next_reload;
    uint64_t replaced_time; // when /proc was found to show another program in its place; or 0
    size_t live_regions;    // when they were last counted

    struct objects *objects;
    const struct process_observer *observer;
    struct walker *walker; // the observer's own
};

// Applies an executable mapping that was made at `time`.
void process_map(struct process *process, const struct mapping *mapping, uint64_t time);

// Reads its mappings from /proc, unless that was done just now. They show the present, not `time`,
// so they replace what is known only if the process is stale, and otherwise just fill holes.
void process_reload(struct process *process, uint64_t time);

// The earliest that is known of how this program sees files. Most programs exit without its ever
// being needed, so it is looked up only now, or when a file has to be opened.
struct file_access *process_first_access(struct process *process);

// Forgets the ranges that have been unmapped, of which no record tells. All events up to `time`
// must have been applied.
void process_sweep(struct process *process, uint64_t time);

// Whether this user is forbidden to read its memory.
bool process_is_unreadable(struct process *process);
