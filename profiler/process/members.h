// The processes that exist now in a cgroup, or on the whole machine.
#pragma once

#include "base/map.h"

// Adds as keys the pids in the cgroup at directory `cgroup` and below it or, if that is null, all.
void members_list(const char *cgroup, struct map *pids);
