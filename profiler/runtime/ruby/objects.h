// Ruby's objects in a target's memory: strings, arrays, the names of IDs and of classes.
#pragma once

#include "runtime/remote.h"
#include "runtime/ruby/layout.h"

enum {
    RUBY_CLASS = 2,
    RUBY_MODULE = 3,
    RUBY_STRING = 5,
    RUBY_ARRAY = 7,
};

// Zero it, and set the first three fields.
struct ruby_heap {
    struct remote *memory;
    struct ruby_layout layout;
    struct ruby_range symbol_search; // what is left to search for the table of symbols

    uint64_t symbols;              // once found
    uint64_t path_id, attached_id; // of a class's hidden variables in 3.1, once seen
};

// One of the types above, or a layout's kind of internal object. 0 for an immediate value.
uint32_t ruby_kind(struct ruby_heap *heap, uint64_t value);

// 0 unless it is an array with that item.
uint64_t ruby_array_item(struct ruby_heap *heap, uint64_t array, uint64_t index);

// Appends its text, cut if it is very long. Fails unless it is a string.
bool ruby_read_string(struct ruby_heap *heap, uint64_t string, struct buffer *text);

// The string that an ID stands for, or 0.
uint64_t ruby_id_string(struct ruby_heap *heap, uint64_t id);

// Appends what stands before the name of a method of `owner`: "Class#", "Class." for a singleton
// method, or nothing if the class has no name.
void ruby_read_owner(struct ruby_heap *heap, uint64_t owner, struct buffer *text);
