#include "profile/import/perf_line.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    // With the blanks before them.
    ADDRESS_WIDTH = 17,
    PERIOD_WIDTH = 11,

    MAX_HEADER_WORDS = 24,
};

static const char BLANKS[] = " \t", DIGITS[] = "0123456789", HEX_DIGITS[] = "0123456789abcdef";

struct word {
    const char *start;
    size_t length, width;
};

static struct word take_word(const char **line)
{
    size_t blanks = strspn(*line, BLANKS);
    struct word word = {.start = *line + blanks, .length = strcspn(*line + blanks, BLANKS)};
    word.width = blanks + word.length;
    *line += word.width;
    return word;
}

static bool consists_of(struct word word, const char *characters)
{
    return word.length && strspn(word.start, characters) == word.length;
}

static bool is_address(struct word word)
{
    return word.width >= ADDRESS_WIDTH && word.length <= 16 && consists_of(word, HEX_DIGITS);
}

static bool remove_suffix(struct perf_text *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (text->length < length || memcmp(text->start + text->length - length, suffix, length) != 0)
        return false;
    text->length -= length;
    return true;
}

static bool parse_time(struct word word, uint64_t *time)
{
    const char *point = word.start + strspn(word.start, DIGITS);
    if (point == word.start || *point != '.')
        return false;
    const char *colon = point + 1 + strspn(point + 1, DIGITS);
    if (*colon != ':' || colon + 1 != word.start + word.length)
        return false;
    *time = strtoull(word.start, NULL, 10) * SECOND;
    uint64_t unit = SECOND;
    for (const char *digit = point + 1; digit < colon; digit++)
        *time += (*digit - '0') * (unit /= 10);
    return true;
}

static bool has_time(const char *line)
{
    for (struct word word; (word = take_word(&line)).length;)
        if (parse_time(word, &(uint64_t){0}))
            return true;
    return false;
}

// The two kinds of core in a hybrid processor count the same thing: "cpu_atom/cycles/" is "cycles".
static struct perf_text bare_event(struct word word)
{
    struct perf_text event = {word.start, word.length - 1};
    const char *slash = memchr(event.start, '/', event.length);
    if (slash && !strncmp(event.start, "cpu", 3)) {
        event.length -= slash + 1 - event.start;
        event.start = slash + 1;
        slash = memchr(event.start, '/', event.length);
    }
    if (slash && !memchr(slash + 1, '/', event.start + event.length - slash - 1))
        event.length = slash - event.start;
    const char *colon = memrchr(event.start, ':', event.length);
    if (colon && colon + 1 + strspn(colon + 1, "ukhIGHpPSDWeb") >= event.start + event.length)
        event.length = colon - event.start;
    return event;
}

static bool parse_ids(struct word word, struct perf_header *header)
{
    if (!consists_of(word, "-/0123456789") || !isdigit((unsigned char)word.start[word.length - 1]))
        return false;
    char *end;
    long pid = strtol(word.start, &end, 10);
    header->has_ids = true;
    long tid = *end == '/' ? strtol(end + 1, NULL, 10) : pid;
    header->pid = pid < 0 ? 0 : pid;
    header->tid = tid < 0 ? 0 : tid;
    return true;
}

// A COMM may hold blanks and digits, so the fields after it are taken from the right.
static void parse_fields(const struct word *words, size_t count, struct perf_header *header)
{
    if (count && consists_of(words[count - 1], DIGITS) &&
        (header->has_time || words[count - 1].width >= PERIOD_WIDTH))
        header->period = strtoull(words[--count].start, NULL, 10);
    if (header->has_time)
        while (count && !parse_time(words[--count], &header->time))
            continue;
    if (count > 1 && consists_of(words[count - 1], "KUHGgMES")) // -F +misc
        count--;
    if (count && words[count - 1].start[0] == '[' && consists_of(words[count - 1], "[-0123456789]"))
        count--;
    if (count && parse_ids(words[count - 1], header))
        count--;
    if (count)
        header->comm = (struct perf_text){
            words[0].start, words[count - 1].start + words[count - 1].length - words[0].start};
}

