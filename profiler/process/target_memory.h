// Reads a live process's memory, without stopping it and without making it wait.
//
// Reads go through /proc/PID/mem. process_vm_readv would raise a fault in a target whose pages
// userfaultfd has yet to fill, and then wait for that fault to be served.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Set `tid` and zero the rest. The first read binds it to the program that the thread runs then, so
// reads fail after an exec. For one thread at a time.
struct target_memory {
    pid_t tid; // any live thread of the process

    // Private: descriptors plus one.
    int bytes, pages;
};

// Opens its descriptors now, after which several threads may read at once. Returns whether it
// could.
bool target_memory_open(struct target_memory *memory);

// Closes its descriptors. It may be used again.
void target_memory_close(struct target_memory *memory);

// Returns how many bytes could be read, up to the first page that could not. If none, sets errno.
size_t target_memory_read(struct target_memory *memory, uint64_t address, void *bytes, size_t size);

// Calls `visit` for each run of pages in [start, end) that are in memory, cut to that range, until
// it returns false. Reading those causes no fault. A page that was never touched holds nothing that
// a walk could need.
void target_memory_visit_present(struct target_memory *memory, uint64_t start, uint64_t end,
                                 bool (*visit)(void *context, uint64_t address, size_t size),
                                 void *context);
