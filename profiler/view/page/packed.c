#include "view/page/packed.h"

#include <string.h>
#include <sys/param.h>

uint32_t packed_add_row(struct packed *table, const uint64_t *numbers, size_t count)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *next = buffer_reserve(&table->digits, count * howmany(64, 5));
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];
        for (; number >= 32; number >>= 5)
            *next++ = digits[32 | (number & 31)];
        *next++ = digits[number];
    }
    table->digits.size = next - table->digits.bytes;
    return ++table->count;
}

void packed_append_string(struct buffer *out, const char *text)
{
    buffer_append_byte(out, '"');
    for (;;) {
        size_t plain = strcspn(text, "\"\\<");
        buffer_append(out, text, plain);
        text += plain;
        if (!*text)
            break;
        buffer_append_text(out, *text == '<' ? "\\u003c" : *text == '"' ? "\\\"" : "\\\\");
        text++;
    }
    buffer_append_byte(out, '"');
}

void packed_write_string(FILE *stream, const char *before, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer quoted = {0};
    packed_append_string(&quoted, text);
    fprintf(stream, "%s%s", before, buffer_text(&quoted));
}

void packed_write(FILE *stream, const char *name, struct packed *table)
{
    fprintf(stream, ",\n\"%s\":{\"count\":%u,\"digits\":\"%s\"}", name, table->count,
            buffer_text(&table->digits));
    buffer_deinit(&table->digits);
}
