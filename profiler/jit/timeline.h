// Which function each sampled address of one process's generated code was in, over time.
//
// Names can arrive long after their samples, and addresses are reused, so each frame is named at
// once with what is known and again when more is. This gathers the evidence for jit_decide.
#pragma once

#include "jit/names.h"

struct jit_timeline_output {
    // Stores code for disassembly, and returns a number for it that is not 0.
    uint32_t (*keep_code)(void *context, uint32_t frame, uint64_t address, const void *bytes,
                          size_t size);
    // Replaces all that was said of `frame` from `time` on. `function` may be null, and `code` 0.
    void (*name)(void *context, uint32_t frame, uint64_t time,
                 const struct jitmap_function *function, uint32_t code);
    void *context;
};

// Zero it, and set the first two fields.
struct jit_timeline {
    struct jit_names *names;
    struct jit_timeline_output output;
    struct map frames; // by the caller's number
    struct map copies; // by function id
    uint64_t revision;
    uint64_t horizon; // names before this time are final
};

void jit_timeline_deinit(struct jit_timeline *timeline);

// Notes that frame `id` was sampled at `time`, in memory mapped at `mapping_time`. With
// `wants_code` its code is kept. Returns whether it has a name.
bool jit_timeline_note(struct jit_timeline *timeline, uint32_t id, uint64_t address,
                       bool wants_code, uint64_t mapping_time, uint64_t time);

// Applies the names that have arrived since the last call, and frees what is final.
void jit_timeline_revise(struct jit_timeline *timeline, uint64_t now);
