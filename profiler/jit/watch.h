// What all address spaces of a recording share for their JIT names: the tracker of name files,
// and what the user is to be told.
#pragma once

#include <sys/queue.h>

#include "jit/tracker.h"
#include "runtime/known.h"

#define JIT_MAX_REFUSALS 3

// What the user is told when an interval ends.
struct jit_notes {
    unsigned unnamed; // the runtimes, RUNTIME_UNKNOWN included, with samples but no names
    bool has_asked_jvm;
    char *refusals[JIT_MAX_REFUSALS];
    size_t refusal_count; // may be more than are kept
};

struct jit_watch {
    bool leaves_runtimes_alone;
    struct jit_tracker *tracker;

    // Kept by names.c.
    LIST_HEAD(, jit_names) active;
    struct jit_notes notes;
    uint64_t rejected; // lines and records
};

// Create it before the target starts: it notes which files were there already. Unless
// `leaves_runtimes_alone`, JVMs that cannot be read are asked to publish names, and the files that
// this causes are removed when the watch is destroyed. `is_rate_low` is for jit_tracker_create.
struct jit_watch *jit_watch_create(bool leaves_runtimes_alone, bool is_rate_low,
                                   struct error *error);
void jit_watch_destroy(struct jit_watch *watch);

void jit_notes_clear(struct jit_notes *notes);
void jit_notes_refuse(struct jit_notes *notes, const char *path, const char *reason);

// Gives one sentence for each thing that the user should know: what a JVM was asked for,
// files that were refused, and the switch that would name what stayed unnamed.
void jit_notes_tell(const struct jit_notes *notes,
                    void (*note)(void *context, const char *text, bool is_warning), void *context);
