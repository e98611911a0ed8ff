// The file system as a process sees it: its root directory, and the user it reads files as.
//
// Every path that a target supplies is opened this way, so a profiler that runs as root reads no
// file for a process that the process could not read itself. A `file_access` never changes, may
// outlive its process, and may be used by several threads at once.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/vector.h"

// Containers from one image share a root directory, so the namespace is part of its identity.
struct root_identity {
    dev_t device;
    ino_t inode, mount_namespace;
};

struct credentials {
    uid_t user;
    gid_t group;
    VECTOR(gid_t) groups;
};

struct file_access;

// Takes `root`, a descriptor of that directory.
struct file_access *file_access_create(int root, const struct root_identity *identity,
                                       const struct credentials *credentials);

// The profiler's own. It lasts for ever, so it need not be retained.
struct file_access *file_access_own(void);

bool file_access_matches(const struct file_access *access, const struct root_identity *identity,
                         const struct credentials *credentials);

// Both take null.
struct file_access *file_access_retain(struct file_access *access);
void file_access_release(struct file_access *access);

uid_t file_access_user(const struct file_access *access);

// These return a descriptor, or -1 with errno set. A file is opened for reading, and only if it is
// a regular one: a FIFO or a device is refused unopened, with EINVAL. `flags` is 0 or O_NOFOLLOW.
int file_access_open(const struct file_access *access, const char *path, int flags);
int file_access_open_directory(const struct file_access *access, const char *path);

// Opens the entry `name` of `directory`, but not through a symbolic link.
int file_access_open_in(const struct file_access *access, int directory, const char *name);

// Between these two calls, the calling thread has the user and groups of `access` for file
// operations. They do nothing unless the profiler is root, and they preserve errno.
void file_access_enter(const struct file_access *access);
void file_access_leave(const struct file_access *access);
