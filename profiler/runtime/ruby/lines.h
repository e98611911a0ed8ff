// From a position in an iseq's bytecode to its line.
#pragma once

#include "runtime/ruby/objects.h"

// Copies of the iseq's own tables. A zeroed one knows no line.
struct ruby_lines {
    struct buffer index, entries;
};

// Sets the memory's `failed` if they cannot be read. Leaves out those of a huge iseq.
void ruby_lines_read(struct ruby_lines *lines, struct ruby_heap *heap, uint64_t body);
void ruby_lines_deinit(struct ruby_lines *lines);

// `position` counts in words. 0 if it has no line.
uint32_t ruby_lines_find(const struct ruby_lines *lines, const struct ruby_layout *layout,
                         uint64_t position);
