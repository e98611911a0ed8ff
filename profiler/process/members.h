// The processes that exist now in a cgroup, or on the whole machine.
#pragma once

#include <sys/types.h>

// Calls `visit` for each process in the cgroup at directory `cgroup` and below it or, if that is
// null, for every process.
void members_list(const char *cgroup, void (*visit)(void *context, pid_t pid), void *context);
