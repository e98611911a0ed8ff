// The processes and threads of a target, kept up to date from its events. What no event has
// introduced, such as a process that we attached to, is read from /proc when it is first met.
#pragma once

#include "process/process.h"

struct process_table {
    struct map processes; // by pid
    struct objects objects;
    struct process_observer observer;
    uint32_t last_serial;
    bool may_have_missed_exits; // their records were lost, or never made
};

// `debug_search` must outlive the table.
void process_table_init(struct process_table *table, const struct debug_search *debug_search,
                        const struct process_observer *observer);
void process_table_deinit(struct process_table *table);

// Never null.
struct thread *process_table_thread(struct process_table *table, pid_t pid, pid_t tid,
                                    uint64_t time);

// The new thread, which is a new process's first if `pid` differs from its parent's.
struct thread *process_table_fork(struct process_table *table, struct thread *parent, pid_t pid,
                                  pid_t tid, uint64_t time);

void process_table_exec(struct process_table *table, pid_t pid, const char *name, uint64_t time);
void process_table_rename(struct process_table *table, struct thread *thread, const char *name);

// Returns the process if that was its last thread, and otherwise null.
const struct process *process_table_exit(struct process_table *table, pid_t pid, pid_t tid,
                                         uint64_t time);

// Records were lost, so every process must be checked against /proc.
void process_table_mark_stale(struct process_table *table);

// The thread that a sample at `pc` belongs to. That is a new one if its exec turns out to have been
// among the lost records. Call it before each walk.
struct thread *process_table_check_exec(struct process_table *table, struct thread *thread,
                                        uint64_t pc, uint64_t time);

// Frees what has been dead or unused for a while. Call it about once a second.
void process_table_sweep(struct process_table *table, uint64_t time);

size_t process_table_count_live(const struct process_table *table);
