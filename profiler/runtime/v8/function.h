// JavaScript functions: their names, and the lines of their scripts. All closures of a function
// have one SharedFunctionInfo, and so are one function here.
#pragma once

#include "runtime/script_stack.h"
#include "runtime/v8/heap.h"

enum v8_tier {
    V8_INTERPRETED,
    V8_BASELINE,
    V8_MAGLEV,
    V8_TURBOFAN,
    V8_TIER_COUNT,
};

struct v8_function {
    const char *title; // "hot app.js:1:13"
    uint64_t key;      // the same wherever the collector moves it
    const struct v8_script *script;
    uint32_t start, end;            // in the script
    uint32_t first_line, last_line; // the indexes of theirs
    struct script_function *by_tier[V8_TIER_COUNT];
};

// Null unless `shared` is a SharedFunctionInfo that has been compiled from a script.
struct v8_function *v8_function_find(struct v8_heap *heap, uint64_t shared);

// The BytecodeArray that a SharedFunctionInfo or baseline Code leads to, or 0. Passing the one
// that is `expected`, and not 0, spares a read.
uint64_t v8_find_bytecode(struct v8_heap *heap, uint64_t object, uint64_t expected);

// With the tier's mark in its name.
const struct script_function *v8_function_at_tier(struct v8_heap *heap,
                                                  struct v8_function *function, enum v8_tier tier);

// The line of an offset in the script; 0 if that lies outside the function.
uint32_t v8_function_line(const struct v8_function *function, int32_t position);

// One that lasts as long as the heap's arena.
struct script_function *v8_keep_name(struct v8_heap *heap, const char *name, const char *file);
