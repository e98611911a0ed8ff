#include "dwarf/unit.h"

#include <sys/param.h>

enum {
    // Only so much is read for a unit's header and root entry, unless they turn out longer.
    FIRST_READ_SIZE = 512,
    ABBREVIATION_LIMIT = 1024, // bytes
};

void dwarf_file_init(struct dwarf_file *file, struct elf_file *elf, const char *suffix)
{
    *file = (struct dwarf_file){.elf = elf};
    const struct {
        const char *name;
        struct section **section;
    } parts[] = {
        {"info", &file->info},
        {"abbrev", &file->abbreviations},
        {"str", &file->strings},
        {"str_offsets", &file->string_offsets},
        {"line_str", &file->line_strings},
        {"line", &file->lines},
        {"addr", &file->addresses},
        {"ranges", &file->ranges},
        {"rnglists", &file->range_lists},
    };
    array_for_each (part, parts) {
        AUTO_FREE char *name = must_format(".debug_%s%s", part->name, suffix);
        *part->section = elf_file_section(elf, name);
    }
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    map_for_each (entry, &file->units) {
        dwarf_unit_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&file->units);
    vector_deinit(&file->unit_extents);
}

uint64_t dwarf_file_next_unit(struct dwarf_file *file, uint64_t offset)
{
    uint8_t offset_size;
    uint64_t size = dwarf_measure(file->info, offset, &offset_size);
    return size ? offset + size : 0;
}

struct dwarf_unit *dwarf_file_unit(struct dwarf_file *file, uint64_t offset,
                                   const struct dwarf_contribution *contribution)
{
    struct dwarf_unit *unit = map_get_pointer(&file->units, offset);
    if (!unit) {
        unit = must_allocate(1, sizeof *unit);
        if (!dwarf_unit_init(unit, file, offset, contribution))
            unit->size = 0;
        map_put_pointer(&file->units, offset, unit);
    }
    return unit->size ? unit : NULL;
}

static struct dwarf_unit *unit_holding(struct dwarf_file *file, uint64_t offset)
{
    struct ranges *extents = &file->unit_extents;
    uint64_t start = extents->count ? vector_last(extents).start + vector_last(extents).size : 0;
    for (uint64_t end; start <= offset; start = end) {
        if (!(end = dwarf_file_next_unit(file, start)))
            return NULL;
        ranges_add(extents, start, end - start, 0);
    }
    return dwarf_file_unit(file, extents->items[ranges_count_up_to(extents, offset) - 1].start,
                           NULL);
}

struct dwarf_unit *dwarf_unit_follow(struct dwarf_unit *unit, struct dwarf_value reference,
                                     uint64_t *offset)
{
    *offset = reference.number;
    if (reference.form >= DW_FORM_ref1 && reference.form <= DW_FORM_ref_udata)
        return unit;
    struct dwarf_file *file = reference.form == DW_FORM_ref_addr      ? unit->file
                              : reference.form == DW_FORM_GNU_ref_alt ? unit->file->shared
                                                                      : NULL;
    unit = file ? unit_holding(file, reference.number) : NULL;
    if (unit)
        *offset -= unit->offset;
    return unit;
}

static enum dwarf_attribute attribute_of(uint64_t name)
{
    static const struct {
        uint16_t name, attribute;
    } known[] = {
        {DW_AT_name, ATTRIBUTE_NAME},
        {DW_AT_linkage_name, ATTRIBUTE_LINKAGE_NAME},
        {DW_AT_MIPS_linkage_name, ATTRIBUTE_LINKAGE_NAME},
        {DW_AT_abstract_origin, ATTRIBUTE_ORIGIN},
        {DW_AT_specification, ATTRIBUTE_ORIGIN},
        {DW_AT_low_pc, ATTRIBUTE_LOW_PC},
        {DW_AT_high_pc, ATTRIBUTE_HIGH_PC},
        {DW_AT_ranges, ATTRIBUTE_RANGES},
        {DW_AT_call_file, ATTRIBUTE_CALL_FILE},
        {DW_AT_call_line, ATTRIBUTE_CALL_LINE},
        {DW_AT_language, ATTRIBUTE_LANGUAGE},
        {DW_AT_stmt_list, ATTRIBUTE_LINES},
        {DW_AT_comp_dir, ATTRIBUTE_DIRECTORY},
        {DW_AT_dwo_name, ATTRIBUTE_SPLIT_NAME},
        {DW_AT_GNU_dwo_name, ATTRIBUTE_SPLIT_NAME},
        {DW_AT_GNU_dwo_id, ATTRIBUTE_SPLIT_ID},
        {DW_AT_GNU_ranges_base, ATTRIBUTE_SPLIT_RANGES_BASE},
        {DW_AT_addr_base, ATTRIBUTE_ADDRESSES_BASE},
        {DW_AT_GNU_addr_base, ATTRIBUTE_ADDRESSES_BASE},
        {DW_AT_str_offsets_base, ATTRIBUTE_STRING_OFFSETS_BASE},
        {DW_AT_rnglists_base, ATTRIBUTE_RANGE_LISTS_BASE},
    };
    array_for_each (row, known)
        if (row->name == name)
            return row->attribute;
    return ATTRIBUTE_IGNORED;
}

