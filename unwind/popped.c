#include "arch.h"

#include <dwarf.h>

// Code pushes for a short while: around a call, or around a loop of one test.
#define MOST_BRANCHES 3

// Fails if it moves the stack pointer by other than a constant.
static bool move_stack_pointer(const struct unwind_arch *arch,
                               const struct unwind_instruction *instruction, int64_t *offset)
{
    for (size_t i = 0; i < instruction->effect_count; i++) {
        struct unwind_effect effect = instruction->effects[i];
        if (effect.destination.kind != UNWIND_OPERAND_VALUE || effect.destination.base != arch->sp)
            continue;
        if (effect.source.kind != UNWIND_OPERAND_VALUE || effect.operation == DW_OP_and ||
            effect.source.base != (effect.operation ? UNWIND_NO_REGISTER : arch->sp))
            return false;
        *offset += effect.operation == DW_OP_minus ? -effect.source.offset : effect.source.offset;
    }
    return !(instruction->clobbered >> arch->sp & 1);
}

uint32_t unwind_count_popped(int machine, const void *code, size_t size)
{
    const struct unwind_arch *arch = unwind_arch_find(machine);
    struct unwind_instruction instruction;
    int64_t offset = 0, most = 0;
    for (uint64_t at = 0, branches = 0;
         arch && arch->decode && at < size && branches < MOST_BRANCHES &&
         arch->decode((const uint8_t *)code + at, size - at, at, &instruction);) {
        if (instruction.flow > UNWIND_FLOW_JUMP || !move_stack_pointer(arch, &instruction, &offset))
            break;
        most = offset > most ? offset : most;
        at += instruction.size;
        branches += instruction.flow >= UNWIND_FLOW_BRANCH && instruction.flow < UNWIND_FLOW_JUMP;
        if (instruction.flow != UNWIND_FLOW_JUMP)
            continue;
        if (instruction.target.kind != UNWIND_OPERAND_VALUE ||
            instruction.target.base != UNWIND_NO_REGISTER ||
            (uint64_t)instruction.target.offset < at)
            break;
        at = instruction.target.offset;
    }
    return most <= UINT16_MAX ? most : 0;
}
