// Runs the recorder on the made-up machine, and gives each interval's profile as folded text.
//
// There are two programs, `one` and `two`. Each has `_start` and then three functions at the same
// addresses: `a`, `b` and `c`, or `x`, `y` and `z`. A stack is written as their positions, root
// first: "012" is _start;a;b in `one`.
#pragma once

#include "../unit/testing.h"
#include "machine.h"
#include "record/recorder.h"

#define REPLAY_BASE 0x400000 // where a program is mapped

// For cmocka's group: builds the programs.
int replay_setup(void **state);

// Starts recording at time 0: attached to `pid`, which must show in /proc, or a command if that is
// 0. Call machine_reset first.
void replay_start(struct recorder_options options, pid_t pid);

// Ends a round of events, and lets the recorder work.
void replay_round(double milliseconds);

// Waits until the intervals that have ended have been taken by their sink.
void replay_settle(void);

// Ends the last round and the recording.
void replay_finish(double milliseconds);

// Of an interval, after replay_finish. The folded text is null past the last one.
const char *replay_folded(size_t interval);
const struct profile_info *replay_info(size_t interval);

// ---- Events ----

// With the program's mapping.
void replay_exec(double milliseconds, pid_t pid, const char *program);

void replay_map(double milliseconds, pid_t pid, const char *program);
void replay_fork(double milliseconds, pid_t parent, pid_t pid, pid_t tid);
void replay_event(double milliseconds, enum event_kind kind, pid_t pid, pid_t tid);

// `kind` is any that has a stack.
struct event replay_stack(enum event_kind kind, pid_t pid, pid_t tid, const char *stack);
void replay_sample(double milliseconds, pid_t pid, const char *stack);

// Makes /proc show that program in the process's maps.
void replay_show_maps(pid_t pid, const char *program);

// Where later calls put a program and its stacks. replay_start sets it to REPLAY_BASE.
extern uint64_t replay_base;
