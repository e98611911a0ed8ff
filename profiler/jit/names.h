// Follows the names that runtimes publish for their generated code, in perf maps and jitdump files,
// and keeps a `jitmap` of them for each address space.
//
// Everything here is called on the thread that walks stacks, with events in time order. That thread
// runs some milliseconds behind the target, so nothing here may wait for the target.
#pragma once

#include "base/file_access.h"
#include "jit/watch.h"
#include "jitmap/jitmap.h"
#include "process/process.h"

// For one address space: a process from its fork or exec to its exec or exit.
struct jit_names;

// It is cheap, since most processes never generate code. `start_time` is that of the fork or exec:
// lines from before it are another program's. `parent` is null unless the process was forked from
// it.
struct jit_names *jit_names_create(struct jit_watch *watch, struct process *process,
                                   const struct jit_names *parent, uint64_t start_time);
void jit_names_destroy(struct jit_names *names);

// Tells of an executable mapping: it may be a runtime's library, a jitdump file announcing itself,
// or, if `is_generated`, memory that is no ELF binary.
void jit_names_note_mapping(struct jit_names *names, const struct mapping *mapping,
                            bool is_generated);

// Tells that something else was mapped over [start, end) at `time`, which ends the names there.
void jit_names_note_replaced(struct jit_names *names, uint64_t start, uint64_t end, uint64_t time);

// Tells of a sample that passed through generated code, and whether all of that had names.
void jit_names_note_sample(struct jit_names *names, bool is_named, uint64_t time);

// Tells of a sample that has frames from a runtime's own records.
void jit_names_note_script_sample(struct jit_names *names);

// Tells that a runtime's reader knows its generated code, so that no JVM need be asked for names.
void jit_names_note_read(struct jit_names *names);

// Tells of a sample whose leaf was in a runtime's own binary.
void jit_names_note_runtime_sample(struct jit_names *names, enum runtime_id runtime);

// The address space ended at `time`. Reads what it wrote last.
void jit_names_finish(struct jit_names *names, uint64_t time);

// Null until there is a name.
struct jitmap *jit_names_map(const struct jit_names *names);

// The function at an address, as jitmap_find gives it.
const struct jitmap_function *jit_names_find(const struct jit_names *names, uint64_t address,
                                             uint64_t time, uint64_t *until);

// Copies generated code as it was at `time`, and returns how much of it can still be known. It is
// replaced at `*until`, if that is known.
size_t jit_names_read_code(struct jit_names *names, uint64_t address, uint64_t time, void *bytes,
                           size_t size, uint64_t *until);

// Reads what has been published since the last call. Call it before each round of events.
void jit_names_update_all(struct jit_watch *watch);

// Frees the functions that were gone by `time`, and the copies of code that were last wanted before
// it. No earlier time may be asked about afterwards.
void jit_names_forget_all(struct jit_watch *watch, uint64_t time);

// Adds to the watch's notes for each process that has been sampled since the last call.
void jit_names_add_notes_all(struct jit_watch *watch);

// Sampling has ended. Collects the last names of the processes that still run, and may wait
// briefly.
void jit_names_finish_all(struct jit_watch *watch);
