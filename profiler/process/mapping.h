// One mapped range of a process, as a mapping record or a line of /proc/PID/maps describes it.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/vector.h"

struct mapping {
    uint64_t start, end;
    uint64_t offset; // in the file
    dev_t device;
    ino_t inode; // 0 for anonymous memory
    bool is_executable, is_writable, is_shared;
    const char *path; // as the kernel spells it, " (deleted)" included; may be ""
};

// Parses one line without its line break. `mapping->path` then points into `line`, which is
// changed.
bool mapping_parse(char *line, struct mapping *mapping);

// The lines of /proc/PID/maps, in order of address.
struct mapping_list {
    VECTOR(struct mapping) mappings;
    struct buffer text; // private
};

// Fails if the file cannot be read whole, or is empty, as it is once that thread has exited. Leaves
// something to deinit even then.
bool mapping_list_init(struct mapping_list *list, pid_t tid);
void mapping_list_deinit(struct mapping_list *list);

// The path without " (deleted)": its length, and a copy that the caller frees.
size_t mapping_path_length(const struct mapping *mapping);
char *mapping_file_path(const struct mapping *mapping);

// The name that a memfd was created with, or null for any other mapping. The caller frees it.
char *mapping_memfd_name(const struct mapping *mapping);
