// Reads a live process's memory, without stopping it.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Returns how many bytes could be read, up to the first page that could not.
size_t peek_read(pid_t tid, uint64_t address, void *bytes, size_t size);

// The kernel's copy of a stack stops at the first page that the program has never touched. Reading
// a byte of each page maps the kernel's page of zeros there, which costs the program no memory.
void peek_touch(pid_t tid, uint64_t address, size_t size);
