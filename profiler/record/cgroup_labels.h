// Labels that tell apart the services of a machine or a cgroup.
#pragma once

#include "base/map.h"
#include "process/cgroup.h"
#include "profile/profile.h"

// For one profile. Zero it, and initialise its tree.
struct cgroup_labels {
    struct cgroup_tree tree;

    // Private. Each entry is the labels plus one.
    struct map by_id, by_process;
};

void cgroup_labels_deinit(struct cgroup_labels *labels);

// The `labels` for a thread: the profile's own, and those that its cgroup gives.
uint32_t cgroup_labels_of(struct cgroup_labels *labels, const struct thread *thread,
                          struct profile *profile);
