// CPython's strings, bytes and types.
#pragma once

#include "base/buffer.h"
#include "runtime/cpython/layout.h"
#include "runtime/remote.h"

enum cpython_type {
    CPYTHON_CODE,
    CPYTHON_STRING,
    CPYTHON_BYTES,
    CPYTHON_FUNCTION,
    CPYTHON_TYPE_COUNT,
};

// One process's objects.
struct cpython_heap {
    struct cpython_layout layout;
    struct remote *memory;

    // Found by name, since a program that embeds CPython may have copies of the library's.
    uint64_t types[CPYTHON_TYPE_COUNT];
};

bool cpython_has_type(struct cpython_heap *heap, uint64_t object, enum cpython_type type);

// These append to `out`, a string as UTF-8, and fail for an object of another type.
bool cpython_read_string(struct cpython_heap *heap, uint64_t object, struct buffer *out);
bool cpython_read_bytes(struct cpython_heap *heap, uint64_t object, struct buffer *out);

// For 3.10: the qualified name of the method with this name and code, if `self` is an instance of a
// class that has it, or is such a class. Otherwise 0.
uint64_t cpython_find_method_name(struct cpython_heap *heap, uint64_t self, uint64_t name,
                                  uint64_t code);
