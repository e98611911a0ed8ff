// Puts a binary together again from a process's memory, for when its file is out of reach, as after
// an upgrade. The result has the code, unwind tables, exported symbols and build ID.
#pragma once

#include "process/mapping.h"
#include "process/target_memory.h"

// `code` is an executable mapping. Returns a descriptor, or -1. Sets `*is_not_elf` if
// the memory could be read and holds no ELF file.
int rebuild_binary(struct target_memory *memory, const struct mapping *code, bool *is_not_elf);
