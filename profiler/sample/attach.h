// The perf events that watch a target: one for each CPU and channel, on each of its first threads.
#pragma once

#include <pthread.h>

#include "sample/plan.h"

// A stack is taken at one in this many switches when there are too many to take one at each. It is
// prime, so that it does not fall into step with a short cycle of waits.
#define ATTACHMENT_SPARSE_PERIOD 61

struct attachment {
    pthread_mutex_t lock; // for the functions that are safe on any thread; guards the next four
    VECTOR(struct attached) events;
    bool is_sparse, is_disabled;
    struct map waking_rings;

    bool can_wake;
    struct map waking_sources; // the sources of records that are waking events

    struct map processes; // see sampler_processes

    // A thread born while we attached may have inherited events and been given its own as well.
    bool may_overlap;

    ino_t cgroup;
    int cgroup_failure;
    struct sampler_totals closed; // of the events of cgroups that have gone
};

#define ATTACHMENT_NONE                   \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

// Starts the events, or arranges that the command's exec does.
bool attachment_open(struct attachment *attachment, const struct plan *plan,
                     const struct sampler_target *target, const struct counter *counter,
                     struct error *error);
void attachment_deinit(struct attachment *attachment);

// Moves to the cgroup that is now at the target's path, if that has been made anew, as when a
// service restarts. A failure is noted in `cgroup_failure`, and the next call tries again.
void attachment_follow_cgroup(struct attachment *attachment, const struct plan *plan,
                              const struct sampler_target *target);

void attachment_disable(struct attachment *attachment);

// Stops or resumes taking a stack at every switch. Safe on any thread.
void attachment_set_sparse(struct attachment *attachment, bool is_sparse);

// Makes the samples of one CPU wake its ring, or stop that. Returns whether it could. Safe on any
// thread.
bool attachment_set_waking(struct attachment *attachment, uint32_t ring, bool is_waking);

// Closes the event that is this `source` of records, and those inherited from it.
void attachment_drop(struct attachment *attachment, uint64_t source);

// Sets `counted`, `multiplexed` and, if the kernel says, `lost_samples`.
void attachment_read(const struct attachment *attachment, struct sampler_totals *totals);

// A descriptor that becomes readable when the cgroup may have been made again; or -1.
int attachment_watch_cgroup(const struct sampler_target *target);
