#include "parser.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int jitmap_bytes_append(struct jitmap_bytes *bytes, const void *data, size_t size)
{
    if (!size)
        return 0;
    if (size > bytes->capacity - bytes->size) {
        size_t capacity = 2 * bytes->size + size;
        char *grown = realloc(bytes->data, capacity);
        if (!grown)
            return -ENOMEM;
        bytes->data = grown;
        bytes->capacity = capacity;
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    return 0;
}

struct jitmap_parser *jitmap_parser_create(struct jitmap *map, const struct jitmap_format *format,
                                           uint64_t *rejected)
{
    struct jitmap_parser *parser = malloc(sizeof *parser);
    if (parser)
        *parser = (struct jitmap_parser){.map = map, .format = format, .rejected = rejected};
    return parser;
}

void jitmap_parser_destroy(struct jitmap_parser *parser)
{
    if (!parser)
        return;
    free(parser->unfinished.data);
    free(parser->perf_map.held_name.data);
    free(parser->jitdump.line_record.data);
    free(parser->jitdump.unwind_record.data);
    free(parser);
}

void jitmap_parser_set_clock(struct jitmap_parser *parser, const struct jitmap_clock *clock)
{
    parser->clock = *clock;
}

int jitmap_parse(struct jitmap_parser *parser, const void *bytes, size_t size, uint64_t time)
{
    return parser->format->parse(parser, bytes, size, time);
}

int jitmap_parse_end(struct jitmap_parser *parser)
{
    return parser->format->end(parser);
}

int jitmap_parser_add(struct jitmap_parser *parser, const struct jitmap_entry *model,
                      size_t name_length)
{
    int result = jitmap_add(parser->map, parser->format->is_jitdump, model, name_length);
    *parser->rejected += result == -ERANGE;
    return result == -ERANGE ? 0 : result;
}
