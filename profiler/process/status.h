// What /proc says about a live thread.
#pragma once

#include "base/file_access.h"
#include "process/procfs.h"

struct status {
    char name[64];
    char state;      // 'R', 'S', 'D', 'T', 'Z', ...
    pid_t pid;       // of its process
    pid_t inner_tid; // its own number, in its own pid namespace
    pid_t inner_pid; // and its process's
    struct credentials credentials;
    unsigned thread_count;
    uint64_t caught_signals; // bit N-1 is set if signal N has a handler
};

// Fails, with errno set and nothing to free, if the thread is gone.
bool status_init(struct status *status, pid_t tid);
void status_deinit(struct status *status);

// When the process started, by CLOCK_MONOTONIC and to a clock tick; 0 if it is gone.
uint64_t status_start_time(pid_t pid);

// The stack pointer that its program started with; 0 if it is gone or out of reach.
uint64_t status_start_stack(pid_t pid);

// 0 if it has none, or is gone.
pid_t status_parent(pid_t pid);

// Where a blocked thread left user space; zeros for a kernel thread. Fails with errno set, to
// EAGAIN if the thread is running or ready to.
bool status_blocked_at(pid_t tid, uint64_t *stack_pointer, uint64_t *pc);

// How the scheduler sees a thread.
struct schedule {
    char state;
    int cpu; // where it runs, waits to run, or last ran
    bool is_real_time;
};

// The descriptor, which may be -1, can be read any number of times.
int status_open_schedule(pid_t tid);
bool status_read_schedule(int descriptor, struct schedule *schedule);

// Whether the thread exists and has not begun to exit.
bool status_is_running(pid_t tid);

bool status_is_stopped(pid_t pid);

// The arguments and the environment that the process started with, joined by spaces; null if it is
// gone or out of reach. The caller frees it.
char *status_settings(pid_t pid);

// The number under which it has a regular file open, or -1.
int status_find_descriptor(pid_t tid, dev_t device, ino_t inode);

// How it sees files now, or null if it is gone or out of reach. If that equals `likely`, which may
// be null, the result is another reference to `likely`.
struct file_access *status_file_access(pid_t tid, struct file_access *likely);

// An address inside the C library's descriptor of a thread, or 0. glibc gives the kernel the head
// of a list there, and puts the descriptor at the top of the thread's stack.
uint64_t status_thread_descriptor(pid_t tid);
