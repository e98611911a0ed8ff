#include "runtime/php/jit_buffer.h"

// opcache exports nothing that leads to the buffer. But its last two words, which all processes of
// a pool share, are the end of the code so far and the end of the stubs.
bool php_jit_buffer_find(struct php_jit_buffer *buffer, struct remote *memory, uint64_t start,
                         uint64_t end)
{
    enum {
        MOST_STUB_BYTES = 1 << 16
    };
    uint64_t code_end = remote_u64(memory, end - 16), stubs_end = remote_u64(memory, end - 8);
    if (stubs_end <= start || stubs_end - start > MOST_STUB_BYTES || code_end < stubs_end ||
        code_end >= end)
        return false;
    *buffer = (struct php_jit_buffer){start, stubs_end, end};
    return true;
}

uint32_t php_jit_saved_size(struct remote *memory, uint64_t address)
{
    enum {
        ADD_TO_SP = 0xc48148, // add $SIZE, %rsp
        LARGEST = 1024,
    };
    uint32_t size = remote_u32(memory, address + 3);
    return remote_number(memory, address, 3) == ADD_TO_SP && size <= LARGEST ? size : 0;
}
