#include "coroutine.h"

#include <dwarf.h>

// The return address that minicoro plants. It is compared without the bits that pointer
// authentication can use.
#define DUMMY_RETURN_ADDRESS UINT64_C(0xdeaddeaddeaddead)
#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

enum {
    LONGEST_STUB = 8 // instructions
};

// Aligning the stack pointer makes no frame, since it loses the old one.
static bool makes_frame(const struct unwind_arch *arch,
                        const struct unwind_instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct unwind_effect *effect = &instruction->effects[i];
        if (effect->destination.kind != UNWIND_OPERAND_VALUE ||
            (effect->destination.base == arch->sp && effect->operation != DW_OP_and))
            return true;
    }
    return false;
}

// Finds the instruction that ends the straight code at `pc`, and returns the address after it.
// Returns 0 if that code is long or makes a frame.
static uint64_t follow_stub(struct unwinder *unwinder, uint64_t pc, struct unwind_instruction *last)
{
    const struct unwind_arch *arch = unwinder->arch;
    for (int i = 0; arch->decode && i < LONGEST_STUB; i++) {
        uint8_t code[UNWIND_MAX_INSTRUCTION_SIZE];
        size_t size = unwind_copy_code(unwinder, pc, code, sizeof code);
        if (!arch->decode(code, size, pc, last))
            break;
        pc += last->size;
        if (last->flow != UNWIND_FLOW_NEXT && last->flow != UNWIND_FLOW_PADDING)
            return pc;
        if (makes_frame(arch, last))
            break;
    }
    return 0;
}

static bool is_direct_call(struct unwinder *unwinder, const struct unwind_instruction *instruction)
{
    struct unwind_operand target = instruction->target;
    return instruction->flow == UNWIND_FLOW_CALL && target.kind == UNWIND_OPERAND_VALUE &&
           target.base == UNWIND_NO_REGISTER && unwind_code_at(unwinder, target.offset).tables;
}

// Whether the code after a call only traps or calls on, as it does if that call must not return.
static bool is_dead_end(struct unwinder *unwinder, uint64_t pc)
{
    struct unwind_instruction last;
    return follow_stub(unwinder, pc, &last) &&
           (last.flow == UNWIND_FLOW_STOP || is_direct_call(unwinder, &last));
}

bool unwind_is_planted(struct unwinder *unwinder, uint64_t pc)
{
    uint64_t callee, start, end;
    struct unwind_code code = unwind_code_at(unwinder, pc);
    enum unwind_call call;
    // The tables rule out nearly every address, which spares reading its code.
    if (!code.tables || unwind_tables_is_amid_frame(code.tables, pc - code.bias) ||
        (call = unwind_call_before(unwinder, pc, &callee)) == UNWIND_CALL_DIRECT)
        return false;
    // On riscv64, glibc calls a context's function. Its frame is left out as it is elsewhere.
    uint8_t after[16];
    size_t size = unwind_copy_code(unwinder, pc, after, sizeof after);
    if (unwinder->arch->ends_context && unwinder->arch->ends_context(after, size))
        return true;
    if (call != UNWIND_CALL_NONE)
        return false;

    uint64_t address = pc - code.bias;
    bool has_cfi = unwind_tables_find_function(code.tables, address, &start, &end);
    if (has_cfi && start != address)
        return false;
    if (has_cfi && unwind_tables_never_returns(code.tables, address))
        return true;

    struct unwind_instruction last;
    uint64_t next = follow_stub(unwinder, pc, &last);
    // Outside any function, padding and data can read as a trap.
    if (!next || last.flow == UNWIND_FLOW_STOP)
        return next && has_cfi;
    // A call overwrites the link register, so what follows it does not matter.
    return is_direct_call(unwinder, &last) &&
           (unwind_arch_has_link(unwinder->arch) || is_dead_end(unwinder, next)) &&
           unwind_read_unaided(unwinder, pc, false).confidence == UNWIND_DECLINED;
}

bool unwind_is_trampoline(struct unwinder *unwinder, uint64_t pc)
{
    uint64_t callee, start, end;
    struct unwind_code code = unwind_code_at(unwinder, pc - 1);
    if (!code.tables || unwind_call_before(unwinder, pc, &callee) != UNWIND_CALL_INDIRECT)
        return false;
    if (!unwind_tables_find_function(code.tables, pc - 1 - code.bias, &start, &end)) {
        const struct unwind_extent *symbol =
            unwind_tables_find_symbol(code.tables, pc - 1 - code.bias);
        if (!symbol)
            return false;
        start = symbol->start;
    }
    struct unwind_instruction last;
    return follow_stub(unwinder, start + code.bias, &last) == pc && is_dead_end(unwinder, pc);
}

bool unwind_marks_bottom(struct unwinder *unwinder, const struct unwind_site *site, uint64_t word,
                         bool is_at_top)
{
    if (!(site->flags & UNWIND_SITE_CERTAIN) || site->rule->is_signal_frame)
        return false;
    if (word)
        return !((word ^ DUMMY_RETURN_ADDRESS) & ADDRESS_BITS);
    // In a function that can return, a null is more likely to have overwritten its caller.
    uint64_t address = unwind_site_address(site);
    struct unwind_code code = unwind_code_at(unwinder, address);
    return is_at_top ||
           (code.tables && unwind_tables_never_returns(code.tables, address - code.bias));
}
