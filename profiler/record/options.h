// How to record, and what a recording has cost.
#pragma once

#include "elf/binary.h"
#include "record/call_stack.h"
#include "record/pauses.h"
#include "sample/counter.h"

// Two walks of one sample.
struct recorder_walks {
    struct call_stack stack, chain; // by the mode asked for, and by the frame-pointer chain
    const bool *lacks_record; // for each frame of `stack`: it is known to keep no frame record
};

struct recorder_options {
    const struct counter *counter;
    uint64_t frequency;  // 0 for the default
    uint32_t stack_size; // 0 for as much as can be had
    enum unwind_mode unwind_mode;
    bool is_wall_clock;
    uint64_t interval;     // how long each is; 0 for a single one
    struct pauses *pauses; // may be null
    bool keeps_no_code;
    bool leaves_runtimes_alone;
    struct debug_search debug_search;
    VECTOR(const char *) labels; // KEY=VALUE

    // If set, it is called for each sample, in the order of the recording.
    void (*chain_check)(void *context, const struct recorder_walks *walks);
    void *chain_check_context;
};

// Since the start.
struct recorder_statistics {
    uint64_t duration, frequency;
    uint64_t samples, lost_samples;
    uint64_t walks, complete_walks, frames; // of user-space stacks
    uint64_t walk_time;                     // nanoseconds, loading of unwind tables included
    uint64_t copied_bytes, chain_frames;    // that the kernel gathered for those walks
    uint64_t held_samples, held_time;       // nanoseconds, from a sample to its release
    uint64_t sample_bytes;                  // through the rings
};

// The name that --unwind and a recording use for each mode.
extern const char *const recorder_mode_names[3];
