// Walks through arbitrary machine code, on a stack of return addresses into it.
#include <string.h>

#include "unwind/arch.h"

enum {
    CODE = 0x400000,
    STACK = 0x7000000
};

struct input {
    const uint8_t *code;
    size_t size;
    uint8_t choices;
};

static bool find_code(void *context, uint64_t address, struct unwind_code *code)
{
    const struct input *input = context;
    code->is_generated = input->choices & 1;
    if (input->choices & 2) {
        code->function_start = CODE;
        code->function_end = CODE + input->size;
    }
    return address - CODE < input->size;
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct input *input = context;
    uint64_t offset = address - CODE;
    if (offset >= input->size)
        return 0;
    if (size > input->size - offset)
        size = input->size - offset;
    memcpy(bytes, input->code + offset, size);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct input input = {data + 1, size - 1, data[0]};
    uint64_t stack[64];
    for (size_t i = 0; i < 64; i++)
        stack[i] = i % 3 == 2 ? STACK + 8 * (i + 3) : CODE + i;

    const struct unwind_arch *arch = input.choices & 16  ? &unwind_riscv64
                                     : input.choices & 4 ? &unwind_aarch64
                                                         : &unwind_x86_64;
    struct unwinder *unwinder = unwinder_create(
        arch->machine, &(struct unwind_target){find_code, read_code, .context = &input});
    const uint64_t chain[] = {CODE + 8, CODE + 12, CODE + 4};
    struct unwind_sample sample = {
        .stack = stack, .stack_size = sizeof stack, .chain = chain, .chain_length = 3};
    sample.registers[arch->sp] = STACK;
    sample.registers[arch->fp] = STACK + 16 - arch->record_offset;
    if (unwind_arch_has_link(arch))
        sample.registers[arch->link] = CODE + 12;
    for (sample.pc = CODE + 8; sample.pc >= CODE; sample.pc--, sample.code_epoch++) {
        struct unwind_frame frames[16];
        struct unwind_result result =
            unwind_walk(unwinder, input.choices & 8 ? UNWIND_MODE_CHAIN : UNWIND_MODE_AUTO, &sample,
                        frames, 16);
        for (size_t i = 1; i < result.depth; i++)
            if (unwind_frame_address(&frames[i]) - CODE >= input.size)
                __builtin_trap();
    }
    unwinder_destroy(unwinder);
    return 0;
}
