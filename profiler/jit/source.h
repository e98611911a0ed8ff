// Feeds one perf map or jitdump file to the jitmap of an address space, and decides which files and
// which of their lines may be used.
#pragma once

#include "base/file_access.h"
#include "jit/tracker.h"
#include "jitmap/jitmap.h"
#include "process/mapping.h"

// A zeroed one is closed.
struct jit_source {
    struct jit_file *file;
    struct jitmap *map;
    uint64_t *rejected; // counts the lines or records that can't be parsed
    const struct jitmap_format *format;
    pid_t pid;
    uint64_t start_time; // of the address space
    bool is_rewritten;   // whole, from time to time, as a JVM's map is

    struct jitmap_parser *parser;
    uint64_t first_time, last_time; // of what has been read; 0 before anything has
    uint64_t rewriting_time;        // of what was read before the file last started afresh
    bool has_stale_bytes, is_too_large;
};

// Why the file must not be used for a process with this access, or null if it may be.
const char *jit_source_refusal(int descriptor, const struct file_access *access);

// Whether its process has the file open.
bool jit_source_is_held_open(const struct jit_source *source);

// Reads what is new. `is_last` tells that the writer is gone.
void jit_source_read(struct jit_source *source, bool is_last);

// The other arguments are for jit_file_release.
void jit_source_close(struct jit_source *source, uint64_t time, enum jit_cleanup cleanup);

// Opens the jitdump file that `pid` has mapped, even if it has been deleted. Fails with errno set.
int jit_source_open_dump(pid_t pid, const struct file_access *access,
                         const struct mapping *mapping);
