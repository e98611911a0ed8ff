// Writes into the profile the names and code that a `jit_timeline` gives one process's frames.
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

// As jit_timeline_note and jit_timeline_revise, for a frame of the profile.
bool jit_frames_note(struct jit_frames *frames, uint32_t frame, bool wants_code,
                     uint64_t mapping_time, uint64_t time);
void jit_frames_revise(struct jit_frames *frames, uint64_t now);
