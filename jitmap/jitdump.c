// Parses jitdump files, as tools/perf/Documentation/jitdump-specification.txt in Linux has them.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "parser.h"

#define V8_PADDING 0xdeadbeef

enum {
    MAGIC = 0x4a695444,
    // V8 and LLVM add this to the address of each line, for the ELF header that `perf inject` puts
    // before the code. Other writers follow the specification.
    LINE_SHIFT = 64,
    FLAG_COUNTS_CYCLES = 1,
    // The time of a write is itself an estimate.
    TOLERANCE_NANOSECONDS = 50 * 1000 * 1000,
};

enum record_kind {
    RECORD_LOAD,
    RECORD_MOVE,
    RECORD_LINES,
    RECORD_CLOSE,
    RECORD_UNWIND,
};

struct file_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

struct record_header {
    uint32_t kind, size;
    uint64_t time;
};

struct load_record { // then the name and the code
    uint32_t pid, tid;
    uint64_t mapped_address, address, size, index;
};

struct move_record {
    uint32_t pid, tid;
    uint64_t mapped_address, old_address, new_address, size, index;
};

struct lines_record { // then that many rows
    uint64_t address, count;
};

struct line_row { // then the file's name
    uint64_t address;
    uint32_t number, discriminator;
};

struct unwind_record { // then .eh_frame, and its header last
    uint64_t size, header_size, mapped_size;
};

struct input {
    const char *next;
    size_t left;
};

static bool take(struct input *input, void *out, size_t size)
{
    if (size > input->left)
        return false;
    memcpy(out, input->next, size);
    input->next += size;
    input->left -= size;
    return true;
}

static const char *take_text(struct input *input, size_t *length)
{
    const char *text = input->next;
    *length = strnlen(text, input->left);
    if (*length == input->left)
        return NULL;
    input->next += *length + 1;
    input->left -= *length + 1;
    return text;
}

// ---- Times ----

static bool convert_time(const struct jitmap_clock *clock, uint64_t stamp, bool is_cycles,
                         uint64_t written, uint64_t *time)
{
    double value = stamp;
    if (is_cycles)
        value = clock->time + (int64_t)(stamp - clock->cycles) * clock->nanoseconds_per_cycle;
    if ((is_cycles && clock->nanoseconds_per_cycle <= 0) || value <= 0 || value >= 0x1p63 ||
        value + TOLERANCE_NANOSECONDS < clock->earliest || value - TOLERANCE_NANOSECONDS > written)
        return false;
    *time = is_cycles ? (uint64_t)value : stamp;
    return true;
}

// Records take effect in the order of the file, so their times never go back.
static void set_time(struct jitmap_parser *parser, uint64_t stamp, uint64_t written,
                     struct jitmap_function *function)
{
    struct jitmap_jitdump_state *state = &parser->jitdump;
    // One damaged time among good ones must not hold back all that follow.
    uint64_t time = state->had_exact_time ? state->last_time : written;
    state->had_exact_time =
        convert_time(&parser->clock, stamp, state->counts_cycles, written, &time) ||
        convert_time(&parser->clock, stamp, !state->counts_cycles, written, &time);
    if (time > state->last_time)
        state->last_time = time;
    function->time = state->last_time;
    function->has_exact_time = state->had_exact_time;
}

// ---- What precedes a load ----

static bool attach_unwind_data(struct input input, struct jitmap_function *function)
{
    struct unwind_record record;
    if (!take(&input, &record, sizeof record) || record.size > input.left ||
        record.header_size > record.size)
        return false;
    if (record.size > record.header_size) {
        function->eh_frame = input.next;
        function->eh_frame_size = record.size - record.header_size;
        function->eh_frame_address = function->start + ((function->size + 7) & ~UINT64_C(7));
    }
    return true;
}

// Rows at one address keep their order, since the last of them counts.
static int compare_lines(const void *left, const void *right)
{
    const struct jitmap_line *a = left, *b = right;
    return a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset)
                                  : (a->file > b->file) - (a->file < b->file);
}

