// Follows the names that runtimes publish for their generated code, in perf maps and jitdump files,
// and keeps a `jitmap` of them for each address space.
//
// Everything here is called on the thread that walks stacks, with events in time order. That thread
// runs some milliseconds behind the target, so nothing here may wait for the target.
#pragma once

#include "base/error.h"
#include "jitmap/jitmap.h"
#include "process/mapping.h"
#include "process/viewpoint.h"

// ---- For the whole recording ----

struct jit_watch;

// Create it before the target starts: it notes which files were there already. Unless
// `leaves_runtimes_alone`, it asks runtimes to publish names, and removes the files that this
// causes when it is destroyed.
struct jit_watch *jit_watch_create(bool leaves_runtimes_alone, struct error *error);
void jit_watch_destroy(struct jit_watch *watch);

// The environment to launch `command` with: ours, plus the switches that make runtimes publish
// names. It belongs to the watch.
char **jit_watch_environment(struct jit_watch *watch, char *const *command);

// Likewise the command itself, which differs only for a JVM.
char *const *jit_watch_command(struct jit_watch *watch, char *const *command);

// The file that this change makes the command write as it exits, perhaps after the watch is gone;
// or null. The caller frees it.
char *jit_watch_exit_file(const struct jit_watch *watch, pid_t command);

// Reads what has been published since the last call. Call it before each round of events.
void jit_watch_update(struct jit_watch *watch);

// Sampling has ended. Collects the last names of the processes that still run, and may wait
// briefly.
void jit_watch_finish(struct jit_watch *watch);

// The lines and records that had to be rejected so far.
uint64_t jit_watch_rejected(const struct jit_watch *watch);

// Gives one sentence for each thing that the user should know: what was turned on for the runtimes
// that ran, files that were refused, and the switch that would name what stayed unnamed.
void jit_watch_notes(const struct jit_watch *watch,
                     void (*note)(void *context, const char *text, bool is_warning), void *context);

// ---- For one address space: a process from its fork or exec to its exec or exit ----

struct jit_names;

// Both are cheap, since most processes never generate code. `start_time` is that of the exec, or
// else of the process: lines from before it are another program's. `viewpoint` is the best known,
// and is retained.
struct jit_names *jit_names_create(struct jit_watch *watch, pid_t pid, uint64_t start_time,
                                   struct viewpoint *viewpoint);
struct jit_names *jit_names_fork(struct jit_names *parent, pid_t pid, uint64_t time);
void jit_names_destroy(struct jit_names *names);

// Tells of an executable mapping: it may be a runtime's library, a
// jitdump file announcing itself, or, if `is_generated`, memory that is no ELF binary.
void jit_names_note_mapping(struct jit_names *names, const struct mapping *mapping,
                            bool is_generated);

// Tells that something else was mapped over [start, end) at `time`, which ends the names there.
void jit_names_note_replaced(struct jit_names *names, uint64_t start, uint64_t end, uint64_t time);

// Tells of a sample that passed through generated code, and whether all of that had names.
void jit_names_note_sample(struct jit_names *names, bool is_named, uint64_t time);

// The address space ended at `time`. Reads what it wrote last.
void jit_names_finish(struct jit_names *names, uint64_t time);

// Null until there is a name.
struct jitmap *jit_names_map(const struct jit_names *names);
