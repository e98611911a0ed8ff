#include "hidden_cfi.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "own_process.h"
#include "unwind/reader.h"
#include "unwind/tables.h"
#include "unwind/x86.h"

struct judge {
    struct hidden_cfi_trial *trial;
    struct unwind_reader reader;
    struct unwind_code code;
    size_t countdown;
    uint64_t pc;

    // Found by going through the function in address order, without the reader.
    int64_t sp_below_fp;
    bool knows_distance;
};

static bool same(struct unwind_location a, struct unwind_location b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

// Where a rule puts the return address, on a made-up stack whose words all differ.
static bool return_slot(const struct judge *judge, const struct unwind_rule *rule, uint64_t *slot)
{
    enum {
        WORDS = 8192,
        START = 0x100000
    };
    static uint64_t words[WORDS];
    for (size_t i = words[0] ? WORDS : 0; i < WORDS; i++)
        words[i] = 2 * START + 4096 * i;
    struct unwind_stack stack = {(const uint8_t *)words, START, sizeof words};
    struct unwind_registers frame = {.pc = judge->pc, .known = UINT16_MAX};
    for (unsigned number = 0; number < 16; number++)
        frame.values[number] = START + 2048 * number + 1024;
    frame.values[RSP] = START;
    if (judge->knows_distance)
        frame.values[RBP] = START + judge->sp_below_fp;

    // Only the CFA is wanted, wherever it may point.
    struct unwind_registers caller;
    frame.values[UNWIND_CFA] = 0;
    unwind_rule_apply(rule, &unwind_x86_64, &stack, &frame, 0, &caller);
    *slot = frame.values[UNWIND_CFA] + rule->return_address.offset;
    return rule->return_address.kind == UNWIND_SAVED && rule->return_address.base == UNWIND_CFA;
}

// A mask of the general registers that a rule's CFA is computed from, and LOADS if it needs memory.
enum {
    LOADS = 1 << 16
};

static uint32_t inputs_of(const struct unwind_rule *rule)
{
    if (rule->cfa.kind != UNWIND_EXPRESSION)
        return 1U << rule->cfa.base | (rule->cfa.kind == UNWIND_SAVED ? LOADS : 0);
    uint32_t inputs = 0;
    for (size_t i = 0; i < rule->cfa.base; i++) {
        struct unwind_operation operation = rule->operations[rule->cfa.offset + i];
        if (operation.code == DW_OP_bregx && operation.base < RIP)
            inputs |= 1U << operation.base;
        else if (operation.code == DW_OP_deref)
            inputs |= LOADS;
    }
    return inputs;
}

// A register that is saved but not changed, or restored already, is in both places.
static bool frame_pointers_agree(const struct unwind_rule *truth, const struct unwind_rule *found)
{
    struct unwind_location expected = truth->registers[RBP], got = found->registers[RBP];
    return got.kind != UNWIND_SAVED || got.base != UNWIND_CFA || expected.kind != UNWIND_SAVED ||
           expected.base != UNWIND_CFA || same(expected, got);
}

static size_t *verdict_for(const struct judge *judge, const struct unwind_rule *truth,
                           const struct unwind_reading *reading, struct verdicts *verdicts)
{
    const struct unwind_rule *found = &reading->rule;
    if (reading->confidence == UNWIND_DECLINED)
        return &verdicts->declined;
    bool is_sp_against_fp = (inputs_of(truth) | inputs_of(found)) == (1 << RSP | 1 << RBP);
    if (inputs_of(truth) != inputs_of(found) && !(is_sp_against_fp && judge->knows_distance))
        return &verdicts->unjudged;
    uint64_t expected, got;
    bool agree = return_slot(judge, truth, &expected) && return_slot(judge, found, &got)
                     ? expected == got
                     : same(truth->return_address, found->return_address);
    return agree && frame_pointers_agree(truth, found) ? &verdicts->right : &verdicts->wrong;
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

// Follows the stack pointer from `mov %rsp, %rbp` for as long as it moves by constants. Code after
// a return or a jump has the distance that the last branch had.
static void track_distance(struct judge *judge, const struct unwind_instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++) {
        struct unwind_operand to = instruction->effects[i].destination,
                              from = instruction->effects[i].source;
        uint8_t operation = instruction->effects[i].operation;
        bool is_value = from.kind == UNWIND_OPERAND_VALUE;
        if (to.kind != UNWIND_OPERAND_VALUE)
            continue;
        if (to.base == RBP && is_value && from.base == RSP && !operation) {
            judge->sp_below_fp = from.offset;
            judge->knows_distance = true;
        } else if (to.base == RSP && is_value && from.base == RBP && !operation) {
            judge->sp_below_fp = -from.offset;
        } else if (to.base == RSP && is_value && operation != DW_OP_and &&
                   from.base == (operation ? UNWIND_NO_REGISTER : RSP)) {
            judge->sp_below_fp += operation == DW_OP_minus ? from.offset : -from.offset;
        } else if (to.base == RSP) {
            judge->knows_distance = false;
        }
    }
}

static void try_function(struct judge *judge, uint64_t start, uint64_t end)
{
    judge->reader.function_start = judge->trial->knows_extents ? start : 0;
    judge->reader.function_end = judge->trial->knows_extents ? end : 0;
    judge->knows_distance = false;
    int64_t at_last_branch = 0;
    bool falls_in = true;

    struct unwind_instruction instruction;
    for (uint64_t pc = start;
         pc < end && unwind_x86_decode((const uint8_t *)pc, end - pc, pc, &instruction);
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
        if (flow >= UNWIND_FLOW_BRANCH && flow <= UNWIND_FLOW_BRANCH_IF_UNEQUAL)
            at_last_branch = judge->sp_below_fp;
        else if (!falls_in)
            judge->sp_below_fp = at_last_branch;
    }
}

bool hidden_cfi_run(struct hidden_cfi_trial *trial)
{
    void *handle = dlopen(trial->library, RTLD_LAZY);
    struct link_map *map;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
        return false;

    struct own_process *process = own_process_create();
    struct judge judge = {.trial = trial, .countdown = 1};
    judge.reader = (struct unwind_reader){.arch = &unwind_x86_64, .target = &process->target};
    for (const struct own_area *area = process->areas; area->end; area++) {
        if (!area->code.tables || area->code.bias != map->l_addr)
            continue;
        judge.code = area->code;
        for (uint64_t pc = area->start, start, end; pc < area->end; pc++) {
            if (unwind_tables_find_function(judge.code.tables, pc - map->l_addr, &start, &end)) {
                try_function(&judge, start + map->l_addr, end + map->l_addr);
                pc = end + map->l_addr - 1;
            }
        }
    }
    own_process_destroy(process);
    return true;
}

double verdicts_percent(const struct verdicts *verdicts, size_t count)
{
    return 100.0 * (double)count /
           (double)(verdicts->right + verdicts->wrong + verdicts->declined + verdicts->unjudged);
}
