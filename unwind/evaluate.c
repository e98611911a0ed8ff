#include "evaluate.h"

#include "expression.h"

static enum unwind_status evaluate(const struct unwind_rule *rule, struct unwind_location location,
                                   const struct unwind_arch *arch, const struct unwind_stack *stack,
                                   const struct unwind_registers *frame, uint64_t *value)
{
    if (location.kind == UNWIND_EXPRESSION)
        return unwind_expression_evaluate(rule->operations + location.offset, location.base, arch,
                                          stack, frame, value);
    if (location.kind == UNWIND_LOST || !(frame->known >> location.base & 1))
        return UNWIND_UNKNOWN;
    *value = frame->values[location.base] + location.offset;
    return location.kind == UNWIND_SAVED ? unwind_stack_read(stack, *value, value) : UNWIND_OK;
}

// Compilers do not note an epilogue's pops, since the slots stay valid below the stack pointer. The
// copy does not have them, but by then the register holds the value again.
static bool was_popped(struct unwind_location location, const struct unwind_arch *arch,
                       const struct unwind_registers *frame)
{
    return location.kind == UNWIND_SAVED && location.base == UNWIND_CFA &&
           frame->values[UNWIND_CFA] + location.offset < frame->values[arch->sp];
}

enum unwind_status unwind_rule_apply(const struct unwind_rule *rule, const struct unwind_arch *arch,
                                     const struct unwind_stack *stack,
                                     struct unwind_registers *frame, uint64_t wanted,
                                     struct unwind_registers *caller)
{
    const uint64_t cfa_bit = UINT64_C(1) << UNWIND_CFA;
    frame->known &= ~cfa_bit;
    enum unwind_status status =
        evaluate(rule, rule->cfa, arch, stack, frame, &frame->values[UNWIND_CFA]);
    frame->known |= cfa_bit;
    if (status == UNWIND_OK)
        status = evaluate(rule, rule->return_address, arch, stack, frame, &caller->pc);
    if (status == UNWIND_OK)
        status = evaluate(rule, rule->registers[arch->sp], arch, stack, frame,
                          &caller->values[arch->sp]);
    if (status != UNWIND_OK)
        return status;

    caller->known = UINT64_C(1) << arch->sp;
    for (wanted &= ~caller->known; wanted; wanted &= wanted - 1) {
        unsigned number = __builtin_ctzll(wanted);
        struct unwind_location location = rule->registers[number];
        if (was_popped(location, arch, frame))
            location = (struct unwind_location){UNWIND_VALUE, number, 0};
        if (evaluate(rule, location, arch, stack, frame, &caller->values[number]) == UNWIND_OK)
            caller->known |= UINT64_C(1) << number;
    }
    return UNWIND_OK;
}

static bool needs_other_register(struct unwind_location location, const struct unwind_arch *arch)
{
    if (location.kind == UNWIND_LOST)
        return false;
    return location.kind == UNWIND_EXPRESSION ||
           (location.base != UNWIND_CFA && location.base != arch->sp && location.base != arch->fp);
}

bool unwind_rule_needs_all_registers(const struct unwind_rule *rule, const struct unwind_arch *arch)
{
    return needs_other_register(rule->cfa, arch) ||
           needs_other_register(rule->return_address, arch) ||
           needs_other_register(rule->registers[arch->sp], arch) ||
           needs_other_register(rule->registers[arch->fp], arch);
}

struct unwind_location unwind_rule_resolve(const struct unwind_rule *rule,
                                           struct unwind_location location)
{
    int32_t offset;
    if ((location.kind == UNWIND_VALUE || location.kind == UNWIND_SAVED) &&
        location.base == UNWIND_CFA && rule->cfa.kind == UNWIND_VALUE &&
        !__builtin_add_overflow(rule->cfa.offset, location.offset, &offset))
        return (struct unwind_location){location.kind, rule->cfa.base, offset};
    return location;
}

bool unwind_rule_has_frame_record(const struct unwind_rule *rule, const struct unwind_arch *arch)
{
    struct unwind_location saved = unwind_rule_resolve(rule, rule->registers[arch->fp]);
    if (saved.kind != UNWIND_SAVED)
        return false;
    if (saved.base == arch->fp || !arch->has_records_by_sp)
        return saved.base == arch->fp && saved.offset == arch->record_offset;
    struct unwind_location beside = unwind_rule_resolve(rule, rule->return_address);
    return !rule->is_signal_frame && saved.base == arch->sp && beside.kind == UNWIND_SAVED &&
           beside.base == arch->sp && (int64_t)beside.offset - saved.offset == sizeof(uint64_t);
}
