#include "dwarf/form.h"

#include <dwarf.h>

uint64_t dwarf_measure(struct section *section, uint64_t offset, uint8_t *offset_size)
{
    struct cursor cursor = section_read(section, offset, dwarf_length_size(8));
    uint64_t length = cursor_u32(&cursor);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
        length = cursor_u64(&cursor);
    size_t length_size = dwarf_length_size(*offset_size);
    bool fits = !cursor.failed && length <= section_size(section) - offset - length_size;
    return fits && length ? length_size + length : 0;
}

int64_t dwarf_read_signed(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (before - cursor->left);
    uint64_t sign = bits && bits < 64 ? UINT64_C(1) << (bits - 1) : 0;
    return (value ^ sign) - sign;
}

static uint64_t skip(struct cursor *cursor, uint64_t size)
{
    cursor_bytes(cursor, size);
    return 0;
}

size_t dwarf_fixed_size(uint64_t form, struct dwarf_encoding encoding)
{
    switch (form) {
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_addr:
        return encoding.address_size;
    case DW_FORM_ref_addr:
        return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return encoding.offset_size;
    default:
        return 0;
    }
}

static uint64_t read_number(struct cursor *cursor, uint64_t form, struct dwarf_encoding encoding)
{
    size_t size = dwarf_fixed_size(form, encoding);
    if (size)
        return size >= 4 ? dwarf_read_word(cursor, size) : cursor_number(cursor, size);
    switch (form) {
    case DW_FORM_flag_present:
        return 1;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_varint(cursor);
    case DW_FORM_sdata:
        return dwarf_read_signed(cursor);
    case DW_FORM_string:
        return (uintptr_t)cursor_text(cursor);
    case DW_FORM_data16:
        return skip(cursor, 16);
    case DW_FORM_block1:
        return skip(cursor, cursor_number(cursor, 1));
    case DW_FORM_block2:
        return skip(cursor, cursor_number(cursor, 2));
    case DW_FORM_block4:
        return skip(cursor, cursor_u32(cursor));
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return skip(cursor, cursor_varint(cursor));
    default:
        cursor_fail(cursor);
        return 0;
    }
}

struct dwarf_value dwarf_read_value(struct cursor *cursor, uint64_t form,
                                    struct dwarf_encoding encoding)
{
    if (form == DW_FORM_indirect)
        form = cursor_varint(cursor);
    return (struct dwarf_value){form, read_number(cursor, form, encoding)};
}
