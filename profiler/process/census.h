// The processes and threads of a target, kept up to date from its events. What no event has
// introduced, such as a process that we attached to, is read from /proc when it is first met.
#pragma once

#include "process/process.h"

// Each is called while its subject is still whole.
struct census_observer {
    void (*thread_found)(void *context, struct thread *thread, bool is_asleep, uint64_t time);
    void (*thread_renamed)(void *context, struct thread *thread);
    void (*thread_ended)(void *context, struct thread *thread, uint64_t time);
    void (*thread_freed)(void *context, struct thread *thread);
    void (*process_ended)(void *context, struct process *process, uint64_t time);
    void *context;
};

struct census {
    struct map processes; // by pid
    struct images images;
    struct jit_watch *jit_watch;
    struct census_observer observer;
    uint32_t last_serial;
    bool has_doubts; // that a thread may have ended without our hearing of it
};

// `jit_watch` and `debug_search` must outlive the census.
void census_init(struct census *census, struct jit_watch *jit_watch,
                 const struct debug_search *debug_search, const struct census_observer *observer);
void census_deinit(struct census *census);

// Never null.
struct thread *census_thread(struct census *census, pid_t pid, pid_t tid, uint64_t time);

// The new thread, which is a new process's first if `pid` differs from its parent's.
struct thread *census_fork(struct census *census, struct thread *parent, pid_t pid, pid_t tid,
                           uint64_t time);

void census_exec(struct census *census, pid_t pid, const char *name, uint64_t time);
void census_rename(struct census *census, struct thread *thread, const char *name);

// Returns the process if that was its last thread, and otherwise null.
const struct process *census_exit(struct census *census, pid_t pid, pid_t tid, uint64_t time);

// Records were lost, so every process must be checked against /proc.
void census_doubt(struct census *census);

// The thread that a sample at `pc` belongs to. That is a new one if its exec turns out to have been
// among the lost records.
struct thread *census_check_exec(struct census *census, struct thread *thread, uint64_t pc,
                                 uint64_t time);

// Frees what has been dead or unused for a while. Call it about once a second.
void census_sweep(struct census *census, uint64_t time);

size_t census_count_live(const struct census *census);
