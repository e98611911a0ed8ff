// DWARF's forms: how lengths and the values of attributes are encoded.
#pragma once

#include "elf/elf_file.h"

struct dwarf_value {
    uint64_t form;   // 0 if the attribute is absent
    uint64_t number; // for DW_FORM_string, a pointer
};

struct dwarf_encoding {
    uint8_t version, offset_size, address_size;
};

// With a constant size in each case, a number is one load.
static inline uint64_t dwarf_read_word(struct cursor *cursor, uint8_t size)
{
    return size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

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

// The size of a form that is a plain number, or 0.
size_t dwarf_fixed_size(uint64_t form, struct dwarf_encoding encoding);
