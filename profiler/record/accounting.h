// The part of a recording that is not samples: how it was taken, and the account of what it missed.
#pragma once

#include "profile/profile.h"
#include "record/options.h"
#include "sample/sampler.h"

// The caller fills in the public fields, and zeroes the rest.
struct accounting {
    const struct recorder_options *options;
    struct sampler *sampler;
    const char *description;

    // Since the start; the caller keeps these up to date.
    struct accounting_totals {
        uint64_t sampled; // the periods of all samples
        uint64_t rejected_jit_lines;
    } totals;

    // Private: the totals when this journal began.
    struct accounting_totals earlier;
    struct sampler_totals earlier_of_sampler;
    uint64_t next_reading;
};

// Describes a journal that begins at `time`.
void accounting_begin(struct accounting *accounting, struct profile *profile, uint64_t time);

// Brings its account up to `time`, the end of the events that have been handled.
void accounting_update(struct accounting *accounting, struct profile *profile, uint64_t time,
                       bool is_last);

// Says why some of an interval's `samples` lack what holding them would have given.
void accounting_explain_unheld(struct profile *profile, const uint64_t unheld[HOLD_OUTCOME_COUNT],
                               uint64_t samples);

// Lost and dropped, since the start.
uint64_t accounting_lost_samples(const struct accounting *accounting);
