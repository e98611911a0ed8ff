// Decodes x86-64 for the code reader. This is the library's only use of Zydis.
#include "x86_decode.h"

#ifndef HAVE_ZYDIS

bool unwind_x86_decode(const uint8_t *code, size_t size, uint64_t address,
                       struct unwind_instruction *instruction)
{
    (void)code, (void)size, (void)address, (void)instruction;
    return false;
}

#else

#include <Zydis/Zydis.h>
#include <dwarf.h>

#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE // Zydis 4 and later

static bool decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *decoded,
                   ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code, size, decoded)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, decoded, operands,
                                                   decoded->operand_count));
}

static int count_visible_operands(const ZydisDecodedInstruction *decoded)
{
    return decoded->operand_count_visible;
}

#else

static bool decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *decoded,
                   ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_ADDRESS_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeBuffer(&decoder, code, size, decoded)))
        return false;
    memcpy(operands, decoded->operands, sizeof decoded->operands);
    return true;
}

static int count_visible_operands(const ZydisDecodedInstruction *decoded)
{
    int count = 0;
    for (int i = 0; i < decoded->operand_count; i++)
        count += decoded->operands[i].visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    return count;
}

#endif

// UNWIND_NO_REGISTER for all but the 64-bit general registers.
static uint8_t number_of(ZydisRegister name)
{
    static const uint8_t numbers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                      R8,  R9,  R10, R11, R12, R13, R14, R15};
    size_t index = (size_t)name - ZYDIS_REGISTER_RAX;
    return index < sizeof numbers ? numbers[index] : UNWIND_NO_REGISTER;
}

static struct unwind_operand place_of(const ZydisDecodedOperand *operand)
{
    uint8_t base = number_of(operand->mem.base);
    if (base == UNWIND_NO_REGISTER || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        return unwind_unknown_operand;
    return unwind_operand_memory(base, operand->mem.disp.value);
}

// Unknown unless it is a constant or a whole word.
static struct unwind_operand convert(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return unwind_operand_value(UNWIND_NO_REGISTER, operand->imm.value.s);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
        return place_of(operand);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        number_of(operand->reg.value) != UNWIND_NO_REGISTER)
        return unwind_operand_value(number_of(operand->reg.value), 0);
    return unwind_unknown_operand;
}

static void assign(struct unwind_instruction *instruction, struct unwind_operand destination,
                   struct unwind_operand source)
{
    unwind_add_effect(instruction, destination, 0, source);
}

static void clobber_outputs(struct unwind_instruction *instruction,
                            const ZydisDecodedInstruction *decoded,
                            const ZydisDecodedOperand *operands)
{
    for (const ZydisDecodedOperand *each = operands; each < operands + decoded->operand_count;
         each++) {
        if (!(each->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (each->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            uint8_t number = number_of(
                ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, each->reg.value));
            if (number != UNWIND_NO_REGISTER)
                instruction->clobbered |= 1U << number;
        } else if (each->type == ZYDIS_OPERAND_TYPE_MEMORY && instruction->effect_count == 0 &&
                   // Stack probes and fences write back what they read, even to a return address.
                   !(each->actions & ZYDIS_OPERAND_ACTION_MASK_READ)) {
            assign(instruction, place_of(each), unwind_unknown_operand);
        }
    }
}

static bool decode_stack_use(struct unwind_instruction *instruction,
                             const ZydisDecodedInstruction *decoded,
                             const ZydisDecodedOperand *operands)
{
    const struct unwind_operand sp = unwind_operand_value(RSP, 0),
                                fp = unwind_operand_value(RBP, 0);
    int size = decoded->operand_width / 8;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        assign(instruction, unwind_operand_memory(RSP, -size),
               decoded->mnemonic == ZYDIS_MNEMONIC_PUSH ? convert(&operands[0])
                                                        : unwind_unknown_operand);
        assign(instruction, sp, unwind_operand_value(RSP, -size));
        return true;
    case ZYDIS_MNEMONIC_POP:
        if (size != 8)
            return false;
        assign(instruction, sp, unwind_operand_value(RSP, 8));
        assign(instruction, convert(&operands[0]), unwind_operand_memory(RSP, -8));
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        assign(instruction, sp, unwind_operand_value(RSP, 8));
        return true;
    case ZYDIS_MNEMONIC_ENTER:
        if (operands[1].imm.value.u != 0)
            return false;
        assign(instruction, unwind_operand_memory(RSP, -8), fp);
        assign(instruction, fp, unwind_operand_value(RSP, -8));
        assign(instruction, sp, unwind_operand_value(RBP, -(uint16_t)operands[0].imm.value.u));
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        assign(instruction, sp, unwind_operand_value(RBP, 8));
        assign(instruction, fp, unwind_operand_memory(RBP, 0));
        return true;
    default:
        return false;
    }
}

