#include "dwarf/value.h"

enum {
    RANGE_ENTRY_LIMIT = 32, // bytes
    RANGE_COUNT_LIMIT = 1 << 24,
};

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

// With a constant size in each case, a number is one load.
static inline uint64_t read_word(struct cursor *cursor, uint8_t size)
{
    return size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static uint64_t skip(struct cursor *cursor, uint64_t size)
{
    cursor_bytes(cursor, size);
    return 0;
}

static uint64_t read_number(struct cursor *cursor, uint64_t form, struct dwarf_encoding encoding)
{
    switch (form) {
    case DW_FORM_flag_present:
        return 1;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return cursor_number(cursor, 1);
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return cursor_number(cursor, 2);
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return cursor_number(cursor, 3);
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return cursor_u32(cursor);
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return cursor_u64(cursor);
    case DW_FORM_addr:
        return read_word(cursor, encoding.address_size);
    case DW_FORM_ref_addr:
        return read_word(cursor,
                         encoding.version == 2 ? encoding.address_size : encoding.offset_size);
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return read_word(cursor, encoding.offset_size);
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

// An item of a table of numbers, or `UINT64_MAX`.
static uint64_t look_up(struct section *table, uint64_t base, uint64_t index, uint8_t size)
{
    struct cursor cursor = section_read(table, base + index * size, size);
    uint64_t number = read_word(&cursor, size);
    return cursor.failed ? UINT64_MAX : number;
}

const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value)
{
    const struct dwarf_file *file = unit->file;
    switch (value.form) {
    case DW_FORM_string:
        return (const char *)(uintptr_t)value.number;
    case DW_FORM_strp:
        return section_text(file->strings, value.number);
    case DW_FORM_line_strp:
        return section_text(file->line_strings, value.number);
    case DW_FORM_GNU_strp_alt:
        return file->shared ? section_text(file->shared->strings, value.number) : NULL;
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return section_text(file->strings, look_up(file->string_offsets, unit->string_offsets_base,
                                                   value.number, unit->encoding.offset_size));
    default:
        return NULL;
    }
}

static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    const struct dwarf_unit *skeleton = unit->skeleton;
    return look_up(skeleton->file->addresses,
                   skeleton->root.values[ATTRIBUTE_ADDRESSES_BASE].number, index,
                   unit->encoding.address_size);
}

static bool is_indexed_address(uint64_t form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_of(const struct dwarf_unit *unit, struct dwarf_value value)
{
    return is_indexed_address(value.form) ? indexed_address(unit, value.number) : value.number;
}

static uint64_t highest_address(uint8_t address_size)
{
    return address_size == 8 ? UINT64_MAX : UINT32_MAX;
}

bool dwarf_is_live(uint64_t address, uint8_t address_size)
{
    return address > 1 && address < highest_address(address_size) - 1;
}

// A list of ranges being read.
struct list {
    const struct dwarf_unit *unit;
    struct ranges *ranges;
    uint32_t id;
    uint64_t base;
    bool is_base_dropped;
};

static void add(struct list *list, uint64_t start, uint64_t end)
{
    if (start < end && dwarf_is_live(start, list->unit->encoding.address_size))
        ranges_add(list->ranges, start, end - start, list->id);
}

static void add_relative(struct list *list, uint64_t start, uint64_t end)
{
    if (!list->is_base_dropped)
        add(list, list->base + start, list->base + end);
}

static void set_base(struct list *list, uint64_t base)
{
    list->base = base;
    list->is_base_dropped = !dwarf_is_live(base, list->unit->encoding.address_size);
}

// Reads one entry of .debug_ranges. Returns false at the end.
static bool read_pair(struct list *list, struct cursor *cursor)
{
    uint8_t size = list->unit->encoding.address_size;
    uint64_t start = read_word(cursor, size), end = read_word(cursor, size);
    if (start == highest_address(size))
        list->base = end; // which may well be 0
    else
        add_relative(list, start, end);
    return start || end;
}

// Reads one entry of .debug_rnglists. Returns false at the end.
static bool read_list_entry(struct list *list, struct cursor *cursor)
{
    const struct dwarf_unit *unit = list->unit;
    uint8_t size = unit->encoding.address_size;
    uint64_t start;
    switch (cursor_number(cursor, 1)) {
    case DW_RLE_base_addressx:
        set_base(list, indexed_address(unit, cursor_varint(cursor)));
        return true;
    case DW_RLE_base_address:
        set_base(list, read_word(cursor, size));
        return true;
    case DW_RLE_offset_pair:
        start = cursor_varint(cursor);
        add_relative(list, start, cursor_varint(cursor));
        return true;
    case DW_RLE_startx_endx:
        start = indexed_address(unit, cursor_varint(cursor));
        add(list, start, indexed_address(unit, cursor_varint(cursor)));
        return true;
    case DW_RLE_startx_length:
        start = indexed_address(unit, cursor_varint(cursor));
        add(list, start, start + cursor_varint(cursor));
        return true;
    case DW_RLE_start_end:
        start = read_word(cursor, size);
        add(list, start, read_word(cursor, size));
        return true;
    case DW_RLE_start_length:
        start = read_word(cursor, size);
        add(list, start, start + cursor_varint(cursor));
        return true;
    default:
        return false;
    }
}

static void add_list(struct list *list, struct dwarf_value value)
{
    const struct dwarf_unit *unit = list->unit, *skeleton = unit->skeleton;
    bool has_pairs = unit->encoding.version < 5;
    struct section *section = has_pairs ? skeleton->file->ranges : unit->file->range_lists;
    uint64_t offset = value.number;
    if (value.form == DW_FORM_rnglistx)
        offset = unit->range_lists_base +
                 look_up(section, unit->range_lists_base, offset, unit->encoding.offset_size);
    else if (has_pairs && unit != skeleton)
        offset += skeleton->root.values[ATTRIBUTE_SPLIT_RANGES_BASE].number;

    list->base = address_of(skeleton, skeleton->root.values[ATTRIBUTE_LOW_PC]);
    while (list->ranges->count < RANGE_COUNT_LIMIT) {
        struct cursor cursor = section_read(section, offset, RANGE_ENTRY_LIMIT);
        size_t available = cursor.left;
        if (!(has_pairs ? read_pair : read_list_entry)(list, &cursor) || cursor.failed)
            break;
        offset += available - cursor.left;
    }
}

bool dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                      struct ranges *ranges, uint32_t id)
{
    size_t before = ranges->count;
    struct list list = {.unit = unit, .ranges = ranges, .id = id};
    struct dwarf_value high = entry->values[ATTRIBUTE_HIGH_PC];
    if (entry->values[ATTRIBUTE_RANGES].form) {
        add_list(&list, entry->values[ATTRIBUTE_RANGES]);
    } else if (high.form) {
        uint64_t start = address_of(unit, entry->values[ATTRIBUTE_LOW_PC]);
        bool is_address = high.form == DW_FORM_addr || is_indexed_address(high.form);
        add(&list, start, is_address ? address_of(unit, high) : start + high.number);
    }
    return ranges->count > before;
}
