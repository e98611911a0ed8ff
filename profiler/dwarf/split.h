// Split DWARF: finds the bulk of a unit, which the linker left in a .dwo or .dwp file.
#pragma once

#include "dwarf/unit.h"
#include "elf/binary.h"

struct dwarf_split;

// `binary` must outlive the result.
struct dwarf_split *dwarf_split_create(const struct binary *binary);
void dwarf_split_destroy(struct dwarf_split *split);

// The unit that completes `skeleton` and has the same ID, or null. It lasts as long as `split`.
struct dwarf_unit *dwarf_split_find(struct dwarf_split *split, struct dwarf_unit *skeleton);
