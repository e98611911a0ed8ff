// A process's cgroup, and what its path says about the service that the process belongs to.
#pragma once

#include "process/process.h"

// Each is null where it is unknown or does not apply.
struct cgroup {
    char *path;      // as /proc gives it, so relative to our cgroup namespace
    char *unit;      // the innermost systemd service or scope
    char *container; // 64 hexadecimal digits
    char *pod;       // a Kubernetes pod's UID
};

// `text` is that of /proc/PID/cgroup.
void cgroup_init_from_text(struct cgroup *cgroup, const char *text);

// A process that has already exited gets the cgroup of its nearest living ancestor, which it
// inherited. Init does not count, since it moves its children elsewhere. Returns whether it is the
// process's own.
bool cgroup_init(struct cgroup *cgroup, const struct process *process);
void cgroup_deinit(struct cgroup *cgroup);
