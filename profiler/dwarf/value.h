// DWARF's forms: reading a value, and turning it into text, an address or ranges of code.
#pragma once

#include "dwarf/unit.h"

// The size, length field included, of the unit or table at `offset`; 0 if it does not fit in the
// section. Sets `offset_size` to 4 or 8.
uint64_t dwarf_measure(struct section *section, uint64_t offset, uint8_t *offset_size);

static inline size_t dwarf_length_size(uint8_t offset_size)
{
    return offset_size == 8 ? 12 : 4;
}

// Signed LEB128.
int64_t dwarf_read_signed(struct cursor *cursor);

// Fails the cursor at a form that it does not know.
struct dwarf_value dwarf_read_value(struct cursor *cursor, uint64_t form,
                                    struct dwarf_encoding encoding);

// Null unless the value is a string that can be read.
const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value);

// Linkers leave the description of code that they dropped, at address 0, 1, -1 or -2.
bool dwarf_is_live(uint64_t address, uint8_t address_size);

// Adds the code that an entry covers. Returns false if there is none.
bool dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                      struct ranges *ranges, uint32_t id);
