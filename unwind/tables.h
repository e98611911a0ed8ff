// What the rest of the library asks of a binary. Addresses are the binary's own.
#pragma once

#include "extents.h"

// The rule from call-frame information, which lasts as long as the tables, or null.
const struct unwind_rule *unwind_tables_find_rule(struct unwind_tables *tables, uint64_t address);

// Whether one function has its frame in place on both sides of `address`, as it has after a call.
bool unwind_tables_is_amid_frame(struct unwind_tables *tables, uint64_t address);

// The extent of the function symbol around `address`, or null.
const struct unwind_extent *unwind_tables_find_symbol(struct unwind_tables *tables,
                                                      uint64_t address);

// Whether call-frame information shows that the function around `address` never returns.
bool unwind_tables_never_returns(struct unwind_tables *tables, uint64_t address);

// Whether the Go toolchain made the code at `address`.
bool unwind_tables_is_go(struct unwind_tables *tables, uint64_t address);

// Whether `address` is in the few instructions where the kernel starts the binary.
bool unwind_tables_is_entry(struct unwind_tables *tables, uint64_t address);
