#include "dwarf/lines.h"

#include "dwarf/value.h"

struct path {
    struct dwarf_value name;
    uint64_t directory;
};

struct paths {
    struct path *items;
    size_t count, capacity;
};

struct row {
    uint64_t address;
    struct source_position position;
};

struct dwarf_lines {
    const struct dwarf_unit *unit;
    struct paths directories, files;
    VECTOR(struct row) rows;
    VECTOR(uint32_t) sequence_ends; // in `rows`
    struct ranges sequences;
};

struct header {
    struct dwarf_encoding encoding;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; // from opcode 1
};

static void read_described_paths(struct cursor *cursor, struct dwarf_encoding encoding,
                                 struct paths *paths)
{
    struct {
        uint64_t content, form;
    } fields[UINT8_MAX];
    size_t field_count = cursor_number(cursor, 1);
    for (size_t i = 0; i < field_count; i++) {
        fields[i].content = cursor_varint(cursor);
        fields[i].form = cursor_varint(cursor);
    }
    uint64_t count = cursor_varint(cursor);
    if (count > cursor->left)
        cursor_fail(cursor);
    for (; count && !cursor->failed; count--) {
        struct path path = {0};
        for (size_t i = 0; i < field_count; i++) {
            struct dwarf_value value = dwarf_read_value(cursor, fields[i].form, encoding);
            if (fields[i].content == DW_LNCT_path)
                path.name = value;
            else if (fields[i].content == DW_LNCT_directory_index)
                path.directory = value.number;
        }
        vector_push(paths, path);
    }
}

// Before DWARF 5, both lists count from 1.
static void read_plain_paths(struct cursor *cursor, bool are_files, struct paths *paths)
{
    vector_push(paths, (struct path){0});
    for (const char *name; *(name = cursor_text(cursor));) {
        struct path path = {.name = {DW_FORM_string, (uintptr_t)name}};
        if (are_files) {
            path.directory = cursor_varint(cursor);
            cursor_varint(cursor); // time
            cursor_varint(cursor); // size
        }
        vector_push(paths, path);
    }
}

// Leaves `program` at the first instruction.
static bool read_header(struct dwarf_lines *lines, struct cursor *program, struct header *header)
{
    struct dwarf_encoding *encoding = &header->encoding;
    cursor_bytes(program, dwarf_length_size(encoding->offset_size));
    encoding->version = cursor_number(program, 2);
    if (encoding->version >= 5)
        cursor_bytes(program, 2); // the sizes of an address and a segment
    uint64_t size = cursor_number(program, encoding->offset_size);
    const void *bytes = cursor_bytes(program, size);
    if (!bytes || encoding->version < 2 || encoding->version > 5)
        return false;

    struct cursor cursor = cursor_over(bytes, size);
    header->instruction_size = cursor_number(&cursor, 1);
    cursor_bytes(&cursor, encoding->version >= 4 ? 2 : 1); // VLIW width; default is_stmt
    header->line_base = cursor_number(&cursor, 1);
    header->line_range = cursor_number(&cursor, 1);
    header->opcode_base = cursor_number(&cursor, 1);
    header->operand_counts = cursor_bytes(&cursor, header->opcode_base - 1);
    if (encoding->version >= 5) {
        read_described_paths(&cursor, *encoding, &lines->directories);
        read_described_paths(&cursor, *encoding, &lines->files);
    } else {
        read_plain_paths(&cursor, false, &lines->directories);
        read_plain_paths(&cursor, true, &lines->files);
    }
    return !cursor.failed && header->line_range;
}

static size_t sequence_start(const struct dwarf_lines *lines, size_t sequence)
{
    return sequence ? lines->sequence_ends.items[sequence - 1] : 0;
}

static void end_sequence(struct dwarf_lines *lines, uint64_t end)
{
    size_t sequence = lines->sequence_ends.count, first = sequence_start(lines, sequence);
    uint64_t start = first < lines->rows.count ? lines->rows.items[first].address : 0;
    if (start < end && dwarf_is_live(start, lines->unit->encoding.address_size)) {
        ranges_add(&lines->sequences, start, end - start, sequence);
        vector_push(&lines->sequence_ends, lines->rows.count);
    } else {
        lines->rows.count = first;
    }
}

static const struct row FIRST_ROW = {.position = {.file = 1, .line = 1}};

