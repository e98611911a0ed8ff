// The part of opcache's shared memory that holds the JIT's code.
#pragma once

#include "runtime/remote.h"

// It starts with stubs, which all compiled code shares. A zeroed one holds nothing.
struct php_jit_buffer {
    uint64_t start, stubs_end, end;
};

// Sets `buffer` if the executable mapping [start, end) is the JIT's.
bool php_jit_buffer_find(struct php_jit_buffer *buffer, struct remote *memory, uint64_t start,
                         uint64_t end);

// The stub that leaves a trace saves all registers on the stack while it calls opcache. Gives their
// size if that call returns to `address`, and otherwise 0.
uint32_t php_jit_saved_size(struct remote *memory, uint64_t address);

static inline bool php_jit_buffer_holds(const struct php_jit_buffer *buffer, uint64_t address)
{
    return address >= buffer->start && address < buffer->end;
}
