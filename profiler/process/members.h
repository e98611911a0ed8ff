// The processes that exist now in a cgroup, below other processes, or on the whole machine.
#pragma once

#include "base/map.h"

// Adds as keys the pids in the cgroup at directory `cgroup` and below it or, if that is null, all.
void members_list(const char *cgroup, struct map *pids);

// Adds the descendants of the processes that are keys of `pids`, with this value. The profiler
// itself is left out.
void members_add_descendants(struct map *pids, uint64_t value);
