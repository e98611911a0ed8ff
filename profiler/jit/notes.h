// What the user should hear about JIT names when a recording ends. A zeroed one has nothing to say.
#pragma once

#include "base/memory.h"
#include "runtime/known.h"

enum {
    JIT_MAX_REFUSALS = 3,
};

struct jit_notes {
    unsigned unnamed;        // the runtimes, RUNTIME_UNKNOWN included, with samples but no names
    const char *jvm_options; // that we added, if a JVM wrote names because of them
    bool has_asked_jvm;
    char *refusals[JIT_MAX_REFUSALS];
    size_t refusal_count; // may be more than are kept
};

void jit_notes_deinit(struct jit_notes *notes);

void jit_notes_refuse(struct jit_notes *notes, const char *path, const char *reason);

// Gives one sentence for each thing that the user should know: what a JVM was asked for,
// files that were refused, and the switch that would name what stayed unnamed.
void jit_notes_tell(const struct jit_notes *notes,
                    void (*note)(void *context, const char *text, bool is_warning), void *context);
