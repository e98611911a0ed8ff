// The stubs through which a binary calls functions that are bound at run time.
#pragma once

#include "elf/symbol_table.h"

struct plt;

// Both arguments must outlive the result.
struct plt *plt_create(struct elf_file *binary, struct symbol_table *symbols);
void plt_destroy(struct plt *plt);

// Gives the extent of the stub at `address`, and the name of the function that it calls.
bool plt_find(struct plt *plt, uint64_t address, struct function *function);
