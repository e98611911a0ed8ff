#include "hidden_cfi.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <gelf.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "own_process.h"
#include "unwind/code_reader.h"
#include "unwind/evaluate.h"
#include "unwind/tables.h"

enum {
    STACK_START = 0x100000
};

struct judge {
    struct hidden_cfi_trial *trial;
    struct unwind_code_reader reader;
    struct unwind_code code;
    size_t countdown;
    uint64_t pc;

    // Found by going through the function in address order, without the reader.
    int64_t sp_below_fp;
    bool knows_distance;
    bool has_reloaded_link; // from the stack, since the last call or jump
    int64_t link_slot;      // above the stack pointer, if it was saved since then; or else -1
};

static bool same(struct unwind_location a, struct unwind_location b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

// A rule's CFA, on a made-up stack whose words all differ.
static uint64_t cfa_of(const struct judge *judge, const struct unwind_rule *rule)
{
    const struct unwind_arch *arch = judge->reader.arch;
    enum {
        WORDS = 8192
    };
    static uint64_t words[WORDS];
    for (size_t i = words[0] ? WORDS : 0; i < WORDS; i++)
        words[i] = 2 * STACK_START + 4096 * i;
    struct unwind_stack stack = {
        .bytes = (const uint8_t *)words, .start = STACK_START, .size = sizeof words};
    struct unwind_registers frame = {.pc = judge->pc, .known = UINT32_MAX};
    for (unsigned number = 0; number < arch->register_count; number++)
        frame.values[number] = STACK_START + 2048 * number + 1024;
    frame.values[arch->sp] = STACK_START;
    if (judge->knows_distance)
        frame.values[arch->fp] = STACK_START + judge->sp_below_fp;

    // Only the CFA is wanted, wherever it may point.
    struct unwind_registers caller;
    frame.values[UNWIND_CFA] = 0;
    unwind_rule_apply(rule, arch, &stack, &frame, 0, &caller);
    return frame.values[UNWIND_CFA];
}

static bool is_in_frame(struct unwind_location location)
{
    return location.kind == UNWIND_SAVED && location.base == UNWIND_CFA;
}

static bool returns_agree(const struct judge *judge, const struct unwind_rule *truth,
                          const struct unwind_rule *found)
{
    struct unwind_location expected = truth->return_address, got = found->return_address,
                           link = {UNWIND_VALUE, judge->reader.arch->link, 0};
    uint64_t expected_cfa = cfa_of(judge, truth), got_cfa = cfa_of(judge, found);
    if (found->is_sp_lower_bound ? got_cfa > expected_cfa : got_cfa != expected_cfa)
        return false;
    if (is_in_frame(expected) && is_in_frame(got))
        return expected_cfa + expected.offset == got_cfa + got.offset;
    // GCC notes a whole run of saves after the last of them.
    if (same(expected, link) && is_in_frame(got))
        return judge->link_slot >= 0 &&
               got_cfa + got.offset == STACK_START + (uint64_t)judge->link_slot;
    return same(expected, got) || (judge->has_reloaded_link && same(got, link));
}

// A mask of the general registers that a rule's CFA is computed from, and LOADS if it needs memory.
#define BIT(number) (UINT64_C(1) << (number))
#define LOADS BIT(63)

static uint64_t inputs_of(const struct unwind_arch *arch, const struct unwind_rule *rule)
{
    if (rule->cfa.kind != UNWIND_EXPRESSION)
        return BIT(rule->cfa.base) | (rule->cfa.kind == UNWIND_SAVED ? LOADS : 0);
    uint64_t inputs = 0;
    for (size_t i = 0; i < rule->cfa.base; i++) {
        struct unwind_operation operation = rule->operations[rule->cfa.offset + i];
        if (operation.code == DW_OP_bregx && operation.base < arch->register_count)
            inputs |= BIT(operation.base);
        else if (operation.code == DW_OP_deref)
            inputs |= LOADS;
    }
    return inputs;
}

// A register that is saved but not changed, or restored already, is in both places.
static bool frame_pointers_agree(const struct unwind_arch *arch, const struct unwind_rule *truth,
                                 const struct unwind_rule *found)
{
    struct unwind_location expected = truth->registers[arch->fp], got = found->registers[arch->fp];
    return !is_in_frame(got) || !is_in_frame(expected) ||
           (int64_t)got.offset - found->return_address.offset ==
               (int64_t)expected.offset - truth->return_address.offset ||
           same(expected, got);
}

static size_t *verdict_for(const struct judge *judge, const struct unwind_rule *truth,
                           const struct unwind_reading *reading, struct verdicts *verdicts)
{
    const struct unwind_arch *arch = judge->reader.arch;
    const struct unwind_rule *found = &reading->rule;
    if (reading->confidence == UNWIND_DECLINED)
        return &verdicts->declined;
    bool is_sp_against_fp =
        (inputs_of(arch, truth) | inputs_of(arch, found)) == (BIT(arch->sp) | BIT(arch->fp));
    if (inputs_of(arch, truth) != inputs_of(arch, found) &&
        !(is_sp_against_fp && judge->knows_distance))
        return &verdicts->unjudged;
    return returns_agree(judge, truth, found) && frame_pointers_agree(arch, truth, found)
               ? &verdicts->right
               : &verdicts->wrong;
}

static void try_address(struct judge *judge, uint64_t pc, bool is_return_address)
{
    struct hidden_cfi_trial *trial = judge->trial;
    const struct unwind_rule *truth =
        unwind_tables_find_rule(judge->code.tables, pc - is_return_address - judge->code.bias);
    if (!truth || truth->return_address.kind == UNWIND_LOST || truth->is_signal_frame)
        return;
    judge->pc = pc;
    struct unwind_reading reading = {0};
    unwind_read_code(&judge->reader, pc, is_return_address, &reading);
    struct verdicts *verdicts = is_return_address ? &trial->return_addresses : &trial->instructions;
    size_t *verdict = verdict_for(judge, truth, &reading, verdicts);
    ++*verdict;
    if (trial->shows_misses && verdict != &verdicts->right && verdict != &verdicts->wrong)
        printf("%s+%#lx%s: %s\n", trial->library, pc - judge->code.bias,
               is_return_address ? " (return address)" : "",
               verdict == &verdicts->declined ? "declined" : "unjudged");
    if (trial->shows_misses && verdict == &verdicts->wrong)
        printf("%s+%#lx%s: CFA is r%u%+d, read as r%u%+d with confidence %d\n", trial->library,
               pc - judge->code.bias, is_return_address ? " (return address)" : "", truth->cfa.base,
               truth->cfa.offset, reading.rule.cfa.base, reading.rule.cfa.offset,
               reading.confidence);
}

// Follows the stack pointer from where the frame pointer is set, for as long as it moves by
// constants. Code after a return or a jump has the distance that the last branch had.
static void track_distance(struct judge *judge, const struct unwind_instruction *instruction)
{
    const struct unwind_arch *arch = judge->reader.arch;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        struct unwind_operand to = instruction->effects[i].destination,
                              from = instruction->effects[i].source;
        uint8_t operation = instruction->effects[i].operation;
        bool is_value = from.kind == UNWIND_OPERAND_VALUE;
        if (to.kind == UNWIND_OPERAND_MEMORY && to.base == arch->sp && is_value &&
            from.base == arch->link && unwind_arch_has_link(arch))
            judge->link_slot = to.offset;
        if (to.kind != UNWIND_OPERAND_VALUE)
            continue;
        if (to.base == arch->sp)
            judge->link_slot = -1;
        if (to.base == arch->link)
            judge->has_reloaded_link = from.kind == UNWIND_OPERAND_MEMORY;
        if (to.base == arch->fp && is_value && from.base == arch->sp && !operation) {
            judge->sp_below_fp = from.offset;
            judge->knows_distance = true;
        } else if (to.base == arch->sp && is_value && from.base == arch->fp && !operation) {
            judge->sp_below_fp = -from.offset;
        } else if (to.base == arch->sp && is_value && operation != DW_OP_and &&
                   from.base == (operation ? UNWIND_NO_REGISTER : arch->sp)) {
            judge->sp_below_fp += operation == DW_OP_minus ? from.offset : -from.offset;
        } else if (to.base == arch->sp) {
            judge->knows_distance = false;
        }
    }
}

