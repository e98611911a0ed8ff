// Parses perf maps: lines of "START SIZE name".
#include <string.h>

#include "parser.h"

enum {
    WRITE_BUFFER_SIZE = 4096,
};

struct text {
    const char *start, *end;
};

static size_t length_of(struct text text)
{
    return text.end - text.start;
}

static bool skip_prefix(struct text *text, const char *prefix)
{
    size_t length = strlen(prefix);
    bool matches = length_of(*text) >= length && !memcmp(text->start, prefix, length);
    text->start += matches ? length : 0;
    return matches;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static bool skip_blanks(struct text *text)
{
    const char *before = text->start;
    while (text->start < text->end && is_blank(*text->start))
        text->start++;
    return text->start > before;
}

static int digit_value(char character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    character |= 'a' - 'A';
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

// Takes a hexadecimal number and the blanks that must follow it.
static bool take_number(struct text *text, uint64_t *number)
{
    if (!skip_prefix(text, "0x"))
        skip_prefix(text, "0X");
    const char *first = text->start;
    *number = 0;
    for (int digit; text->start < text->end && (digit = digit_value(*text->start)) >= 0;
         text->start++) {
        if (*number >> 60)
            return false;
        *number = *number << 4 | digit;
    }
    return text->start > first && skip_blanks(text);
}

// V8 copies function names and regular expressions into the map with their line breaks.
static bool is_from_v8(struct text name)
{
    static const char *const kinds[] = {
        "JS:", "RegExp", "Script:", "Eval:", "Function:", "LazyCompile:", "InterpretedFunction:"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (skip_prefix(&name, kinds[i]))
            return true;
    return false;
}

static int add_held(struct jitmap_parser *parser)
{
    struct jitmap_perf_map_state *state = &parser->perf_map;
    size_t length = state->held_name.size;
    state->held_name.size = 0;
    state->held.function.name = state->held_name.data;
    return length ? jitmap_parser_add(parser, &state->held, length) : 0;
}

static int continue_name(struct jitmap_bytes *name, struct text line)
{
    if (!name->size || name->size + 1 + length_of(line) > JITMAP_MAX_LINE_SIZE)
        return 0;
    int result = jitmap_bytes_append(name, "\n", 1);
    return result ? result : jitmap_bytes_append(name, line.start, length_of(line));
}

static int read_line(struct jitmap_parser *parser, struct text line, uint64_t time)
{
    struct jitmap_perf_map_state *state = &parser->perf_map;
    while (line.end > line.start && is_blank(line.end[-1]))
        line.end--;
    struct text name = line;
    skip_prefix(&name, "\xef\xbb\xbf");
    skip_blanks(&name);
    if (!length_of(name))
        return 0;

    struct jitmap_function function = {.time = time, .uncertainty = parser->clock.uncertainty};
    if (!take_number(&name, &function.start) || !take_number(&name, &function.size) ||
        memchr(name.start, '\0', length_of(name))) {
        if (state->may_continue)
            return continue_name(&state->held_name, line);
        ++*parser->rejected;
        return 0;
    }
    int result = add_held(parser);
    if (result)
        return result;
    state->may_continue = is_from_v8(name);
    function.name = name.start;
    state->held.function = function;
    if (!state->may_continue)
        return jitmap_parser_add(parser, &state->held, length_of(name));
    return jitmap_bytes_append(&state->held_name, name.start, length_of(name));
}

static int read_unfinished(struct jitmap_parser *parser)
{
    struct text line = {parser->unfinished.data, parser->unfinished.data + parser->unfinished.size};
    parser->unfinished.size = 0;
    return read_line(parser, line, parser->perf_map.unfinished_time);
}

// Takes as much of a line as has come.
static int read_part(struct jitmap_parser *parser, struct text part, bool ends_line, uint64_t time)
{
    struct jitmap_perf_map_state *state = &parser->perf_map;
    struct jitmap_bytes *unfinished = &parser->unfinished;
    int result = 0;
    if (!state->is_skipping && unfinished->size + length_of(part) <= JITMAP_MAX_LINE_SIZE) {
        if (!unfinished->size && ends_line)
            return read_line(parser, part, time);
        if (!unfinished->size)
            state->unfinished_time = time;
        result = jitmap_bytes_append(unfinished, part.start, length_of(part));
        if (!result)
            return ends_line ? read_unfinished(parser) : 0;
    }
    *parser->rejected += !state->is_skipping;
    state->is_skipping = !ends_line;
    unfinished->size = 0;
    return result;
}

static int parse(struct jitmap_parser *parser, const char *bytes, size_t size, uint64_t time)
{
    parser->perf_map.total_size += size;
    int failure = 0;
    while (size) {
        const char *newline = memchr(bytes, '\n', size);
        struct text part = {bytes, newline ? newline : bytes + size};
        int result = read_part(parser, part, newline, time);
        failure = result ? result : failure;
        size_t used = length_of(part) + (newline != NULL);
        bytes += used;
        size -= used;
    }
    int result = add_held(parser);
    return result ? result : failure;
}

static int end_file(struct jitmap_parser *parser)
{
    if (!parser->unfinished.size)
        return 0;
    if (parser->perf_map.total_size % WRITE_BUFFER_SIZE == 0) {
        parser->unfinished.size = 0;
        ++*parser->rejected;
        return 0;
    }
    int result = read_unfinished(parser);
    return result ? result : add_held(parser);
}

const struct jitmap_format jitmap_perf_map = {parse, end_file, .is_jitdump = false};
