// The one door to the directories of processes in /proc. `name` is a path below that of thread
// `tid`.
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

// "/proc". A test that replays events points it at made-up files.
extern const char *procfs_root;

typedef VECTOR(int) id_list;

// These fail with errno set. procfs_open gives a descriptor, or -1.
int procfs_open(pid_t tid, const char *name, int flags);
bool procfs_stat(pid_t tid, const char *name, struct stat *file);

// Appends the file to `text`, and returns all of that; or null.
char *procfs_read(pid_t tid, const char *name, struct buffer *text);

// Where a link leads, or null. The caller frees it.
char *procfs_link(pid_t tid, const char *name);

// The numbers in a directory such as "task" or "fd", or with a `tid` of 0 all pids.
id_list procfs_list(pid_t tid, const char *name);
void id_list_deinit(id_list *list);

// Fails unless /proc is mounted, and knows processes by the pids that we do.
bool procfs_check(struct error *error);
