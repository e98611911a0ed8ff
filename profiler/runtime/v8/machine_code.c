#include "runtime/v8/machine_code.h"

#include "base/hash.h"
#include "runtime/v8/maglev.h"

enum {
    LARGEST_CODE = 64 << 20,
    REGEXP_DATA = 3 * V8_WORD, // in a JSRegExp
    REGEXP_CODE_SLOTS = 8,     // its code is among this many words of that data
};

// As V8 stores it.
struct inlining_record {
    uint64_t call;
    int32_t literal; // -1 for the function itself
    int32_t padding;
};

// The Code object of the instructions at `start`, or 0.
static uint64_t find_code_object(struct v8_heap *heap, uint64_t start)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t stream = start - layout->stream_header + 1;
    if (v8_type(heap, stream) != layout->type_stream)
        return 0;
    if (!layout->stream_code)
        return stream;
    uint64_t code = v8_field(heap, stream, layout->stream_code);
    return v8_type(heap, code) == layout->type_code &&
                   v8_field(heap, code, layout->code_stream) == stream
               ? code
               : 0;
}

uint64_t v8_find_code_start(struct v8_heap *heap, uint64_t address, uint64_t reach)
{
    const uint64_t address_limit = UINT64_C(1) << 48;
    for (uint64_t start = address - address % V8_CODE_ALIGNMENT;
         address - start < reach && !heap->memory->failed; start -= V8_CODE_ALIGNMENT) {
        uint64_t map = remote_u64(heap->memory, start - heap->layout.stream_header);
        if (v8_is_object(map) && map < address_limit && find_code_object(heap, start))
            return start;
    }
    return 0;
}

static struct v8_function *find_optimized_function(struct v8_heap *heap, uint64_t data)
{
    uint64_t shared = v8_field(heap, data, heap->layout.data_shared);
    if (v8_type(heap, shared) != heap->layout.type_shared) // then it is a wrapper
        shared = v8_field(heap, shared, V8_WORD);
    return v8_function_find(heap, shared);
}

static bool read_inlinings(struct v8_heap *heap, uint64_t data, struct v8_code *code)
{
    CLEANUP(buffer_deinit) struct buffer records = {0}, inlinings = {0};
    if (!v8_read_bytes(heap, v8_field(heap, data, heap->layout.data_inlinings), V8_ARRAY_DATA,
                       &records))
        return false;
    struct cursor cursor = cursor_over(records.bytes, records.size);
    for (const struct inlining_record *record; (record = cursor_bytes(&cursor, sizeof *record));) {
        struct v8_inlining inlining = {code->function, v8_position_unpack(record->call)};
        if (record->literal >= 0)
            inlining.function =
                v8_function_find(heap, v8_read_literal(heap, data, record->literal));
        buffer_append(&inlinings, &inlining, sizeof inlining);
        code->inlining_count++;
    }
    code->inlinings = v8_heap_keep(heap, inlinings.bytes, inlinings.size);
    return !heap->memory->timed_out;
}

static bool read_places(struct v8_heap *heap, uint64_t object, struct v8_code *code)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t data = v8_field(heap, object, layout->code_data),
             table = v8_field(heap, object, layout->code_positions);
    if (code->tier == V8_BASELINE) {
        uint64_t bytecode = code->bytecode = v8_find_bytecode(heap, object, 0);
        return v8_read_positions(heap, v8_field(heap, bytecode, layout->bytecode_positions),
                                 bytecode, table, code);
    }
    if (code->tier == V8_MAGLEV && layout->version == V8_MAGLEV_VERSION)
        return v8_maglev_read_places(heap, data, code);
    return !code->function ||
           (v8_read_positions(heap, table, 0, 0, code) && read_inlinings(heap, data, code));
}

struct v8_code *v8_read_machine_code(struct v8_heap *heap, uint64_t start)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t object = find_code_object(heap, start);
    int kind = (int)(v8_field_u32(heap, object, layout->code_flags) & layout->kind_mask);
    uint64_t data = v8_field(heap, object, layout->code_data),
             table = v8_field(heap, object, layout->code_positions);
    struct v8_code code = {.start = start, .size = v8_field_u32(heap, object, layout->code_size)};
    // Maglev's kind and TurboFan's follow that of baseline code.
    int tier = V8_BASELINE + kind - layout->kind_baseline;
    if (tier >= V8_BASELINE && tier < V8_TIER_COUNT)
        code.tier = tier;
    else
        code.kind = kind == layout->kind_regexp ? V8_CODE_REGEXP : V8_CODE_OTHER;
    if (code.tier > V8_BASELINE && !(code.function = find_optimized_function(heap, data)))
        return NULL;
    if (heap->memory->failed || code.size > LARGEST_CODE)
        return NULL;

    uint64_t identity[] = {start, code.size, kind, object, data, table, (uintptr_t)code.function},
             key = hash_bytes(identity, sizeof identity);
    struct v8_code *known = map_get_pointer(&heap->known, key);
    if (known)
        return known;
    return read_places(heap, object, &code) ? v8_code_keep(heap, key, &code) : NULL;
}

// ---- Regular expressions ----

static bool lists_code(struct v8_heap *heap, uint64_t data, uint64_t code)
{
    for (int64_t slot = 1; slot <= REGEXP_CODE_SLOTS; slot++) {
        uint64_t listed = v8_field(heap, data, slot * V8_WORD);
        if (listed == code || (v8_type(heap, listed) == heap->layout.type_code_wrapper &&
                               v8_field(heap, listed, V8_WORD) == code))
            return true;
    }
    return false;
}

// The argument is a JSRegExp, or in later versions that object's data.
struct v8_code *v8_read_regexp(struct v8_heap *heap, uint64_t regexp, uint64_t start)
{
    const struct v8_layout *layout = &heap->layout;
    int type = v8_type(heap, regexp);
    bool is_data = type == layout->type_regexp_data;
    uint64_t code = find_code_object(heap, start);
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_append_text(&name, "RegExp:");
    if ((!is_data && type != layout->type_regexp) || !code ||
        !lists_code(heap, is_data ? regexp : v8_field(heap, regexp, REGEXP_DATA), code) ||
        !v8_read_text(
            heap,
            v8_field(heap, regexp, is_data ? layout->regexp_data_source : layout->regexp_source),
            &name))
        return NULL;
    uint64_t key = hash_bytes(name.bytes, name.size);
    return map_get_pointer(&heap->known, key)
               ?: v8_code_keep(
                      heap, key,
                      &(struct v8_code){V8_CODE_REGEXP,
                                        .name = v8_keep_name(heap, buffer_text(&name), "")});
}
