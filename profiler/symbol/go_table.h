// The table of functions that Go's runtime keeps for its own tracebacks, which survives stripping.
#pragma once

#include "symbol/symbol_table.h"

// The table's section, or null.
struct section *go_table_of(struct elf_file *binary);

// Reads the layouts of Go 1.18 and later. `table` may be null.
bool go_table_find(struct elf_file *binary, struct section *table, uint64_t address,
                   struct function *function);
