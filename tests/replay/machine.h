// A made-up machine for the recorder: a sampler that gives scripted events, a clock that moves only
// when told to, and a /proc of ordinary files. Times are milliseconds from the start.
#pragma once

#include "sample/sampler.h"

// Empties it, and sets the clock to 0.
void machine_reset(void);

// The clock's own time, for `milliseconds`.
uint64_t machine_time(double milliseconds);

// Adds an event to the round that is being gathered, with a copy of what it points at.
void machine_add_event(double milliseconds, struct event event);

// Marks that round as one in which records were lost.
void machine_lose_records(uint64_t samples);

// Moves the clock, and makes that round available.
void machine_end_round(double milliseconds);

// Writes a file of a thread's directory in /proc.
void machine_write_proc(pid_t tid, const char *name, const char *format, ...) PRINTF_LIKE(3);

// Makes a process show in /proc, with one thread in this state and no mappings; or removes it.
void machine_show_process(pid_t pid, const char *name, char state);
void machine_hide_process(pid_t pid);

// Puts bytes at an address of a process that shows in /proc.
void machine_write_memory(pid_t pid, uint64_t address, const void *bytes, size_t size);
