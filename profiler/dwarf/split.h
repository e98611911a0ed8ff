// Split DWARF: finds the bulk of a unit, which the linker left in a .dwo or .dwp file.
#pragma once

#include "dwarf/unit.h"
#include "elf/binary.h"

// Starts zeroed but for `binary`, which must outlive it.
struct dwarf_split {
    const struct binary *binary;
    struct dwarf_file *package;        // the .dwp file, or null
    VECTOR(struct dwarf_file *) files; // that and the .dwo files
};

void dwarf_split_deinit(struct dwarf_split *split);

// The unit that completes `skeleton` and has the same ID, or null. It lasts as long as `split`.
struct dwarf_unit *dwarf_split_find(struct dwarf_split *split, struct dwarf_unit *skeleton);
