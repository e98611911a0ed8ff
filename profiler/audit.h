// How often the kernel's frame-pointer chain is right, judged against a full walk of the same
// samples, and which functions break it.
//
// A chain is right if it equals the walk from the leaf up to main or the thread's start routine. A
// sample is no evidence if the walk did not get that far, or itself used frame pointers on the way.
#pragma once

#include "profile/profile.h"
#include "recorder.h"

enum audit_verdict {
    AUDIT_RIGHT,
    AUDIT_SKIPS,    // leaves out a caller, and goes on
    AUDIT_STOPS,    // ends early, or strays
    AUDIT_TOO_DEEP, // is right as far as the kernel follows a chain
    AUDIT_NO_EVIDENCE,
    AUDIT_VERDICT_COUNT,
};

// A function without a frame record, or a binary with such functions.
struct audit_breaker {
    const char *function; // null for a binary
    const char *object;   // a path, or "generated code"
    bool is_generated;
    uint64_t samples; // whose chain was wrong, with this among the causes
    uint64_t first;   // of those, where it was the cause nearest the leaf
};

typedef VECTOR(struct audit_breaker) audit_ranking;

// A zeroed one is ready for samples.
struct audit {
    uint64_t verdicts[AUDIT_VERDICT_COUNT];
    uint64_t judged;                  // samples that were evidence
    audit_ranking functions, objects; // worst first

    // Private.
    VECTOR(struct audit_sample) samples;
    VECTOR(uint16_t) culprits;
};

void audit_deinit(struct audit *audit);

// A callback for `struct recorder_options`.
void audit_add_sample(void *context, const struct recorder_audit *walks);

// Fills in the results. `profile` is that recording, read with every sample; the rankings point at
// its strings.
void audit_conclude(struct audit *audit, const struct profile *profile);
