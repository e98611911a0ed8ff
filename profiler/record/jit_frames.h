// Names the frames in one process's generated code, for each stretch of time that they are sampled.
//
// Names can arrive long after their samples, and addresses are reused, so each frame is named at
// once with what is known and again when more is. A perf map does not say when its code came or
// went, so its names are also checked against the bytes that were at the frame's address.
#pragma once

#include "jit/names.h"
#include "profile/journal.h"

struct jit_frames_output {
    struct profile *profile;
    struct journal *journal;
    uint64_t start_time; // of the profile
    bool keeps_code;
};

struct jit_frames;

// Both arguments must outlive the result.
struct jit_frames *jit_frames_create(struct jit_names *names,
                                     const struct jit_frames_output *output);
void jit_frames_destroy(struct jit_frames *frames);

// Notes that the profile's `frame` was sampled at `time`, in memory mapped at `mapping_time`. With
// `wants_code` its code is kept for disassembly. Returns whether a runtime has named it.
bool jit_frames_note(struct jit_frames *frames, uint32_t frame, bool wants_code,
                     uint64_t mapping_time, uint64_t time);

// Applies the names that have arrived since the last call, and lets go of the distant past.
void jit_frames_revise(struct jit_frames *frames, uint64_t now);
