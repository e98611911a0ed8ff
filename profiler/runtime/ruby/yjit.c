#include "runtime/ruby/yjit.h"

enum {
    // However many methods run in it: the return address, r13, r12 and rbx.
    FRAME_SIZE = 32,

    MOST_POPS = 8,
    SCRATCH_REGISTERS = 0x0fc7, // rax, rcx, rdx, rsi, rdi and r8 to r11, by their encodings
};

bool ruby_yjit_is_plain_exit(struct remote *memory, uint64_t exit)
{
    // pop rbx; pop r12; pop r13; ret
    return exit && remote_number(memory, exit, 6) == 0xc35d415c415b;
}

static bool follows_call(struct remote *memory, struct ruby_range text, uint64_t next)
{
    // call rel32; or else movabs rax, imm64; call rax
    if (remote_number(memory, next - 5, 1) == 0xe8 &&
        next + (int32_t)remote_u32(memory, next - 4) - text.start < text.size)
        return true;
    return remote_number(memory, next - 12, 2) == 0xb848 &&
           remote_number(memory, next - 2, 2) == 0xd0ff &&
           remote_u64(memory, next - 10) - text.start < text.size;
}

// What is pushed for a call is popped as soon as the result has been put aside.
static unsigned count_pops(struct remote *memory, uint64_t next)
{
    if ((remote_number(memory, next, 3) & 0xf8fffe) == 0xc08948) // mov REGISTER, rax
        next += 3;
    unsigned count = 0;
    for (; count < MOST_POPS; count++) {
        bool is_high = remote_number(memory, next, 1) == 0x41; // the prefix for r8 and up
        uint64_t low = remote_number(memory, next + is_high, 1) - 0x58;
        if (low >= 8 || !(SCRATCH_REGISTERS >> (8 * is_high + low) & 1))
            break;
        next += 1 + is_high;
    }
    return count;
}

uint32_t ruby_yjit_frame_size(struct remote *memory, struct ruby_range text, uint64_t address)
{
    if (!follows_call(memory, text, address + 1))
        return 0;
    uint32_t size = FRAME_SIZE + count_pops(memory, address + 1) * sizeof address;
    return memory->failed || size % 16 ? 0 : size; // the ABI aligns the stack at a call
}
