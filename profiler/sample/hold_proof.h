// Decides whether a sampled thread stood still from its sample to the end of a reading.
//
// It did if the holder took its CPU as the interrupt returned, kept that CPU throughout, and the
// thread was not moved to another. A real-time holder always takes the CPU from an ordinary thread.
// Any other has if it ran no later than waking takes, and the top of the stack still agrees with
// the kernel's copy.
#pragma once

#include "process/status.h"
#include "process/target_memory.h"
#include "sample/event.h"

// For one holder, on its own thread.
struct hold_proof {
    // Private.
    int cpu;
    bool is_real_time;
    uint64_t longest_waking;
    uint64_t latency;
    long switches;
    struct proven_thread {
        struct target_memory memory;
        int schedule; // see status_open_schedule
    } threads[16];    // by tid, wrapping around
};

// Also gives the calling thread the best chance to preempt that this user may.
void hold_proof_init(struct hold_proof *proof, int cpu);
void hold_proof_deinit(struct hold_proof *proof);

// Before the reading, and after it. Each returns false if the thread may have run.
bool hold_proof_begin(struct hold_proof *proof, const struct event *sample);
bool hold_proof_end(struct hold_proof *proof, const struct event *sample);

// What the decision rests on.
struct hold_evidence {
    int cpu;
    bool is_real_time; // the holder
    bool is_in_kernel; // the sample
    bool is_prompt;    // the holder ran no later than waking takes
    bool has_kept_cpu;
    bool stack_agrees;
    struct schedule thread; // after the reading
};

bool hold_proof_decide(const struct hold_evidence *evidence);