static const char *find_unpadded_frame(const char *rest)
{
    struct perf_frame frame;
    if (!perf_line_frame(rest, &frame) || !frame.is_certain)
        return NULL;
    // A second hexadecimal word is the code's address if a symbol follows it; else it is the
    // symbol.
    const char *second = rest;
    take_word(&second);
    return perf_line_frame(second, &frame) && frame.symbol.length ? second : rest;
}

struct perf_header perf_line_header(const char *line)
{
    struct perf_header header = {0};
    struct word words[MAX_HEADER_WORDS];
    size_t count = 0, event = MAX_HEADER_WORDS;
    for (const char *next = line; *next && count < MAX_HEADER_WORDS;) {
        struct word word = take_word(&next);
        // An indented COMM such as "dd" looks like an address, but a time follows it.
        if (!word.length || (is_address(word) && (count || *line == '\t' || !has_time(next))))
            break;
        if (!header.has_time && parse_time(word, &header.time)) {
            header.has_time = true;
            event = MAX_HEADER_WORDS; // an earlier word with a colon was part of the COMM
        } else if (event == MAX_HEADER_WORDS && word.start[word.length - 1] == ':') {
            event = count;
        }
        words[count++] = word;
        line = next;
    }
    if (event < count) {
        header.event = bare_event(words[event]);
        header.whole_event = (struct perf_text){words[event].start, words[event].length - 1};
        count = event;
    }
    parse_fields(words, count, &header);

    // With -F +addr, the address of the data comes before that of the code.
    for (struct word word; is_address(word = take_word(&line));)
        header.frame = word.start;
    if (!header.frame && header.event.length)
        header.frame =
            find_unpadded_frame(header.whole_event.start + header.whole_event.length + 1);
    return header;
}

// An object's path may hold brackets, as "(deleted)" does, and so may the symbol before it.
static struct perf_text remove_object(struct perf_text *text)
{
    size_t at = text->length;
    if (!at || text->start[at - 1] != ')')
        return (struct perf_text){0};
    for (size_t depth = 0; at--;) {
        depth += (text->start[at] == ')') - (text->start[at] == '(');
        if (depth)
            continue;
        if (at && text->start[at - 1] != ' ')
            break;
        struct perf_text object = {text->start + at + 1, text->length - at - 2};
        text->length = at ? at - 1 : 0;
        return object;
    }
    return (struct perf_text){0};
}

static bool remove_offset(struct perf_text *symbol)
{
    struct perf_text rest = *symbol;
    while (rest.length && isxdigit((unsigned char)rest.start[rest.length - 1]))
        rest.length--;
    if (!remove_suffix(&rest, "+0x"))
        return false;
    *symbol = rest;
    return true;
}

static bool clear_if_equal(struct perf_text *text, const char *word)
{
    return text->length == strlen(word) && remove_suffix(text, word);
}

bool perf_line_frame(const char *line, struct perf_frame *frame)
{
    struct word address = take_word(&line);
    if (!consists_of(address, HEX_DIGITS) || address.length > 16)
        return false;
    line += strspn(line, BLANKS);
    *frame = (struct perf_frame){.address = strtoull(address.start, NULL, 16),
                                 .symbol = {line, strlen(line)}};
    frame->object = remove_object(&frame->symbol);
    frame->is_inlined = clear_if_equal(&frame->object, "inlined");
    frame->is_certain = remove_offset(&frame->symbol) || frame->is_inlined ||
                        (frame->object.length && strchr("/[", frame->object.start[0]));
    clear_if_equal(&frame->symbol, "[unknown]");
    clear_if_equal(&frame->object, "[unknown]");
    return true;
}

bool perf_line_source(const char *line, struct perf_frame *frame)
{
    line += strspn(line, BLANKS);
    struct perf_text text = {line, strlen(line)};
    frame->is_inlined |= remove_suffix(&text, " (inlined)");
    const char *colon = memrchr(text.start, ':', text.length);
    frame->line = colon ? strtoul(colon + 1, NULL, 10) : 0;
    frame->file = (struct perf_text){line, frame->line ? colon - line : 0};
    return frame->line || remove_suffix(&text, ":0") || remove_suffix(&text, "]");
}
