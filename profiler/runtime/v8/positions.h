// V8's tables from offsets in bytecode or machine code to places in a script.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "runtime/v8/layout.h"

struct v8_position {
    int32_t offset;   // in the code; this holds from there to the next one's
    int32_t position; // in the script, or -1
    int32_t inlining; // the index of the inlined call that it lies in, or -1
};

typedef VECTOR(struct v8_position) v8_positions;

// From V8's SourcePosition.
struct v8_position v8_position_unpack(uint64_t packed);

// Appends the entries of a source position table.
void v8_positions_decode(const struct v8_layout *layout, struct cursor table,
                         v8_positions *positions);

// Turns offsets in `bytecodes` into offsets in their baseline code, for which `lengths` has the
// size of the prologue and then that of each bytecode's code. Fails if the two do not fit.
bool v8_positions_move_to_baseline(const struct v8_layout *layout, struct cursor bytecodes,
                                   struct cursor lengths, v8_positions *positions);

// Null if the offset comes before all of them.
const struct v8_position *v8_positions_find(const struct v8_position *positions, size_t count,
                                            int64_t offset);
