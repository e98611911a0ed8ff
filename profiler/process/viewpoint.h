// The file system as a process sees it: its root directory, and the user it reads files as.
//
// Every path that a target supplies is opened through its viewpoint, so a profiler that runs as
// root reads nothing on a process's say-so that the process could not read itself. A viewpoint
// never changes, may outlive its process, and may be used by several threads at once.
#pragma once

#include <sys/types.h>

struct viewpoint;

// The present viewpoint of thread `tid`, or null if it is gone or out of reach. If that equals
// `likely`, which may be null, the result is another reference to `likely`.
struct viewpoint *viewpoint_of(pid_t tid, struct viewpoint *likely);

// The profiler's own.
struct viewpoint *viewpoint_own(void);

// Both take null.
struct viewpoint *viewpoint_retain(struct viewpoint *viewpoint);
void viewpoint_release(struct viewpoint *viewpoint);

uid_t viewpoint_user(const struct viewpoint *viewpoint);

// These return a descriptor, or -1 with errno set. A file is opened for reading, and only if it is
// a regular one: a FIFO or a device is refused unopened, with EINVAL. `flags` is 0 or O_NOFOLLOW.
int viewpoint_open(const struct viewpoint *viewpoint, const char *path, int flags);
int viewpoint_open_directory(const struct viewpoint *viewpoint, const char *path);

// Opens the entry `name` of `directory`, but not through a symbolic link.
int viewpoint_open_in(const struct viewpoint *viewpoint, int directory, const char *name);

// The calling thread has the viewpoint's file permissions between these two, if the profiler is
// root. They keep errno.
void viewpoint_enter(const struct viewpoint *viewpoint);
void viewpoint_leave(const struct viewpoint *viewpoint);