// No field says whether a writer shifts its lines. A row before the shift proves that it does not,
// and one just past the code's end that it does. Until then, a first row exactly at the shift is
// taken for the function's start, where LLVM always has one. `lines` are sorted.
static bool are_shifted(enum jitmap_line_addresses *known, const struct jitmap_line *lines,
                        size_t count, uint64_t code_size)
{
    if (lines[0].offset < LINE_SHIFT)
        *known = JITMAP_LINES_EXACT;
    for (size_t i = 0; i < count && *known == JITMAP_LINES_UNKNOWN; i++)
        if (lines[i].offset > code_size && lines[i].offset - code_size <= LINE_SHIFT)
            *known = JITMAP_LINES_SHIFTED;
    return *known == JITMAP_LINES_UNKNOWN ? lines[0].offset == LINE_SHIFT
                                          : *known == JITMAP_LINES_SHIFTED;
}

// Fills `lines` and `files`, for the caller to free. Fails with -EINVAL or -ENOMEM.
static int parse_lines(struct jitmap_jitdump_state *state, struct input input,
                       const struct jitmap_function *function, struct jitmap_bytes *lines,
                       struct jitmap_bytes *files)
{
    struct lines_record record;
    if (!take(&input, &record, sizeof record) || record.address != function->start)
        return -EINVAL;
    struct jitmap_line line = {0};
    bool is_sorted = true;
    for (uint64_t i = 0; i < record.count; i++) {
        struct line_row row;
        size_t length;
        const char *file = take(&input, &row, sizeof row) ? take_text(&input, &length) : NULL;
        if (!file)
            return -EINVAL;
        // The name "\xff" stands for the one before.
        if (!files->size || (strcmp(file, "\xff") && strcmp(file, files->data + line.file))) {
            line.file = files->size;
            if (jitmap_bytes_append(files, file, length + 1))
                return -ENOMEM;
        }
        is_sorted &= row.address - function->start >= line.offset;
        line.offset = row.address - function->start;
        line.number = row.number;
        if (jitmap_bytes_append(lines, &line, sizeof line))
            return -ENOMEM;
    }
    struct jitmap_line *rows = (struct jitmap_line *)lines->data;
    if (!is_sorted)
        qsort(rows, record.count, sizeof line, compare_lines);
    if (rows && are_shifted(&state->line_addresses, rows, record.count, function->size))
        for (uint64_t i = 0; i < record.count; i++)
            rows[i].offset -= LINE_SHIFT;
    return 0;
}

static struct input take_saved(struct jitmap_bytes *saved)
{
    struct input input = {saved->data, saved->size};
    saved->size = 0;
    return input;
}

static int save(struct jitmap_bytes *saved, struct input input)
{
    saved->size = 0;
    return jitmap_bytes_append(saved, input.next, input.left);
}

// ---- Records. These fail with -EINVAL for one that is to be rejected. ----

static int read_load(struct jitmap_parser *parser, struct input input, uint64_t stamp,
                     uint64_t written)
{
    struct input line_record = take_saved(&parser->jitdump.line_record);
    struct input unwind_record = take_saved(&parser->jitdump.unwind_record);
    struct load_record record;
    size_t length;
    const char *name = take(&input, &record, sizeof record) ? take_text(&input, &length) : NULL;
    if (!name || !length || (input.left && input.left < record.size))
        return -EINVAL;

    struct jitmap_entry entry = {
        .function = {.start = record.address, .size = record.size, .name = name}};
    // Some writers leave the code out.
    if (input.left)
        entry.function.code = input.next;
    set_time(parser, stamp, written, &entry.function);
    if (unwind_record.left && !attach_unwind_data(unwind_record, &entry.function))
        ++*parser->rejected;

    struct jitmap_bytes lines = {0}, files = {0};
    int result = line_record.left
                     ? parse_lines(&parser->jitdump, line_record, &entry.function, &lines, &files)
                     : 0;
    *parser->rejected += result == -EINVAL;
    if (!result) {
        entry.lines = (const struct jitmap_line *)lines.data;
        entry.line_count = lines.size / sizeof *entry.lines;
        entry.files = files.data;
        entry.files_size = files.size;
    }
    if (result != -ENOMEM)
        result = jitmap_parser_add(parser, &entry, length);
    free(lines.data);
    free(files.data);
    return result;
}

