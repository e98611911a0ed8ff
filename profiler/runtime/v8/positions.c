#include "runtime/v8/positions.h"

enum {
    IS_EXTERNAL = 1, // it is a line of V8's own source
    POSITION_BITS = 30,
    INLINING_BITS = 16,

    // The first bytecodes are prefixes, which scale the next one's operands by 2 and 4 in turn.
    PREFIX_COUNT = 4,
};

struct v8_position v8_position_unpack(uint64_t packed)
{
    int32_t position = (int32_t)(packed >> 1 & ((1 << POSITION_BITS) - 1)),
            inlining = (int32_t)(packed >> (1 + POSITION_BITS) & ((1 << INLINING_BITS) - 1));
    return (struct v8_position){0, packed & IS_EXTERNAL ? -1 : position - 1, inlining - 1};
}

// Each entry is two differences from the one before. Offsets start at -1, the function's entry.
void v8_positions_decode(const struct v8_layout *layout, struct cursor table,
                         v8_positions *positions)
{
    for (uint64_t offset = -1, packed = 0; table.left;) {
        offset += cursor_varint(&table) >> layout->position_flag_bits;
        packed += cursor_signed_varint(&table);
        if (table.failed)
            return;
        struct v8_position position = v8_position_unpack(packed);
        position.offset = (int32_t)offset;
        vector_push(positions, position);
    }
}

static bool skip_bytecode(const struct v8_layout *layout, struct cursor *bytecodes)
{
    size_t bytecode = cursor_number(bytecodes, 1), scale = 0;
    if (bytecode < PREFIX_COUNT) {
        scale = 1 + bytecode % 2;
        bytecode = cursor_number(bytecodes, 1);
    }
    size_t size = layout->bytecode_sizes[scale][bytecode];
    return size && cursor_bytes(bytecodes, size - 1) && !bytecodes->failed;
}

bool v8_positions_move_to_baseline(const struct v8_layout *layout, struct cursor bytecodes,
                                   struct cursor lengths, v8_positions *positions)
{
    size_t size = bytecodes.left;
    uint64_t code_offset = cursor_varint(&lengths);
    vector_for_each (position, positions) {
        while ((int64_t)(size - bytecodes.left) < position->offset) {
            if (!skip_bytecode(layout, &bytecodes))
                return false;
            code_offset += cursor_varint(&lengths);
        }
        position->offset = position->offset < 0 ? 0 : (int32_t)code_offset;
    }
    return !lengths.failed;
}

const struct v8_position *v8_positions_find(const struct v8_position *positions, size_t count,
                                            int64_t offset)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (positions[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &positions[low - 1] : NULL;
}
