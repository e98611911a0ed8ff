#include "runtime/cpython/objects.h"

#include <sys/param.h>

enum {
    LONGEST_STRING = 1024, // in characters; the rest is left out
    LONGEST_BYTES = 4 << 20,

    TYPE_IS_TYPE_BIT = 31, // in a type's flags

    // A dictionary's keys in 3.10, which no header has. An index comes first, and then the entries.
    KEYS_SIZE = 8,
    KEYS_ENTRY_COUNT = 32,
    KEYS_INDEX = 40,
    MOST_CLASSES = 32,
    MOST_MEMBERS = 1024,

    WRAPPED_FUNCTION = 16, // in a classmethod, and a property's getter
};

bool cpython_has_type(struct cpython_heap *heap, uint64_t object, enum cpython_type type)
{
    static const char *const names[] = {"code", "str", "bytes", "function"};
    uint64_t found = remote_u64(heap->memory, object + heap->layout.object_type);
    char name[16];
    if (!heap->types[type] && found &&
        remote_text(heap->memory, remote_u64(heap->memory, found + heap->layout.type_name), name,
                    sizeof name) &&
        !strcmp(name, names[type]))
        heap->types[type] = found;
    return found && found == heap->types[type];
}

static void append_character(struct buffer *out, uint32_t character)
{
    // A byte of a file's name that was not UTF-8.
    if (character >= 0xdc80 && character <= 0xdcff) {
        buffer_append_byte(out, character);
        return;
    }
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_append_byte(out, leads[more] | character >> 6 * more);
    while (more--)
        buffer_append_byte(out, 0x80 | (character >> 6 * more & 0x3f));
}

bool cpython_read_string(struct cpython_heap *heap, uint64_t object, struct buffer *out)
{
    const struct cpython_layout *layout = &heap->layout;
    uint32_t state = remote_u32(heap->memory, object + layout->string_state);
    size_t width = (state & layout->state_kind) >> __builtin_ctz(layout->state_kind);
    uint64_t length = remote_u64(heap->memory, object + layout->string_length);
    uint64_t data = object + (state & layout->state_ascii ? layout->string_ascii_data
                                                          : layout->string_compact_data);
    if (!(state & layout->state_compact)) // an instance of a subclass, which points at its data
        data = remote_u64(heap->memory, object + layout->string_compact_data);
    else if (!cpython_has_type(heap, object, CPYTHON_STRING))
        return false;
    if (width != 1 && width != 2 && width != 4)
        return false;
    uint8_t characters[4 * LONGEST_STRING];
    length = MIN(length, LONGEST_STRING);
    remote_read(heap->memory, data, characters, length * width);
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, characters + i * width, width);
        append_character(out, character);
    }
    return !heap->memory->failed;
}

bool cpython_read_bytes(struct cpython_heap *heap, uint64_t object, struct buffer *out)
{
    uint64_t size = remote_u64(heap->memory, object + heap->layout.object_size);
    if (!cpython_has_type(heap, object, CPYTHON_BYTES) || size > LONGEST_BYTES ||
        !remote_read(heap->memory, object + heap->layout.bytes_data, buffer_reserve(out, size),
                     size))
        return false;
    out->size += size;
    return true;
}

// Names are interned, so a key is known by its address.
static uint64_t find_member(struct cpython_heap *heap, uint64_t type, uint64_t name)
{
    struct remote *memory = heap->memory;
    uint64_t keys = remote_u64(memory, remote_u64(memory, type + heap->layout.type_dictionary) +
                                           heap->layout.dictionary_keys);
    uint64_t size = remote_u64(memory, keys + KEYS_SIZE),
             count = remote_u64(memory, keys + KEYS_ENTRY_COUNT);
    uint64_t entries = keys + KEYS_INDEX + size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : 4);
    struct {
        uint64_t hash, key, value;
    } entry;
    for (size_t i = 0; i < MIN(count, MOST_MEMBERS) &&
                       remote_read(memory, entries + i * sizeof entry, &entry, sizeof entry);
         i++)
        if (entry.key == name)
            return entry.value;
    return 0;
}

uint64_t cpython_find_method_name(struct cpython_heap *heap, uint64_t self, uint64_t name,
                                  uint64_t code)
{
    const struct cpython_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    uint64_t type = remote_u64(memory, self + layout->object_type);
    if (remote_u64(memory, type + layout->type_flags) >> TYPE_IS_TYPE_BIT & 1)
        type = self;
    uint64_t classes = remote_u64(memory, type + layout->type_mro);
    uint64_t count = remote_u64(memory, classes + layout->object_size);
    for (size_t i = 0; i < MIN(count, MOST_CLASSES) && !memory->failed; i++) {
        uint64_t member = find_member(
            heap, remote_u64(memory, classes + layout->tuple_items + i * sizeof type), name);
        if (member && !cpython_has_type(heap, member, CPYTHON_FUNCTION))
            member = remote_u64(memory, member + WRAPPED_FUNCTION);
        if (member && cpython_has_type(heap, member, CPYTHON_FUNCTION) &&
            remote_u64(memory, member + layout->function_code) == code)
            return remote_u64(memory, member + layout->function_name);
    }
    return 0;
}