static bool decode_arithmetic(struct unwind_instruction *instruction,
                              const ZydisDecodedInstruction *decoded,
                              const ZydisDecodedOperand *operands, uint64_t next)
{
    if (count_visible_operands(decoded) != 2)
        return false;
    struct unwind_operand first = convert(&operands[0]), second = convert(&operands[1]);
    if (decoded->mnemonic == ZYDIS_MNEMONIC_MOV && operands[0].size == 32 &&
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        first = unwind_operand_value(
            number_of(ZYDIS_REGISTER_RAX + operands[0].reg.value - ZYDIS_REGISTER_EAX), 0);
        second.offset = (uint32_t)second.offset;
    }
    if (first.kind == UNWIND_OPERAND_UNKNOWN)
        return false;

    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        assign(instruction, first, second);
        return true;
    case ZYDIS_MNEMONIC_LEA:
        second = place_of(&operands[1]);
        if (operands[1].mem.base == ZYDIS_REGISTER_RIP)
            second = unwind_operand_value(UNWIND_NO_REGISTER,
                                          (int64_t)(next + operands[1].mem.disp.value));
        else if (second.kind == UNWIND_OPERAND_MEMORY)
            second.kind = UNWIND_OPERAND_VALUE;
        assign(instruction, first, second);
        return true;
    case ZYDIS_MNEMONIC_ADD:
        unwind_add_effect(instruction, first, DW_OP_plus, second);
        return true;
    case ZYDIS_MNEMONIC_SUB:
        unwind_add_effect(instruction, first, DW_OP_minus, second);
        return true;
    case ZYDIS_MNEMONIC_AND:
        unwind_add_effect(instruction, first, DW_OP_and, second);
        return true;
    case ZYDIS_MNEMONIC_XCHG:
        assign(instruction, unwind_operand_value(UNWIND_SCRATCH, 0), second);
        assign(instruction, second, first);
        assign(instruction, first, unwind_operand_value(UNWIND_SCRATCH, 0));
        return true;
    case ZYDIS_MNEMONIC_CMP:
        if (operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER)
            return false;
        instruction->flow = UNWIND_FLOW_COMPARE;
        instruction->compared[0] = first.base;
        instruction->compared[1] = second.base;
        return true;
    default:
        return false;
    }
}

static void decode_jump(struct unwind_instruction *instruction, const ZydisDecodedOperand *operand)
{
    instruction->flow = UNWIND_FLOW_JUMP;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return;
    if (operand->mem.base == ZYDIS_REGISTER_RIP) {
        instruction->flow = UNWIND_FLOW_TAIL_CALL;
    } else if (operand->mem.base == ZYDIS_REGISTER_NONE) {
        instruction->flow = UNWIND_FLOW_SWITCH;
    } else if (operand->mem.base == ZYDIS_REGISTER_R10 &&
               operand->mem.index == ZYDIS_REGISTER_RBX && operand->mem.scale == 8) {
        // HotSpot's interpreter. It puts its locals in the caller's frame, so it keeps the caller's
        // own stack pointer in the word below its frame record.
        instruction->flow = UNWIND_FLOW_DISPATCH;
        instruction->target = unwind_operand_memory(RBP, 8);
        assign(instruction, unwind_operand_value(RSP, 0), unwind_operand_memory(RBP, -8));
        assign(instruction, unwind_operand_value(RBP, 0), unwind_operand_memory(RBP, 0));
        instruction->clobbered = UINT16_MAX & ~(1 << RSP | 1 << RBP);
    }
}

