// The perf events that watch a target: one for each CPU and channel, on each of its first threads.
#pragma once

#include "sample/plan.h"

struct attachment {
    VECTOR(struct attached) events;

    // A thread born while we attached may have inherited events and been given its own as well.
    bool may_overlap;

    ino_t cgroup;
    uint64_t counted, lost; // by the events of cgroups that have gone
};

// Starts the events, or arranges that the command's exec does. Leaves something to deinit even when
// it fails.
bool attachment_init(struct attachment *attachment, const struct plan *plan,
                     const struct sampler_target *target, const struct counter *counter,
                     struct error *error);
void attachment_deinit(struct attachment *attachment);

// Moves to the cgroup that is now at the target's path, if that has been made anew, as when a
// service restarts.
void attachment_follow_cgroup(struct attachment *attachment, const struct plan *plan,
                              const struct sampler_target *target);

void attachment_disable(const struct attachment *attachment);

// Closes the event that is this `source` of records, and those inherited from it.
void attachment_drop(struct attachment *attachment, uint64_t source);

// The sums of the events' own counts, and of the records that they lost if the kernel says.
void attachment_read(const struct attachment *attachment, uint64_t *counted, uint64_t *lost);

// A descriptor that becomes readable when the cgroup may have been made again; or -1.
int attachment_watch_cgroup(const struct sampler_target *target);
