#include "profile/import/lines.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/cursor.h"
#include "base/text.h"

enum {
    PIECE_SIZE = 256 << 10,
};

bool lines_are_compressed(const struct buffer *head)
{
    struct cursor cursor = cursor_over(head->bytes, head->size);
    uint32_t magic = cursor_u32(&cursor);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

bool lines_fail(struct lines *lines, struct error *error, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    lines->failed = true;
    return error_set(error, "%s, line %" PRIu64 ": %s", lines->name, lines->number, cause);
}

// Decompressing is far quicker than parsing, so a dry run finds damage and excess at once.
static bool check_compressed(struct lines *lines, struct error *error)
{
    ZSTD_inBuffer input = {lines->compressed.bytes, lines->compressed.size, 0};
    ZSTD_outBuffer output = {buffer_reserve(&lines->text, PIECE_SIZE), PIECE_SIZE, 0};
    for (uint64_t total = 0; total <= LINES_MAX_EXPANSION; total += output.pos) {
        output.pos = 0;
        size_t wanted = ZSTD_decompressStream(lines->zstd, &output, &input);
        bool is_spent = input.pos == input.size;
        if (!wanted && is_spent)
            return true;
        if (ZSTD_isError(wanted) || (is_spent && output.pos < output.size)) {
            error_set(error, "cannot decompress %s: %s", lines->name,
                      ZSTD_isError(wanted) ? ZSTD_getErrorName(wanted) : "it is cut short");
            return error_suggest(error, "zstdcat gives what is intact; remove its last line");
        }
    }
    error_set(error, "%s is past the limit of %s, once decompressed", lines->name,
              text_size(LINES_MAX_EXPANSION).text);
    return error_suggest(error, "if it is real, pipe it in: zstdcat FILE | flamewalk report -");
}

// Adds to the text. Returns false at the end, or when `failed`.
static bool read_piece(struct lines *lines, struct error *error)
{
    size_t before = lines->text.size;
    if (lines->zstd) {
        ZSTD_outBuffer piece = {buffer_reserve(&lines->text, PIECE_SIZE), PIECE_SIZE, 0};
        ZSTD_inBuffer input = {lines->compressed.bytes, lines->compressed.size,
                               lines->compressed_used};
        while (!ZSTD_isError(ZSTD_decompressStream(lines->zstd, &piece, &input)) &&
               piece.pos < piece.size && input.pos < input.size)
            continue;
        lines->compressed_used = input.pos;
        lines->text.size += piece.pos;
    } else if (lines->source) {
        lines->failed = !source_read(lines->source, PIECE_SIZE, &lines->text, lines->name, error);
    }
    return !lines->failed && lines->text.size > before;
}

bool lines_init(struct lines *lines, struct buffer *head, gzFile source, const char *name,
                struct error *error)
{
    *lines = (struct lines){.name = name, .source = source};
    bool is_compressed = lines_are_compressed(head);
    *(is_compressed ? &lines->compressed : &lines->text) = *head;
    *head = (struct buffer){0};
    if (is_compressed) {
        lines->zstd = must_have(ZSTD_createDCtx());
        if (!check_compressed(lines, error))
            return false;
        read_piece(lines, error);
    }
    const char *start = buffer_text(&lines->text);
    if (text_starts_with(start, TEXT_BYTE_ORDER_MARK))
        lines->text_used = 3;
    lines->ending = strchr(start, '\r') && !strchr(start, '\n') ? '\r' : '\n';
    return true;
}

void lines_deinit(struct lines *lines)
{
    ZSTD_freeDCtx(lines->zstd);
    buffer_deinit(&lines->compressed);
    buffer_deinit(&lines->text);
}

const char *lines_peek(struct lines *lines, size_t *size)
{
    *size = lines->text.size - lines->text_used;
    return buffer_text(&lines->text) + lines->text_used;
}

// Reads until the text holds the whole of the next line, and returns its length.
static size_t measure_line(struct lines *lines, struct error *error)
{
    struct buffer *text = &lines->text;
    for (size_t length = 0;;) {
        uint8_t *start = text->bytes + lines->text_used;
        size_t left = text->size - lines->text_used;
        const uint8_t *end = memchr(start + length, lines->ending, left - length);
        if (end)
            return end - start;
        if (left > LINES_MAX_LENGTH)
            return left;
        if (lines->text_used)
            memmove(text->bytes, start, left);
        lines->text_used = 0;
        text->size = length = left;
        if (!read_piece(lines, error)) {
            if (left)
                buffer_append_byte(text, lines->ending);
            return left;
        }
    }
}

char *lines_next(struct lines *lines, struct error *error)
{
    if (lines->failed)
        return NULL;
    lines->number++;
    size_t length = measure_line(lines, error);
    if (lines->failed)
        return NULL;
    char *line = (char *)lines->text.bytes + lines->text_used;
    if (length > LINES_MAX_LENGTH)
        lines_fail(lines, error, "it is past the limit of %s", text_size(LINES_MAX_LENGTH).text);
    else if (memchr(line, '\0', length))
        lines_fail(lines, error, "it holds a NUL byte, so the file is damaged or is not text");
    if (lines->failed || lines->text_used == lines->text.size)
        return NULL;

    lines->text_used += length + 1;
    while (length && strchr(" \t\r", line[length - 1]))
        length--;
    line[length] = '\0';
    // Files joined with cat have a byte-order mark at the start of each.
    return text_starts_with(line, TEXT_BYTE_ORDER_MARK) ? line + strlen(TEXT_BYTE_ORDER_MARK)
                                                        : line;
}