static bool decode_flow(struct unwind_instruction *instruction,
                        const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                        uint64_t next)
{
    if (count_visible_operands(decoded) > 0 && decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
        instruction->target = operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                                  ? unwind_operand_value(UNWIND_NO_REGISTER,
                                                         (int64_t)(next + operands[0].imm.value.s))
                                  : convert(&operands[0]);

    switch (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? ZYDIS_MNEMONIC_INT3
                                                               : decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        instruction->flow = UNWIND_FLOW_CALL;
        if (operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[0].imm.value.s == 0) {
            instruction->flow = UNWIND_FLOW_NEXT; // only to learn its own address
            assign(instruction, unwind_operand_memory(RSP, -8), instruction->target);
            assign(instruction, unwind_operand_value(RSP, 0), unwind_operand_value(RSP, -8));
        }
        return true;
    case ZYDIS_MNEMONIC_RET:
        instruction->flow = UNWIND_FLOW_RETURN;
        instruction->target = unwind_operand_memory(RSP, 0);
        assign(instruction, unwind_operand_value(RSP, 0),
               unwind_operand_value(RSP, 8 + (uint16_t)decoded->raw.imm[0].value.u));
        return true;
    case ZYDIS_MNEMONIC_JMP:
        decode_jump(instruction, &operands[0]);
        return true;
    case ZYDIS_MNEMONIC_JZ:
        instruction->flow = UNWIND_FLOW_BRANCH_IF_EQUAL;
        return true;
    case ZYDIS_MNEMONIC_JNZ:
        instruction->flow = UNWIND_FLOW_BRANCH_IF_UNEQUAL;
        return true;
    case ZYDIS_MNEMONIC_SYSCALL:
        instruction->flow = UNWIND_FLOW_SYSTEM_CALL;
        instruction->target = unwind_operand_value(RAX, 0);
        instruction->clobbered = 1 << RAX | 1 << RCX | 1 << R11;
        return true;
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
        instruction->flow = UNWIND_FLOW_PADDING;
        return true;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        instruction->flow = UNWIND_FLOW_STOP;
        return true;
    default:
        if (instruction->target.kind != UNWIND_OPERAND_UNKNOWN)
            instruction->flow = UNWIND_FLOW_BRANCH;
        return false;
    }
}

// LuaJIT's handler for a failed guard pushes r13 down to r8. It cannot be followed, as it takes its
// stack pointer back from the heap.
static bool starts_trace_exit(const uint8_t *code, size_t size)
{
    return size >= 12 && memcmp(code, "\x41\x55\x41\x54\x41\x53\x41\x52\x41\x51\x41\x50", 12) == 0;
}

// `push GOT+8(%rip); jmp *GOT+16(%rip)` heads a procedure linkage table. The dynamic loader takes
// that word and the one before it off the stack, and jumps to the function.
static bool starts_lazy_binding(const uint8_t *code, size_t size)
{
    return size >= 9 && memcmp(code, "\xff\x35", 2) == 0 &&
           (memcmp(code + 6, "\xff\x25", 2) == 0 || memcmp(code + 6, "\xf2\xff\x25", 3) == 0);
}

bool unwind_x86_decode(const uint8_t *code, size_t size, uint64_t address,
                       struct unwind_instruction *instruction)
{
    // Memory that was never written decodes, but is not code.
    if (size >= 2 && code[0] == 0 && code[1] == 0)
        return false;

    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode(code, size, &decoded, operands))
        return false;

    *instruction = (struct unwind_instruction){.size = decoded.length};
    uint64_t next = address + decoded.length;
    if (starts_lazy_binding(code, size)) {
        instruction->flow = UNWIND_FLOW_TAIL_CALL;
        assign(instruction, unwind_operand_value(RSP, 0), unwind_operand_value(RSP, 8));
    } else if (starts_trace_exit(code, size)) {
        instruction->flow = UNWIND_FLOW_TRACE_EXIT;
    } else if (!decode_flow(instruction, &decoded, operands, next) &&
               !decode_stack_use(instruction, &decoded, operands) &&
               !decode_arithmetic(instruction, &decoded, operands, next)) {
        clobber_outputs(instruction, &decoded, operands);
    }
    return true;
}

#endif