static void run_extended(struct dwarf_lines *lines, struct cursor *program, struct row *row)
{
    uint64_t size = cursor_varint(program);
    const uint8_t *bytes = cursor_bytes(program, size);
    if (!bytes || !size)
        return;
    struct cursor operand = cursor_over(bytes + 1, size - 1);
    if (bytes[0] == DW_LNE_end_sequence) {
        end_sequence(lines, row->address);
        *row = FIRST_ROW;
    } else if (bytes[0] == DW_LNE_set_address) {
        row->address = cursor_number(&operand, lines->unit->encoding.address_size);
    }
}

static void run(struct dwarf_lines *lines, struct cursor *program, const struct header *header)
{
    for (struct row row = FIRST_ROW; program->left;) {
        uint8_t opcode = cursor_number(program, 1);
        uint64_t steps = 0;
        if (opcode >= header->opcode_base) {
            steps = (opcode - header->opcode_base) / header->line_range;
            row.position.line +=
                header->line_base + (opcode - header->opcode_base) % header->line_range;
        } else if (opcode == 0) {
            run_extended(lines, program, &row);
        } else if (opcode == DW_LNS_advance_pc) {
            steps = cursor_varint(program);
        } else if (opcode == DW_LNS_const_add_pc) {
            steps = (UINT8_MAX - header->opcode_base) / header->line_range;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            row.address += cursor_number(program, 2);
        } else if (opcode == DW_LNS_advance_line) {
            row.position.line += (uint32_t)dwarf_read_signed(program);
        } else if (opcode == DW_LNS_set_file) {
            row.position.file = cursor_varint(program);
        } else {
            for (int i = 0; i < header->operand_counts[opcode - 1]; i++)
                cursor_varint(program);
        }
        row.address += steps * header->instruction_size;
        if (opcode >= header->opcode_base || opcode == DW_LNS_copy)
            vector_push(&lines->rows, row);
    }
}

struct dwarf_lines *dwarf_lines_create(const struct dwarf_unit *unit)
{
    struct dwarf_lines *lines = must_allocate(1, sizeof *lines);
    lines->unit = unit;
    struct dwarf_value offset = unit->root.values[ATTRIBUTE_LINES];
    struct section *section = offset.form ? unit->file->lines : NULL;
    struct header header = {.encoding = unit->encoding};
    uint64_t size = dwarf_measure(section, offset.number, &header.encoding.offset_size);
    struct cursor program = section_read(section, offset.number, size);
    if (read_header(lines, &program, &header))
        run(lines, &program, &header);
    ranges_sort(&lines->sequences);
    return lines;
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
    if (!lines)
        return;
    vector_deinit(&lines->directories);
    vector_deinit(&lines->files);
    vector_deinit(&lines->rows);
    vector_deinit(&lines->sequence_ends);
    vector_deinit(&lines->sequences);
    free(lines);
}

bool dwarf_lines_find(const struct dwarf_lines *lines, uint64_t address,
                      struct source_position *position)
{
    const struct range *sequence = ranges_find(&lines->sequences, address, NULL);
    if (!sequence)
        return false;
    size_t low = sequence_start(lines, sequence->id);
    for (size_t high = lines->sequence_ends.items[sequence->id]; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (lines->rows.items[middle].address <= address)
            low = middle;
        else
            high = middle;
    }
    *position = lines->rows.items[low].position;
    return true;
}

static void append_step(struct buffer *path, const char *step)
{
    if (!step || !*step || !strcmp(step, "."))
        return;
    if (step[0] == '/')
        path->size = 0;
    if (path->size && path->bytes[path->size - 1] != '/')
        buffer_append_byte(path, '/');
    buffer_append_text(path, step);
}

const char *dwarf_lines_path(const struct dwarf_lines *lines, uint64_t file, struct buffer *out)
{
    const struct dwarf_unit *unit = lines->unit;
    const char *name =
        file < lines->files.count ? dwarf_text(unit, lines->files.items[file].name) : NULL;
    if (!name)
        return NULL;
    out->size = 0;
    append_step(out, dwarf_text(unit, unit->root.values[ATTRIBUTE_DIRECTORY]));
    // Directory 0 is the unit's own.
    uint64_t directory = lines->files.items[file].directory;
    if (directory < lines->directories.count && (directory || !out->size))
        append_step(out, dwarf_text(unit, lines->directories.items[directory].name));
    append_step(out, name);
    return buffer_text(out);
}
