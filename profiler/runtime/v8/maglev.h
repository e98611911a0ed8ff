// Inlined calls and lines of Maglev's code in Node 24, which has no table of source positions.
//
// What it does have, for each call and each check, is how to rebuild the interpreter's frames
// should the code be deoptimized there. So those points are known exactly, and what lies between in
// part.
#pragma once

#include "runtime/v8/code.h"

#define V8_MAGLEV_VERSION 1306

// An interpreted frame to be rebuilt.
struct v8_translated_frame {
    int32_t literal; // the index of its SharedFunctionInfo
    int32_t bytecode_offset;
};

// Decodes the translation at `start`, outermost frame first. Returns how many it has; 0 if it makes
// no sense or has more than `capacity`.
size_t v8_maglev_translate(struct cursor translations, uint32_t start,
                           struct v8_translated_frame *frames, size_t capacity);

// Sets the code's positions and inlinings. `data` is its deoptimization data.
bool v8_maglev_read_places(struct v8_heap *heap, uint64_t data, struct v8_code *code);
