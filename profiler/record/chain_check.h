// How often the kernel's frame-pointer chain is right, judged against a full walk of the same
// samples, and which functions break it.
//
// A chain is right if it equals the walk from the leaf up to main or the thread's start routine. A
// sample is no evidence if the walk did not get that far, or itself used frame pointers on the way.
#pragma once

#include "profile/profile.h"
#include "record/options.h"

enum chain_check_verdict {
    CHAIN_RIGHT,
    CHAIN_SKIPS,    // leaves out a caller, and goes on
    CHAIN_STOPS,    // ends early, or strays
    CHAIN_TOO_DEEP, // is right as far as the kernel follows a chain
    CHAIN_NO_EVIDENCE,
    CHAIN_VERDICT_COUNT,
};

// A function without a frame record, or a binary with such functions.
struct chain_breaker {
    const char *function; // null for a binary
    const char *object;   // a path, or "generated code"
    bool is_generated;
    uint64_t samples; // whose chain was wrong, with this among the causes
    uint64_t first;   // of those, where it was the cause nearest the leaf
};

typedef VECTOR(struct chain_breaker) chain_check_ranking;

// A zeroed one is ready for samples.
struct chain_check {
    uint64_t verdicts[CHAIN_VERDICT_COUNT];
    uint64_t judged;                        // samples that were evidence
    chain_check_ranking functions, objects; // worst first

    // Private.
    VECTOR(struct chain_check_sample) samples;
    VECTOR(uint16_t) culprits;
};

void chain_check_deinit(struct chain_check *chain_check);

// A callback for `struct recorder_options`.
void chain_check_add_sample(void *context, const struct recorder_walks *walks);

// Fills in the results. `profile` is that recording, read with every sample; the rankings point at
// its strings.
void chain_check_conclude(struct chain_check *chain_check, const struct profile *profile);
