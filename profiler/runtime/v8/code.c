#include "runtime/v8/code.h"

#include "base/hash.h"

enum {
    WEAK_BIT = 2
};

struct v8_code *v8_code_keep(struct v8_heap *heap, uint64_t key, const struct v8_code *code)
{
    if (heap->memory->failed)
        return NULL;
    struct v8_code *kept = v8_heap_keep(heap, code, sizeof *code);
    map_put_pointer(&heap->known, key, kept);
    return kept;
}

static struct cursor over(const struct buffer *bytes)
{
    return cursor_over(bytes->bytes, bytes->size);
}

// Until V8 has made a table, an integer or `undefined` stands in its place.
static bool has_table(struct v8_heap *heap, uint64_t table)
{
    int type = v8_type(heap, table);
    return type == heap->layout.type_bytes || type == heap->layout.type_trusted_bytes;
}

bool v8_read_positions(struct v8_heap *heap, uint64_t table, uint64_t bytecode, uint64_t lengths,
                       struct v8_code *code)
{
    const struct v8_layout *layout = &heap->layout;
    CLEANUP(buffer_deinit) struct buffer bytes = {0}, steps = {0};
    if (!has_table(heap, table))
        return !heap->memory->timed_out;
    if (!v8_read_bytes(heap, table, V8_ARRAY_DATA, &bytes))
        return false;
    v8_positions positions = {0};
    v8_positions_decode(layout, over(&bytes), &positions);
    if (lengths && !(v8_read_bytes(heap, bytecode, layout->bytecode_data, &bytes) &&
                     v8_read_bytes(heap, lengths, V8_ARRAY_DATA, &steps) &&
                     v8_positions_move_to_baseline(layout, over(&bytes), over(&steps), &positions)))
        positions.count = 0;
    code->positions =
        v8_heap_keep(heap, positions.items, positions.count * sizeof *positions.items);
    code->position_count = positions.count;
    vector_deinit(&positions);
    return !heap->memory->failed;
}

static struct v8_code *read_bytecode(struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
    struct v8_code code = {.function = bytecode ? v8_function_find(heap, shared) : NULL};
    if (!code.function)
        return NULL;
    uint64_t identity[] = {(uintptr_t)code.function, bytecode},
             key = hash_bytes(identity, sizeof identity);
    struct v8_code *known = map_get_pointer(&heap->known, key);
    if (known || v8_type(heap, bytecode) != heap->layout.type_bytecode)
        return known;
    uint64_t table = v8_field(heap, bytecode, heap->layout.bytecode_positions);
    return v8_read_positions(heap, table, 0, 0, &code) ? v8_code_keep(heap, key, &code) : NULL;
}

struct v8_code *v8_read_function(struct v8_heap *heap, uint64_t shared)
{
    return read_bytecode(heap, shared, v8_find_bytecode(heap, shared, 0));
}

struct v8_code *v8_read_bytecode(struct v8_heap *heap, uint64_t closure, uint64_t bytecode)
{
    uint64_t shared = v8_field(heap, closure, heap->layout.function_shared);
    return v8_find_bytecode(heap, shared, bytecode) == bytecode
               ? read_bytecode(heap, shared, bytecode)
               : NULL;
}

uint64_t v8_read_literal(struct v8_heap *heap, uint64_t data, int32_t index)
{
    uint64_t literals = v8_field(heap, data, heap->layout.data_literals);
    return v8_field(heap, literals, V8_ARRAY_DATA + (int64_t)index * V8_WORD) & ~(uint64_t)WEAK_BIT;
}

bool v8_code_add_frames(struct v8_heap *heap, const struct v8_code *code, int64_t offset,
                        struct script_frame frame, struct script_stack *stack)
{
    static const char *const tiers[] = {"interpreted", "baseline", "Maglev", "TurboFan"};
    const struct v8_position *found =
        v8_positions_find(code->positions, code->position_count, offset);
    // The prologue comes before the first entry.
    struct v8_position at =
        found ? *found
              : (struct v8_position){0, code->position_count ? (int32_t)code->function->start : -1,
                                     -1};
    frame.tier = tiers[code->tier];
    // A call is listed before those that are inlined in it.
    for (int64_t limit = code->inlining_count; at.inlining >= 0;) {
        if (at.inlining >= limit)
            return false;
        const struct v8_inlining *inlining = &code->inlinings[limit = at.inlining];
        if (!inlining->function ||
            !script_stack_add(
                stack, v8_function_at_tier(heap, inlining->function, code->tier),
                (struct script_frame){.line = v8_function_line(inlining->function, at.position),
                                      .is_inlined = true}))
            return false;
        at = inlining->call;
    }
    frame.line = v8_function_line(code->function, at.position);
    return script_stack_add(stack, v8_function_at_tier(heap, code->function, code->tier), frame);
}