static bool read_abbreviation(struct dwarf_unit *unit)
{
    struct cursor cursor =
        section_read(unit->file->abbreviations, unit->next_abbreviation, ABBREVIATION_LIMIT);
    size_t available = cursor.left;
    uint64_t code = cursor_varint(&cursor);
    if (!code)
        return false;
    struct dwarf_abbreviation abbreviation = {.first_field = unit->fields.count};
    abbreviation.tag = cursor_varint(&cursor);
    abbreviation.has_children = cursor_number(&cursor, 1);
    for (;;) {
        uint64_t name = cursor_varint(&cursor), form = cursor_varint(&cursor);
        if (!form)
            break;
        uint64_t constant = form == DW_FORM_implicit_const ? dwarf_read_signed(&cursor) : 0;
        struct dwarf_field field = {attribute_of(name), form, abbreviation.skipped, constant};
        size_t size = dwarf_fixed_size(form, unit->encoding);
        if (field.attribute == ATTRIBUTE_IGNORED &&
            (size || form == DW_FORM_implicit_const || form == DW_FORM_flag_present)) {
            abbreviation.skipped += size;
            continue;
        }
        vector_push(&unit->fields, field);
        abbreviation.field_count++;
        abbreviation.skipped = 0;
    }
    if (cursor.failed) {
        unit->next_abbreviation = UINT64_MAX;
        return false;
    }
    unit->next_abbreviation += available - cursor.left;
    vector_push(&unit->abbreviations, abbreviation);
    map_put(&unit->abbreviation_numbers, code, unit->abbreviations.count);
    return true;
}

bool dwarf_unit_read(struct dwarf_unit *unit, struct cursor *cursor, struct dwarf_entry *entry)
{
    *entry = (struct dwarf_entry){0};
    uint64_t code = cursor_varint(cursor), number;
    if (!code)
        return !cursor->failed;
    while (!(number = map_get(&unit->abbreviation_numbers, code)))
        if (!read_abbreviation(unit))
            return false;
    const struct dwarf_abbreviation *abbreviation = &unit->abbreviations.items[number - 1];
    entry->tag = abbreviation->tag;
    entry->has_children = abbreviation->has_children;
    for (size_t i = 0; i < abbreviation->field_count; i++) {
        const struct dwarf_field *field = &unit->fields.items[abbreviation->first_field + i];
        cursor_bytes(cursor, field->skipped);
        entry->values[field->attribute] =
            field->form == DW_FORM_implicit_const
                ? (struct dwarf_value){DW_FORM_sdata, field->constant}
                : dwarf_read_value(cursor, field->form, unit->encoding);
    }
    cursor_bytes(cursor, abbreviation->skipped);
    return !cursor->failed;
}

static bool read_within(struct dwarf_unit *unit, uint64_t offset, uint64_t limit,
                        struct dwarf_entry *entry)
{
    struct cursor cursor =
        section_read(unit->file->info, unit->offset + offset, MIN(limit, unit->size - offset));
    return dwarf_unit_read(unit, &cursor, entry);
}

bool dwarf_unit_read_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *entry)
{
    return offset >= unit->header_size && offset < unit->size &&
           (read_within(unit, offset, FIRST_READ_SIZE, entry) ||
            read_within(unit, offset, UINT64_MAX, entry));
}

static bool read_header(struct dwarf_unit *unit)
{
    struct dwarf_encoding *encoding = &unit->encoding;
    unit->size = dwarf_measure(unit->file->info, unit->offset, &encoding->offset_size);
    struct cursor cursor = section_read(unit->file->info, unit->offset, MIN(unit->size, 64));
    size_t available = cursor.left;
    cursor_bytes(&cursor, dwarf_length_size(encoding->offset_size));
    uint16_t version = cursor_number(&cursor, 2);
    encoding->version = version;
    uint8_t type = DW_UT_compile;
    if (version >= 5) {
        type = cursor_number(&cursor, 1);
        encoding->address_size = cursor_number(&cursor, 1);
    }
    unit->next_abbreviation = cursor_number(&cursor, encoding->offset_size);
    if (version < 5)
        encoding->address_size = cursor_number(&cursor, 1);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit->split_id = cursor_u64(&cursor);
    unit->header_size = available - cursor.left;
    return !cursor.failed && version >= 2 && version <= 5 && unit->size <= UINT32_MAX &&
           type != DW_UT_type && type != DW_UT_split_type &&
           (encoding->address_size == 4 || encoding->address_size == 8);
}

bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset,
                     const struct dwarf_contribution *contribution)
{
    *unit = (struct dwarf_unit){.file = file, .offset = offset, .skeleton = unit};
    if (!read_header(unit))
        return false;
    if (contribution)
        unit->next_abbreviation += contribution->abbreviations;
    if (!dwarf_unit_read_at(unit, unit->header_size, &unit->root))
        return false;

    const struct dwarf_value *values = unit->root.values;
    if (values[ATTRIBUTE_SPLIT_ID].form)
        unit->split_id = values[ATTRIBUTE_SPLIT_ID].number;
    unit->string_offsets_base = values[ATTRIBUTE_STRING_OFFSETS_BASE].number;
    unit->range_lists_base = values[ATTRIBUTE_RANGE_LISTS_BASE].number;
    if (contribution) {
        // A split unit states no bases. Its tables follow their headers, which came with DWARF 5.
        size_t length_size = dwarf_length_size(unit->encoding.offset_size);
        unit->string_offsets_base =
            contribution->string_offsets + (unit->encoding.version >= 5 ? length_size + 4 : 0);
        unit->range_lists_base = contribution->range_lists + length_size + 8;
    }
    return true;
}

void dwarf_unit_deinit(struct dwarf_unit *unit)
{
    map_deinit(&unit->abbreviation_numbers);
    vector_deinit(&unit->abbreviations);
    vector_deinit(&unit->fields);
    vector_deinit(&unit->scopes);
    vector_deinit(&unit->code);
}
