#include "paths.h"

#include <stdlib.h>

// The budget has room for the unrolled loops of numeric kernels.
enum {
    BUDGET = 100000,
    MAX_WAITING = 512
};

void unwind_paths_init(struct unwind_paths *paths, const struct unwind_arch *arch,
                       const struct unwind_target *target, uint64_t pc, struct unwind_path *first)
{
    *paths = (struct unwind_paths){.target = target, .budget = BUDGET, .terms.arch = arch};
    *first = (struct unwind_path){.pc = pc, .compared = {UNWIND_NO_REGISTER, UNWIND_NO_REGISTER}};
    unwind_state_init(&first->state);
}

void unwind_paths_deinit(struct unwind_paths *paths)
{
    unwind_terms_clear(&paths->terms);
    unwind_index_clear(&paths->seen);
    free(paths->waiting);
}

// Returns the copy, or null if there is no room for it.
static struct unwind_path *set_aside(struct unwind_paths *paths, const struct unwind_path *path)
{
    void *all = paths->waiting_count < MAX_WAITING
                    ? unwind_grow(paths->waiting, paths->waiting_count, &paths->waiting_capacity,
                                  sizeof *path)
                    : NULL;
    if (!all)
        return NULL;
    paths->waiting = all;
    paths->waiting[paths->waiting_count] = *path;
    return &paths->waiting[paths->waiting_count++];
}

bool unwind_paths_take(struct unwind_paths *paths, struct unwind_path *path)
{
    if (paths->waiting_count == 0 || paths->budget == 0)
        return false;
    struct unwind_path *last = &paths->waiting[--paths->waiting_count], *best = last;
    for (size_t i = paths->waiting_count; i-- > 0;)
        if (paths->waiting[i].cost < best->cost)
            best = &paths->waiting[i];
    *path = *best;
    if (best != last)
        *best = *last;
    return true;
}

static bool decode(struct unwind_paths *paths, uint64_t pc, struct unwind_instruction *instruction)
{
    uint64_t offset = pc - paths->window_start;
    if (offset >= paths->window_size || paths->window_size - offset < UNWIND_MAX_INSTRUCTION_SIZE) {
        paths->window_size = paths->target->read_code(paths->target->context, pc, paths->window,
                                                      sizeof paths->window);
        paths->window_start = pc;
        offset = 0;
    }
    return paths->terms.arch->decode(paths->window + offset, paths->window_size - offset, pc,
                                     instruction);
}

// A loop that moves the stack pointer leaves it in a place that depends on the number of turns.
static void lose_stack_pointer(struct unwind_paths *paths)
{
    for (size_t i = 0; i < paths->waiting_count; i++)
        if (!paths->waiting[i].has_compared_sp)
            unwind_state_clobber(&paths->terms, &paths->waiting[i].state,
                                 1U << paths->terms.arch->sp);
}

// The first path to reach an instruction is the cheapest, so later ones stop there.
static bool is_first_at(struct unwind_paths *paths, const struct unwind_path *path)
{
    struct unwind_value sp = path->state.registers[paths->terms.arch->sp];
    uint64_t mark = (uint64_t)sp.term << 32 | (uint32_t)sp.offset;
    uint64_t earlier = (uint64_t)unwind_index_find(&paths->seen, path->pc);
    if (!earlier)
        return unwind_index_add(&paths->seen, path->pc, (const void *)mark);
    // After a call, a difference more likely means that the call never returns.
    if (earlier != mark && earlier >> 32 == sp.term && path->cost == 0)
        lose_stack_pointer(paths);
    return false;
}

void unwind_paths_note_call(struct unwind_paths *paths, struct unwind_path *path)
{
    const struct unwind_arch *arch = paths->terms.arch;
    uint32_t all = (UINT64_C(1) << arch->register_count) - 1;
    unwind_state_clobber(&paths->terms, &path->state, all & ~arch->preserved & ~(1U << arch->sp));
    path->last_call_sp = path->state.registers[arch->sp];
    if (path->first_call_sp.term == UNWIND_TERM_UNKNOWN)
        path->first_call_sp = path->last_call_sp;
    path->is_unstacking = false;
    path->follows_call = true;
    path->run_length = 0;
    path->cost += UNWIND_COST_CALL;
}

static bool compares_sp(const struct unwind_arch *arch, const uint8_t compared[2])
{
    return compared[0] == arch->sp || compared[1] == arch->sp;
}

// A loop that probes a large frame page by page ends when the stack pointer equals another
// register.
static void note_equality(const struct unwind_arch *arch, struct unwind_path *path,
                          const uint8_t compared[2])
{
    if (!compares_sp(arch, compared))
        return;
    path->state.registers[arch->sp] = path->state.registers[compared[compared[0] == arch->sp]];
    path->has_compared_sp = true;
}

