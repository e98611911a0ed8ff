#include "dwarf/value.h"

enum {
    RANGE_ENTRY_LIMIT = 32, // bytes
    RANGE_COUNT_LIMIT = 1 << 24,
};

// An item of a table of numbers, or `UINT64_MAX`.
static uint64_t look_up(struct section *table, uint64_t base, uint64_t index, uint8_t size)
{
    struct cursor cursor = section_read(table, base + index * size, size);
    uint64_t number = dwarf_read_word(&cursor, size);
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
    uint64_t start = dwarf_read_word(cursor, size), end = dwarf_read_word(cursor, size);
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
        set_base(list, dwarf_read_word(cursor, size));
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
        start = dwarf_read_word(cursor, size);
        add(list, start, dwarf_read_word(cursor, size));
        return true;
    case DW_RLE_start_length:
        start = dwarf_read_word(cursor, size);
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
