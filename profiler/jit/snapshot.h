// Copies of the pages that hold a process's generated code.
//
// Samples are handled some milliseconds after they were taken, by when the code may have been
// replaced or the process may be gone. The copies also spare a system call for each read.
#pragma once

#include "base/map.h"
#include "process/target_memory.h"

#define SNAPSHOT_PAGE_SIZE 4096

// A zeroed one is empty.
struct snapshots {
    struct map pages;
    uint64_t sweep_time;
};

void snapshots_deinit(struct snapshots *snapshots);

// When the wanted code was in memory.
struct snapshot_window {
    uint64_t from;  // it was there by then
    uint64_t time;  // the moment of interest, no earlier than that
    uint64_t until; // it was gone by then; UINT64_MAX if it is not known to be
};

// Copies up to `size` bytes, and returns how many. Pages are read from `memory` if the code
// should still be there and the copy is older than `time`; if that fails, the copy serves.
size_t snapshots_read(struct snapshots *snapshots, struct target_memory *memory, uint64_t address,
                      void *bytes, size_t size, const struct snapshot_window *window);

// Frees what lies in [start, end) and was last wanted before `time`.
void snapshots_forget(struct snapshots *snapshots, uint64_t start, uint64_t end, uint64_t time);
