// From the values of attributes to text and ranges of code.
#pragma once

#include "dwarf/unit.h"

// Null unless the value is a string that can be read.
const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value);

// Linkers leave the description of code that they dropped, at address 0, 1, -1 or -2.
bool dwarf_is_live(uint64_t address, uint8_t address_size);

// Adds the code that an entry covers. Returns false if there is none.
bool dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                      struct ranges *ranges, uint32_t id);
