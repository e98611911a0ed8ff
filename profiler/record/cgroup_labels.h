// Labels that tell apart the services of a machine or a cgroup.
#pragma once

#include "base/map.h"
#include "process/process.h"
#include "profile/profile.h"

// The `labels` for a thread of `process`: the profile's own, and those that its cgroup gives.
// `known` keeps them for one profile, so that /proc is read at most once for each process.
uint32_t cgroup_labels_of(const struct process *process, struct profile *profile,
                          struct map *known);
