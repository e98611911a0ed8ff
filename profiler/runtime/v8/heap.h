// V8's objects in a target's memory, and what is kept about them.
//
// An object goes by its tagged pointer, as V8 itself stores it.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "runtime/remote.h"
#include "runtime/v8/layout.h"

// A zeroed one with a layout is empty.
struct v8_heap {
    struct v8_layout layout;
    struct remote *memory;

    // Functions and code are keyed by a hash of their identity, so an entry is never replaced, and
    // all last until v8_heap_forget.
    struct arena arena;
    struct map types;   // by map
    struct map scripts; // see function.c
    struct map known;   // functions and code
    size_t script_size; // in bytes
};

// A script, and as much of its division into lines as has been needed.
struct v8_script {
    const char *name;
    int32_t line_offset, column_offset;
    VECTOR(uint32_t) line_starts; // of the second line and on
    uint32_t scanned;
    bool ends_in_return; // that part does
};

void v8_heap_forget(struct v8_heap *heap);

// Copies into the arena.
void *v8_heap_keep(struct v8_heap *heap, const void *bytes, size_t size);

static inline bool v8_is_object(uint64_t word)
{
    return (word & 7) == 1;
}

static inline bool v8_is_integer(uint64_t word)
{
    return !(uint32_t)word;
}

static inline int32_t v8_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

// These give 0, and fail the memory, unless `object` is one.
uint64_t v8_field(struct v8_heap *heap, uint64_t object, int64_t offset);
uint32_t v8_field_u32(struct v8_heap *heap, uint64_t object, int64_t offset);

// The instance type, or -1. It leaves the memory's `failed` as it was.
int v8_type(struct v8_heap *heap, uint64_t object);

bool v8_is_string(struct v8_heap *heap, uint64_t object);

// Replaces `bytes` with an array's contents.
bool v8_read_bytes(struct v8_heap *heap, uint64_t array, int32_t data, struct buffer *bytes);

// UTF-16 code units of a string of any representation.
bool v8_read_units(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count,
                   uint16_t *units);

// Appends a string's start as UTF-8.
bool v8_read_text(struct v8_heap *heap, uint64_t string, struct buffer *text);
