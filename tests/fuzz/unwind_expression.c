// Walks by a runtime's `.eh_frame` whose CFA is an arbitrary DWARF expression.
#include <dwarf.h>
#include <string.h>

#include "unwind/unwind.h"

enum {
    CODE = 0x400000,
    CODE_SIZE = 64,
    STACK = 0x7000000,
    ROOM = 125
};

struct eh_frame {
    uint8_t common[24];
    uint32_t length, back_to_common;
    int32_t start, size;
    uint8_t augmentation_size, instruction, expression_size, expression[ROOM];
    uint32_t end;
};

static bool find_code(void *eh_frame, uint64_t address, struct unwind_code *code)
{
    *code = (struct unwind_code){
        .eh_frame = eh_frame, .eh_frame_size = sizeof(struct eh_frame), .eh_frame_address = CODE};
    return address - CODE < CODE_SIZE;
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    (void)context, (void)address, (void)bytes, (void)size;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > ROOM)
        return 0;
    struct eh_frame eh_frame = {
        .common = {20, 0, 0,    0,  0, 0,    0,    0, 1, 'z',  'R',
                   0,  1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1},
        .length = offsetof(struct eh_frame, end) - offsetof(struct eh_frame, back_to_common),
        .back_to_common = offsetof(struct eh_frame, back_to_common),
        .start = -(int32_t)offsetof(struct eh_frame, start),
        .size = CODE_SIZE,
        .instruction = DW_CFA_def_cfa_expression,
        .expression_size = size,
    };
    memcpy(eh_frame.expression, data, size);

    uint64_t stack[32];
    struct unwind_sample sample = {.pc = CODE, .stack = stack, .stack_size = sizeof stack};
    for (size_t i = 0; i < 32; i++) {
        stack[i] = i % 2 ? STACK + 8 * i : CODE + i + 1;
        sample.registers[i] = STACK + 8 * (i ^ 7);
    }
    struct unwinder *unwinder = unwinder_create(
        EM_X86_64, &(struct unwind_target){find_code, read_code, .context = &eh_frame});
    struct unwind_frame frames[8];
    unwind_walk(unwinder, UNWIND_MODE_CFI, &sample, frames, 8);
    unwinder_destroy(unwinder);
    return 0;
}
