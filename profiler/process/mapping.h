// One mapped range of a process, as a mapping record or a line of /proc/PID/maps describes it.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset; // in the file
    dev_t device;
    ino_t inode; // 0 for anonymous memory
    bool is_executable, is_writable;
    const char *path; // as the kernel spells it, " (deleted)" included; may be ""
};

// Parses one line without its line break. `mapping->path` then points into `line`, which is
// changed.
bool mapping_parse(char *line, struct mapping *mapping);

// Calls `visit` for each line of /proc/PID/maps, or of /proc/self/maps if `pid` is 0. Fails with
// errno set.
bool mapping_read_all(pid_t pid, void (*visit)(void *context, const struct mapping *mapping),
                      void *context);

// The path without " (deleted)". The caller frees it.
char *mapping_file_path(const struct mapping *mapping);

// The name that a memfd was created with, or null for any other mapping. The caller frees it.
char *mapping_memfd_name(const struct mapping *mapping);
