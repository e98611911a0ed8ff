// Noticing call-frame information that leaves out its function's frame.
//
// glibc's assembly for riscv64 has such entries, one of them for lazy binding. With a link register
// they still give the right caller at first, so a walk would not notice its wrong stack pointer.
#include "unwinder.h"

static bool is_as_at_entry(const struct unwind_arch *arch, const struct unwind_rule *rule)
{
    return rule && !rule->is_signal_frame &&
           !memcmp(&rule->cfa, &arch->entry_rule->cfa, sizeof rule->cfa) &&
           !memcmp(&rule->return_address, &arch->entry_rule->return_address, sizeof rule->cfa);
}

static bool writes_sp(const struct unwind_arch *arch, const struct unwind_instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++) {
        struct unwind_operand destination = instruction->effects[i].destination;
        if (destination.kind == UNWIND_OPERAND_VALUE && destination.base == arch->sp)
            return true;
    }
    return false;
}

bool unwind_is_cfi_blank(struct unwinder *unwinder, const struct unwind_code *code,
                         uint64_t address, const struct unwind_rule *rule)
{
    const struct unwind_arch *arch = unwinder->arch;
    uint64_t start, end;
    if (!unwind_arch_has_link(arch) || !code->tables || !is_as_at_entry(arch, rule) ||
        !unwind_tables_find_function(code->tables, address - code->bias, &start, &end) ||
        address - code->bias == start)
        return false;

    // The row after the first instruction must show a frame if that instruction makes one.
    uint8_t bytes[UNWIND_MAX_INSTRUCTION_SIZE];
    struct unwind_instruction first;
    size_t size = unwind_copy_code(unwinder, start + code->bias, bytes, sizeof bytes);
    return arch->decode(bytes, size, start + code->bias, &first) && writes_sp(arch, &first) &&
           is_as_at_entry(arch, unwind_tables_find_rule(code->tables, start + first.size));
}
