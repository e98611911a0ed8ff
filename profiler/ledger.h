// The part of a recording that is not samples: how it was taken, and the account of what it missed.
#pragma once

#include "profile/profile.h"
#include "recorder.h"

// The caller fills in the public fields, and zeroes the rest.
struct ledger {
    const struct recorder_options *options;
    struct sampler *sampler;
    const char *description;

    // Since the start; the caller keeps these up to date.
    struct ledger_totals {
        uint64_t sampled; // the periods of all samples
        uint64_t rejected_jit_lines;
    } totals;

    // Private: the totals when this journal began.
    struct ledger_totals earlier;
    struct sampler_totals earlier_of_sampler;
    uint64_t next_reading;
};

// Describes a journal that begins at `time`.
void ledger_begin(struct ledger *ledger, struct profile *profile, uint64_t time);

// Brings its account up to `time`, the end of the events that have been handled.
void ledger_update(struct ledger *ledger, struct profile *profile, uint64_t time, bool is_last);

// Lost and dropped, since the start.
uint64_t ledger_lost_samples(const struct ledger *ledger);
