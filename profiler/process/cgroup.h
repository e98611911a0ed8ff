// A process's cgroup, and what its path says about the service that the process belongs to.
#pragma once

#include "process/process.h"

#define CGROUP_ROOT_ID 1

// Each is null where it is unknown or does not apply.
struct cgroup {
    char *path;
    char *unit;      // the innermost systemd service or scope
    char *container; // 64 hexadecimal digits
    char *pod;       // a Kubernetes pod's UID
};

// `text` is that of /proc/PID/cgroup.
void cgroup_init_from_text(struct cgroup *cgroup, const char *text);

// A process that has already exited gets the cgroup of its nearest living ancestor, which it
// inherited. Init does not count, since it moves its children elsewhere.
void cgroup_init(struct cgroup *cgroup, const struct process *process);
void cgroup_deinit(struct cgroup *cgroup);

// The hierarchy whose ids samples carry. An id is the inode of a cgroup's directory.
struct cgroup_tree {
    char *mount; // null unless all of it is mounted here

    // Private.
    uint64_t next_search;
};

void cgroup_tree_init(struct cgroup_tree *tree);
void cgroup_tree_deinit(struct cgroup_tree *tree);

// Makes `cgroup`, which is a guess, the one that has this id. Fails if that is not found: it has
// been removed, or searches have lately taken too long.
bool cgroup_tree_correct(struct cgroup_tree *tree, uint64_t id, struct cgroup *cgroup);