// Goes round a loop before leaving it, to see whether it moves the stack pointer.
static void branch(struct unwind_paths *paths, struct unwind_path *path, enum unwind_flow flow,
                   uint64_t target, const uint8_t compared[2])
{
    struct unwind_path *other = set_aside(paths, path);
    if (!other)
        return;
    bool is_loop = target < path->pc && path->cost == 0;
    struct unwind_path *taken = is_loop ? path : other, *passed = is_loop ? other : path;
    taken->pc = target;
    taken->has_jumped = true;
    if (flow != UNWIND_FLOW_BRANCH)
        note_equality(paths->terms.arch, flow == UNWIND_FLOW_BRANCH_IF_EQUAL ? taken : passed,
                      compared);
}

static void run(struct unwind_paths *paths, struct unwind_path *path,
                const struct unwind_instruction *instruction)
{
    struct unwind_value *sp = &path->state.registers[paths->terms.arch->sp], before = *sp;
    unwind_state_run(&paths->terms, &path->state, instruction);
    if (!unwind_value_equals(before, *sp)) {
        // `leave` is the one instruction that both restores the stack pointer and pops.
        path->is_unstacking =
            sp->term == before.term ? sp->offset > before.offset : instruction->effect_count > 1;
        if (sp->term == unwind_initial(paths->terms.arch->sp).term &&
            sp->offset > path->most_unstacked)
            path->most_unstacked = sp->offset;
        unwind_spans_add(&path->spans, path->pc, instruction->size);
    }
    path->pc += instruction->size;
    path->has_jumped = false;
    path->compared[0] = path->compared[1] = UNWIND_NO_REGISTER;
}

// The table of a `switch` is not code, so it cannot be read. But a case normally comes next, and
// the checks that catch running on from a call catch a mistake here too.
static enum unwind_step try_first_case(struct unwind_paths *paths, struct unwind_path *path)
{
    path->last_call_sp = path->state.registers[paths->terms.arch->sp];
    path->cost += UNWIND_COST_SWITCH;
    set_aside(paths, path);
    return UNWIND_STEP_ENDED;
}

enum unwind_step unwind_paths_step(struct unwind_paths *paths, struct unwind_path *path)
{
    struct unwind_instruction instruction;
    if (paths->budget == 0 || (path->pc == paths->function_end && !path->has_jumped) ||
        !decode(paths, path->pc, &instruction))
        return UNWIND_STEP_ENDED;
    paths->budget--;

    bool is_padded_call = path->follows_call && instruction.flow == UNWIND_FLOW_PADDING;
    path->follows_call = false;
    if (is_padded_call) {
        path->cost += UNWIND_COST_PADDED_CALL;
        set_aside(paths, path);
        return UNWIND_STEP_ENDED;
    }
    // A path that starts between a comparison and its branch needs a second turn to see it.
    if (!is_first_at(paths, path) && !compares_sp(paths->terms.arch, path->compared))
        return UNWIND_STEP_ENDED;

    uint8_t compared[2];
    memcpy(compared, instruction.compares_itself ? instruction.compared : path->compared,
           sizeof compared);
    uint64_t address;
    struct unwind_value target = unwind_state_read(&paths->terms, &path->state, instruction.target);
    bool is_constant = unwind_value_constant(&paths->terms, target, &address);
    run(paths, path, &instruction);

    switch (instruction.flow) {
    case UNWIND_FLOW_NEXT:
    case UNWIND_FLOW_PADDING:
        return UNWIND_STEP_ON;
    case UNWIND_FLOW_COMPARE:
        memcpy(path->compared, instruction.compared, sizeof path->compared);
        return UNWIND_STEP_ON;
    case UNWIND_FLOW_SYSTEM_CALL:
        for (size_t i = 0; is_constant && i < UNWIND_NORETURN_CALLS; i++)
            if (address == paths->terms.arch->noreturn_system_calls[i])
                return UNWIND_STEP_ENDED;
        return UNWIND_STEP_ON;
    case UNWIND_FLOW_CALL:
        unwind_paths_note_call(paths, path);
        set_aside(paths, path);
        return UNWIND_STEP_ENDED;
    case UNWIND_FLOW_BRANCH:
    case UNWIND_FLOW_BRANCH_IF_EQUAL:
    case UNWIND_FLOW_BRANCH_IF_UNEQUAL:
        branch(paths, path, instruction.flow, address, compared);
        return UNWIND_STEP_ON;
    case UNWIND_FLOW_STOP:
        return UNWIND_STEP_ENDED;
    case UNWIND_FLOW_SWITCH:
        return try_first_case(paths, path);
    default:
        if (instruction.flow == UNWIND_FLOW_JUMP && unwind_value_is_sum(&paths->terms, target) &&
            !path->is_unstacking)
            return try_first_case(paths, path);
        if (is_constant) {
            path->pc = address;
            path->has_jumped = true;
            return UNWIND_STEP_ON;
        }
        unwind_spans_add(&path->spans, path->pc - instruction.size, instruction.size);
        paths->exit_flow = instruction.flow;
        paths->exit_target = target;
        return UNWIND_STEP_LEFT;
    }
}
