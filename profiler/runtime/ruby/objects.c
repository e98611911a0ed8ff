#include "runtime/ruby/objects.h"

#include <sys/param.h>

enum {
    TYPE_MASK = 0x1f,
    TYPE_INTERNAL = 0x1a,
    INTERNAL_KIND_MASK = 0xf01f,
    LONGEST_TEXT = 1024,
    MOST_VARIABLES = 256,

    // From symbol.c. The table starts with a count of IDs. It has an array of arrays, which hold a
    // string and a symbol for each.
    SYMBOLS_IDS = 16,
    IDS_PER_ARRAY = 512,
    ID_SCOPE_BITS = 4,
};

static uint64_t read_flags(struct ruby_heap *heap, uint64_t value)
{
    return value && value % sizeof value == 0 && value >= REMOTE_BLOCK_SIZE
               ? remote_u64(heap->memory, value)
               : 0;
}

uint32_t ruby_kind(struct ruby_heap *heap, uint64_t value)
{
    uint64_t flags = read_flags(heap, value);
    return flags & ((flags & TYPE_MASK) == TYPE_INTERNAL ? INTERNAL_KIND_MASK : TYPE_MASK);
}

static uint64_t bit_field(uint64_t flags, uint32_t mask)
{
    return (flags & mask) >> __builtin_ctz(mask);
}

uint64_t ruby_array_item(struct ruby_heap *heap, uint64_t array, uint64_t index)
{
    const struct ruby_layout *layout = &heap->layout;
    uint64_t flags = read_flags(heap, array);
    if ((flags & TYPE_MASK) != RUBY_ARRAY)
        return 0;
    bool is_embedded = flags & layout->array_embedded_flag;
    uint64_t length = is_embedded ? bit_field(flags, layout->array_length_mask)
                                  : remote_u64(heap->memory, array + layout->array_length);
    uint64_t items = is_embedded ? array + layout->array_embedded
                                 : remote_u64(heap->memory, array + layout->array_pointer);
    return index < length ? remote_u64(heap->memory, items + index * sizeof items) : 0;
}

bool ruby_read_string(struct ruby_heap *heap, uint64_t string, struct buffer *text)
{
    const struct ruby_layout *layout = &heap->layout;
    uint64_t flags = read_flags(heap, string);
    if ((flags & TYPE_MASK) != RUBY_STRING)
        return false;
    bool is_embedded = !(flags & layout->string_heap_flag);
    uint64_t length = is_embedded && layout->string_length_mask
                          ? bit_field(flags, layout->string_length_mask)
                          : remote_u64(heap->memory, string + layout->string_length);
    uint64_t start = is_embedded ? string + layout->string_embedded
                                 : remote_u64(heap->memory, string + layout->string_pointer);
    char bytes[LONGEST_TEXT];
    length = MIN(length, sizeof bytes);
    if (!remote_read(heap->memory, start, bytes, length))
        return false;
    buffer_append(text, bytes, strnlen(bytes, length));
    return true;
}

static bool string_equals(struct ruby_heap *heap, uint64_t string, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    return ruby_read_string(heap, string, &text) && !strcmp(buffer_text(&text), expected);
}

// ---- IDs ----

static uint64_t string_in_table(struct ruby_heap *heap, uint64_t table, uint64_t id)
{
    uint64_t serial = id > heap->layout.last_operator_id ? id >> ID_SCOPE_BITS : id;
    uint64_t ids = remote_u64(heap->memory, table + SYMBOLS_IDS);
    return ruby_array_item(heap, ruby_array_item(heap, ids, serial / IDS_PER_ARRAY),
                           serial % IDS_PER_ARRAY * 2);
}

// The ID of a one-character operator is that character.
static bool is_symbol_table(struct ruby_heap *heap, uint64_t table)
{
    uint64_t count = remote_u64(heap->memory, table);
    return count > heap->layout.last_operator_id && count <= UINT32_MAX &&
           string_equals(heap, string_in_table(heap, table, '+'), "+");
}

// Goes on where it last ran out of time.
static void find_symbol_table(struct ruby_heap *heap)
{
    struct ruby_range *left = &heap->symbol_search;
    while (!heap->symbols && left->size >= sizeof(uint64_t) && !heap->memory->failed) {
        if (is_symbol_table(heap, left->start))
            heap->symbols = left->start;
        else if (!heap->memory->timed_out)
            *left =
                (struct ruby_range){left->start + sizeof(uint64_t), left->size - sizeof(uint64_t)};
        heap->memory->failed = heap->memory->timed_out; // it follows pointers on trial
    }
}

uint64_t ruby_id_string(struct ruby_heap *heap, uint64_t id)
{
    find_symbol_table(heap);
    return heap->symbols ? string_in_table(heap, heap->symbols, id) : 0;
}

// ---- Classes ----

// `*id` keeps the ID of `name` once that is known.
static uint64_t find_variable(struct ruby_heap *heap, uint64_t class, const char *name,
                              uint64_t *id)
{
    const struct ruby_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    uint64_t extension = remote_u64(memory, class + layout->class_extension);
    uint64_t table = remote_u64(memory, extension + layout->extension_variables);
    uint64_t count = table ? remote_u64(memory, table + layout->table_bound) : 0;
    for (uint64_t i = 0; i < MIN(count, MOST_VARIABLES) && !memory->failed; i++) {
        struct {
            uint64_t hash, key, value;
        } entry;
        remote_read(memory, remote_u64(memory, table + layout->table_entries) + i * sizeof entry,
                    &entry, sizeof entry);
        if (entry.hash == UINT64_MAX) // it was deleted
            continue;
        if (!*id && string_equals(heap, ruby_id_string(heap, entry.key), name))
            *id = entry.key;
        if (entry.key == *id)
            return entry.value;
    }
    return 0;
}

void ruby_read_owner(struct ruby_heap *heap, uint64_t owner, struct buffer *text)
{
    const struct ruby_layout *layout = &heap->layout;
    bool is_singleton =
        ruby_kind(heap, owner) == RUBY_CLASS && read_flags(heap, owner) & layout->singleton_flag;
    if (is_singleton)
        owner = layout->class_attached
                    ? remote_u64(heap->memory, owner + layout->class_attached)
                    : find_variable(heap, owner, "__attached__", &heap->attached_id);
    uint32_t kind = ruby_kind(heap, owner);
    if (kind != RUBY_CLASS && kind != RUBY_MODULE)
        return;
    uint64_t path = layout->class_path
                        ? remote_u64(heap->memory, owner + layout->class_path)
                        : find_variable(heap, owner, "__classpath__", &heap->path_id);
    // Within an anonymous class, a path starts with that one's address, as in "#<Class:0x...>".
    CLEANUP(buffer_deinit) struct buffer name = {0};
    if (ruby_read_string(heap, path, &name) && name.size && *buffer_text(&name) != '#')
        buffer_append_format(text, "%s%c", buffer_text(&name), is_singleton ? '.' : '#');
}
