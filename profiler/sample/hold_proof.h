// Decides whether a sampled thread stood still from its sample to the end of a reading.
//
// It did if it left its CPU as the interrupt returned, has not come back, and was not moved to
// another. A real-time holder always takes the CPU from an ordinary thread, and keeps it. Any other
// may be run late or be preempted, so it needs the kernel's records of context switches. As a last
// check, the top of the stack must still agree with the kernel's copy.
#pragma once

#include "process/status.h"
#include "process/target_memory.h"
#include "sample/event.h"

// What the records after a sample say of its thread. A zeroed one says nothing.
struct hold_switches {
    uint64_t left;        // when it left the CPU, or 0
    uint64_t last_active; // when any other record last showed it on the CPU, or 0
};

void hold_switches_note(struct hold_switches *switches, const struct event *sample,
                        const struct event *later);

// For one holder, on its own thread.
struct hold_proof {
    // Private.
    int cpu;
    bool is_real_time, has_preempted, has_waited;
    uint64_t longest_waking;
    uint64_t waiting_since, began, reading_since, latency;
    long switches;  // the holder's own
    unsigned waits; // for a sample, since those were counted
    struct proven_thread {
        struct target_memory memory;
        int schedule; // see status_open_schedule
    } threads[16];    // by tid, wrapping around
};

// Also gives the calling thread the best chance to preempt that this user may.
void hold_proof_init(struct hold_proof *proof, int cpu, bool is_real_time);

// Closes the descriptors that it keeps. Call it last, too.
void hold_proof_forget_threads(struct hold_proof *proof);

// Call it just before waiting for a sample.
void hold_proof_wait(struct hold_proof *proof);

// Before the reading, and after it. Each returns false if the thread may have run.
bool hold_proof_begin(struct hold_proof *proof, const struct event *sample,
                      struct hold_switches switches);
bool hold_proof_end(struct hold_proof *proof, const struct event *sample,
                    struct hold_switches switches);

// How long the thread has lost to the sample and to its holder.
uint32_t hold_proof_duration(const struct hold_proof *proof);

// What the decision rests on.
struct hold_evidence {
    int cpu;
    bool has_preempted;  // a real-time holder was waiting when the sample came
    bool has_waited;     // before the reading, for the lock on the thread's memory
    bool is_in_kernel;   // the sample
    bool is_prompt;      // the thread left the CPU no later than waking a holder takes
    bool has_stayed_off; // and has not had it since
    bool is_brief;       // the reading
    bool stack_agrees;
    struct schedule thread; // after the reading
};

bool hold_proof_decide(const struct hold_evidence *evidence);
