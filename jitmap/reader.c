#include "reader.h"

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

struct jitmap_reader *jitmap_reader_create(struct jitmap *map, enum jitmap_format format)
{
    struct jitmap_reader *reader = malloc(sizeof *reader);
    if (reader)
        *reader = (struct jitmap_reader){.map = map, .format = format};
    return reader;
}

void jitmap_reader_destroy(struct jitmap_reader *reader)
{
    if (!reader)
        return;
    free(reader->unfinished.data);
    free(reader->perf_map.held_name.data);
    free(reader->jitdump.line_record.data);
    free(reader->jitdump.unwind_record.data);
    free(reader);
}

void jitmap_reader_set_clock(struct jitmap_reader *reader, const struct jitmap_clock *clock)
{
    reader->jitdump.clock = *clock;
}

void jitmap_reader_set_doubt(struct jitmap_reader *reader, uint64_t nanoseconds)
{
    reader->perf_map.doubt = nanoseconds < UINT32_MAX ? nanoseconds : UINT32_MAX;
}

int jitmap_read(struct jitmap_reader *reader, const void *bytes, size_t size, uint64_t time)
{
    return reader->format == JITMAP_PERF_MAP ? jitmap_perf_map_read(reader, bytes, size, time)
                                             : jitmap_jitdump_read(reader, bytes, size, time);
}

int jitmap_read_end(struct jitmap_reader *reader)
{
    if (reader->format == JITMAP_PERF_MAP)
        return jitmap_perf_map_end(reader);
    jitmap_jitdump_end(reader);
    return 0;
}

uint64_t jitmap_reader_rejected(const struct jitmap_reader *reader)
{
    return reader->rejected;
}

int jitmap_reader_add(struct jitmap_reader *reader, const struct jitmap_entry *model,
                      size_t name_length)
{
    int result = jitmap_add(reader->map, reader->format, model, name_length);
    reader->rejected += result == -ERANGE;
    return result == -ERANGE ? 0 : result;
}