static int read_move(struct jitmap_parser *parser, struct input input, uint64_t stamp,
                     uint64_t written)
{
    struct move_record record;
    if (!take(&input, &record, sizeof record))
        return -EINVAL;
    struct jitmap_function when;
    set_time(parser, stamp, written, &when);
    uint64_t until = UINT64_MAX;
    const struct jitmap_entry *old =
        jitmap_layer_find(&parser->map->dumped, record.old_address, when.time, &until);
    if (!old || old->function.start != record.old_address)
        return -EINVAL;

    struct jitmap_entry entry = *old;
    entry.function.start = record.new_address;
    entry.function.eh_frame_address += record.new_address - record.old_address;
    entry.function.time = when.time;
    entry.function.has_exact_time = when.has_exact_time;
    int result =
        jitmap_end_range(parser->map, record.old_address, jitmap_entry_end(old), when.time);
    return result ? result : jitmap_parser_add(parser, &entry, strlen(entry.function.name));
}

static int read_record(struct jitmap_parser *parser, struct input input, uint64_t written)
{
    struct record_header header;
    if (!take(&input, &header, sizeof header))
        return -EINVAL;
    switch (header.kind) {
    case RECORD_LOAD:
        return read_load(parser, input, header.time, written);
    case RECORD_MOVE:
        return read_move(parser, input, header.time, written);
    case RECORD_LINES:
        return save(&parser->jitdump.line_record, input);
    case RECORD_UNWIND:
        return save(&parser->jitdump.unwind_record, input);
    case RECORD_CLOSE:
        return 0;
    default:
        return -EINVAL;
    }
}

// ---- The file ----

// The size of the header or record that `input` starts with, as far as it shows; 0 if it is none.
static size_t measure(const struct jitmap_jitdump_state *state, struct input input)
{
    if (state->has_header) {
        struct record_header header;
        if (!take(&input, &header, sizeof header))
            return sizeof header;
        return header.size >= sizeof header && header.size <= JITMAP_MAX_RECORD_SIZE ? header.size
                                                                                     : 0;
    }
    struct file_header header;
    if (!take(&input, &header, sizeof header))
        return sizeof header;
    return header.magic == MAGIC && header.size >= sizeof header &&
                   header.size <= JITMAP_MAX_RECORD_SIZE
               ? header.size
               : 0;
}

static int read_whole(struct jitmap_parser *parser, struct input input, uint64_t written)
{
    struct file_header header;
    if (!parser->jitdump.has_header && take(&input, &header, sizeof header)) {
        parser->jitdump.has_header = true;
        parser->jitdump.counts_cycles = header.flags & FLAG_COUNTS_CYCLES;
        if (header.padding == V8_PADDING)
            parser->jitdump.line_addresses = JITMAP_LINES_SHIFTED;
        return 0;
    }
    int result = read_record(parser, input, written);
    *parser->rejected += result == -EINVAL;
    return result == -EINVAL ? 0 : result;
}

static void give_up(struct jitmap_parser *parser)
{
    parser->jitdump.is_out_of_step = true;
    parser->unfinished.size = 0;
    ++*parser->rejected;
}

static int parse(struct jitmap_parser *parser, const char *bytes, size_t size, uint64_t time)
{
    struct jitmap_bytes *unfinished = &parser->unfinished;
    int failure = 0;
    while (!parser->jitdump.is_out_of_step && (size || unfinished->size)) {
        struct input input = unfinished->size ? (struct input){unfinished->data, unfinished->size}
                                              : (struct input){bytes, size};
        size_t wanted = measure(&parser->jitdump, input), used = 0;
        if (!wanted) {
            give_up(parser);
        } else if (wanted <= input.left) {
            used = unfinished->size ? 0 : wanted;
            unfinished->size = 0;
            int result = read_whole(parser, (struct input){input.next, wanted}, time);
            failure = result ? result : failure;
        } else if (!size) {
            break;
        } else {
            used = wanted - unfinished->size < size ? wanted - unfinished->size : size;
            if (jitmap_bytes_append(unfinished, bytes, used)) {
                give_up(parser);
                failure = -ENOMEM;
            }
        }
        bytes += used;
        size -= used;
    }
    return failure;
}

static int end_file(struct jitmap_parser *parser)
{
    if (parser->unfinished.size)
        give_up(parser);
    return 0;
}

const struct jitmap_format jitmap_jitdump = {parse, end_file, .is_jitdump = true};