static void try_function(struct judge *judge, uint64_t start, uint64_t end)
{
    judge->reader.function_start = judge->trial->knows_extents ? start : 0;
    judge->reader.function_end = judge->trial->knows_extents ? end : 0;
    judge->knows_distance = false;
    judge->link_slot = -1;
    int64_t at_last_branch = 0;
    bool falls_in = true;

    struct unwind_instruction instruction;
    for (uint64_t pc = start;
         pc < end && judge->reader.arch->decode((const uint8_t *)pc, end - pc, pc, &instruction);
         pc += instruction.size) {
        enum unwind_flow flow = instruction.flow;
        if (!falls_in && flow == UNWIND_FLOW_PADDING) // never runs
            continue;
        bool is_due = --judge->countdown == 0;
        if (is_due) {
            judge->countdown = judge->trial->stride;
            try_address(judge, pc, false);
        }
        track_distance(judge, &instruction);
        if (is_due && flow == UNWIND_FLOW_CALL)
            try_address(judge, pc + instruction.size, true);

        falls_in = flow < UNWIND_FLOW_JUMP;
        judge->has_reloaded_link &= falls_in && flow != UNWIND_FLOW_CALL;
        if (!falls_in || flow == UNWIND_FLOW_CALL)
            judge->link_slot = -1;
        if (flow >= UNWIND_FLOW_BRANCH && flow <= UNWIND_FLOW_BRANCH_IF_UNEQUAL)
            at_last_branch = judge->sp_below_fp;
        else if (!falls_in)
            judge->sp_below_fp = at_last_branch;
    }
}

static const char *path_of(const char *library)
{
    if (strchr(library, '/'))
        return library;
    void *handle = dlopen(library, RTLD_LAZY);
    struct link_map *map;
    return handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

bool hidden_cfi_run(struct hidden_cfi_trial *trial)
{
    struct own_process *process = own_process_create();
    const struct own_area *area = own_process_add_file(process, path_of(trial->library));
    GElf_Ehdr header;
    bool is_found = area && gelf_getehdr(area->elf, &header) && unwind_arch_find(header.e_machine);
    if (is_found) {
        struct judge judge = {
            .trial = trial,
            .reader = {.arch = unwind_arch_find(header.e_machine), .target = &process->target},
            .code = area->code,
            .countdown = 1,
        };
        uint64_t bias = area->code.bias;
        for (uint64_t pc = area->start, start, end; pc < area->end; pc++) {
            if (unwind_tables_find_function(judge.code.tables, pc - bias, &start, &end)) {
                try_function(&judge, start + bias, end + bias);
                pc = end + bias - 1;
            }
        }
    }
    own_process_destroy(process);
    return is_found;
}

double verdicts_percent(const struct verdicts *verdicts, size_t count)
{
    return 100.0 * (double)count /
           (double)(verdicts->right + verdicts->wrong + verdicts->declined + verdicts->unjudged);
}
