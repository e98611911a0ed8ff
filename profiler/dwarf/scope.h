// The functions and inlined calls of a DWARF unit: where they lie, and what they are called.
#pragma once

#include "dwarf/names.h"
#include "dwarf/unit.h"

// The range, in `unit->code`, of the innermost function or inlined call at `address`, or null.
const struct range *dwarf_scope_find(struct dwarf_unit *unit, uint64_t address);

// Appends the name of the function that the entry at `offset` describes or inlines, and says how to
// spell it. Appends nothing if the name cannot be read.
// `takes_mangled` prefers the linker's name, which is quicker to find and says more.
enum name_kind dwarf_scope_name(struct dwarf_unit *unit, uint64_t offset, bool takes_mangled,
                                name_demangler *demangle, struct buffer *out);
