// How far a profile can be trusted: the figures and remarks that the summary of a run, `report` and
// the page all show.
#pragma once

#include "profile/profile.h"

struct quality {
    uint64_t samples, weight;
    uint64_t waiting_weight; // the part of `weight` that was off the processor

    // For a clock these count periods, so that a share of them is a share of the time.
    uint64_t stacks;
    uint64_t user_stacks;             // all but those that lie wholly in the kernel
    uint64_t ends[PROFILE_END_COUNT]; // by why their walk ended

    uint64_t frames, named_frames; // over all samples, without those that scripts hide
    uint64_t lost;                 // samples lost or dropped

    // Plain sentences, the gravest first: a cut or damaged recording, time that went unsampled with
    // its causes and remedies, and the recorder's notes.
    VECTOR(char *) remarks;
    size_t grave_remarks; // how many of them deserve a warning colour
};

void quality_init(struct quality *quality, const struct profile *profile);
void quality_deinit(struct quality *quality);

// Completes "N stacks ...", such as "ran past the copied stack".
const char *quality_describe_end(enum profile_end end);
