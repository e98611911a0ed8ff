#include "runtime/v8/heap.h"

#include <sys/param.h>

enum {
    FIRST_SCRIPT_MADE_TYPE = 1024, // maps from here on are made and freed as a script runs
    UNCACHED_EXTERNAL = 0x10,      // in a string's type
    LONGEST_TEXT = 1024,
    LARGEST_ARRAY = 1 << 20,
    MOST_STRING_STEPS = 4096,
};

void v8_heap_forget(struct v8_heap *heap)
{
    map_for_each (entry, &heap->scripts)
        vector_deinit(&((struct v8_script *)entry->pointer)->line_starts);
    map_deinit(&heap->scripts);
    map_deinit(&heap->types);
    map_deinit(&heap->known);
    arena_deinit(&heap->arena);
    heap->arena = (struct arena){0};
    heap->script_size = 0;
}

void *v8_heap_keep(struct v8_heap *heap, const void *bytes, size_t size)
{
    return (void *)arena_copy(&heap->arena, bytes, size);
}

static uint64_t read_field(struct v8_heap *heap, uint64_t object, int64_t offset, size_t size)
{
    if (v8_is_object(object))
        return remote_number(heap->memory, object - 1 + offset, size);
    heap->memory->failed = true;
    return 0;
}

uint64_t v8_field(struct v8_heap *heap, uint64_t object, int64_t offset)
{
    return read_field(heap, object, offset, V8_WORD);
}

uint32_t v8_field_u32(struct v8_heap *heap, uint64_t object, int64_t offset)
{
    return read_field(heap, object, offset, sizeof(uint32_t));
}

static int read_type(struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_field(heap, object, 0);
    // While the collector moves an object, the old copy has the new address in place of its map.
    if (map && map % V8_WORD == 0)
        map = remote_u64(heap->memory, map);
    int type = (int)map_get(&heap->types, map) - 1;
    if (type >= 0)
        return type;
    // From a map, two steps lead to the one object that is its own map.
    uint64_t root = v8_field(heap, v8_field(heap, map, 0), 0);
    if (v8_field(heap, root, 0) != root)
        return -1;
    type = (int)read_field(heap, map, heap->layout.map_type, sizeof(uint16_t));
    if (heap->memory->failed)
        return -1;
    if (type < FIRST_SCRIPT_MADE_TYPE)
        map_put(&heap->types, map, type + 1);
    return type;
}

int v8_type(struct v8_heap *heap, uint64_t object)
{
    bool had_failed = heap->memory->failed;
    heap->memory->failed = false;
    int type = read_type(heap, object);
    heap->memory->failed = had_failed;
    return type;
}

bool v8_is_string(struct v8_heap *heap, uint64_t object)
{
    int type = v8_type(heap, object);
    return type >= 0 && type < heap->layout.first_nonstring;
}

bool v8_read_bytes(struct v8_heap *heap, uint64_t array, int32_t data, struct buffer *bytes)
{
    uint64_t length = v8_field(heap, array, V8_ARRAY_LENGTH);
    uint32_t size = v8_integer(length);
    bytes->size = 0;
    if (heap->memory->failed || !v8_is_integer(length) || size > LARGEST_ARRAY ||
        !remote_read(heap->memory, array - 1 + data, buffer_reserve(bytes, size + 1), size))
        return false;
    bytes->size = size;
    return true;
}

static bool read_flat(struct v8_heap *heap, uint64_t data, bool is_one_byte, uint32_t first,
                      uint32_t count, uint16_t *units)
{
    size_t width = is_one_byte ? 1 : 2;
    if (!remote_read(heap->memory, data + first * width, units, count * width))
        return false;
    for (size_t i = is_one_byte ? count : 0; i--;)
        units[i] = ((const uint8_t *)units)[i];
    return true;
}

// The pointer to the characters follows the one to the resource, or else the resource's vtable.
static uint64_t find_external_data(struct v8_heap *heap, uint64_t string, int type)
{
    int32_t resource = heap->layout.string_resource;
    return type & UNCACHED_EXTERNAL
               ? remote_u64(heap->memory, v8_field(heap, string, resource) + V8_WORD)
               : v8_field(heap, string, resource + V8_WORD);
}

// Reads as many as lie in one flat string, and returns that number; or 0.
static uint32_t read_run(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count,
                         uint16_t *units, int *steps)
{
    const struct v8_layout *layout = &heap->layout;
    while (++*steps < MOST_STRING_STEPS && v8_is_string(heap, string)) {
        int type = v8_type(heap, string), form = type & layout->representation_mask;
        uint32_t length = v8_field_u32(heap, string, layout->string_length);
        if (first >= length)
            return 0;
        count = MIN(count, length - first);
        if (form == layout->cons_tag) {
            uint64_t left = v8_field(heap, string, layout->string_first);
            uint32_t split = v8_field_u32(heap, left, layout->string_length);
            string = first < split ? left : v8_field(heap, string, layout->string_second);
            first -= first < split ? 0 : split;
        } else if (form == layout->sliced_tag) {
            first += v8_integer(v8_field(heap, string, layout->string_offset));
            string = v8_field(heap, string, layout->string_parent);
        } else if (form == layout->thin_tag) {
            string = v8_field(heap, string, layout->string_actual);
        } else if (form == layout->external_tag || form == layout->sequential_tag) {
            uint64_t data = form == layout->external_tag ? find_external_data(heap, string, type)
                                                         : string - 1 + layout->string_data;
            return read_flat(heap, data, type & layout->one_byte_tag, first, count, units) ? count
                                                                                           : 0;
        }
    }
    return 0;
}

bool v8_read_units(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count,
                   uint16_t *units)
{
    int steps = 0;
    for (uint32_t done = 0, part; done < count; done += part)
        if (!(part = read_run(heap, string, first + done, count - done, units + done, &steps)))
            return false;
    return !heap->memory->failed;
}

static void append_utf8(struct buffer *text, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_append_byte(text, leads[more] | point >> 6 * more);
    while (more--)
        buffer_append_byte(text, 0x80 | (point >> 6 * more & 0x3f));
}

bool v8_read_text(struct v8_heap *heap, uint64_t string, struct buffer *text)
{
    uint16_t units[LONGEST_TEXT];
    uint32_t count = v8_field_u32(heap, string, heap->layout.string_length);
    count = MIN(count, LONGEST_TEXT);
    if (!v8_is_string(heap, string) || !v8_read_units(heap, string, 0, count, units))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t point = units[i];
        if (point >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
            point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
        append_utf8(text, !point || point >> 11 == 0x1b ? 0xfffd : point);
    }
    return true;
}
