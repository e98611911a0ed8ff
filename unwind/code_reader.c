#include "code_reader.h"

#include "paths.h"

// What each assumption about leaving a function adds to a path's cost.
enum {
    COST_EPILOGUE_JUMP = 1, // that a jump just after an epilogue is a tail call
    COST_SHARED_FRAME = 16, // that code which jumps into a function has that function's frame
    COST_MISALIGNED = 48,   // that a call was made without the alignment that the ABI asks for
    COST_GUESS = 1000,      // that any other jump is a tail call
};

// How many more instructions to follow for a cheaper path, once there is a rule.
enum {
    BUDGET_TO_IMPROVE = 4000
};

// Looking for an earlier reading costs about as much as decoding, and pays only in long code.
enum {
    SHORT_RUN = 48
};

static const struct unwind_value unknown = {UNWIND_TERM_UNKNOWN, 0};

struct search {
    const struct unwind_code_reader *reader;
    uint64_t pc;
    struct unwind_paths paths;
    struct unwind_reading *best;
    unsigned best_cost;
};

// ---- Forward, to a return ----

// `caller` is the state after the return.
static bool make_rule(const struct unwind_terms *terms, const struct unwind_state *caller,
                      struct unwind_value return_address, struct unwind_rule *rule)
{
    const struct unwind_arch *arch = terms->arch;
    memset(rule, 0, offsetof(struct unwind_rule, operations));
    struct unwind_value cfa = caller->registers[arch->sp], slot;
    bool is_in_memory = unwind_value_loaded_from(terms, return_address, &slot);
    rule->cfa = unwind_value_locate(terms, cfa, unknown, rule);
    if (rule->cfa.kind == UNWIND_LOST && is_in_memory) {
        // The function drops a varying number of arguments. Its callers keep frame pointers.
        cfa = unwind_value_plus(slot, sizeof(uint64_t));
        rule->is_sp_lower_bound = arch->frame_pointer_rule->is_sp_lower_bound;
        rule->cfa = unwind_value_locate(terms, cfa, unknown, rule);
    }
    rule->return_address = unwind_value_locate(terms, return_address, cfa, rule);
    rule->registers[arch->sp] = (struct unwind_location){UNWIND_VALUE, UNWIND_CFA, 0};
    for (unsigned number = 0; number < arch->register_count; number++) {
        struct unwind_value value = caller->registers[number];
        if (arch->preserved >> number & 1)
            rule->registers[number] = unwind_value_locate(
                terms, value, unwind_value_equals(value, unwind_initial(number)) ? unknown : cfa,
                rule);
    }
    return rule->cfa.kind != UNWIND_LOST && rule->return_address.kind != UNWIND_LOST;
}

// A path through a call that never returns runs on into some other code. If that is the next
// function, the return address seems to be right where the call left the stack pointer.
static bool check_call_alignment(const struct search *search, struct unwind_value call_sp,
                                 struct unwind_value cfa, unsigned *cost)
{
    const struct unwind_arch *arch = search->reader->arch;
    if (call_sp.term == UNWIND_TERM_UNKNOWN || call_sp.term != cfa.term)
        return true;
    int64_t frame_size = (int64_t)cfa.offset - call_sp.offset;
    if (frame_size % arch->stack_alignment == 0)
        return frame_size > 0;
    bool is_empty = frame_size <= arch->entry_rule->cfa.offset;
    bool may_have_run_on = *cost >= UNWIND_COST_PADDED_CALL ||
                           !(search->reader->is_generated || search->reader->function_end);
    *cost += COST_MISALIGNED;
    return !(is_empty && may_have_run_on);
}

// `path` has left the function, and its state is the caller's.
static void consider(struct search *search, const struct unwind_path *path,
                     struct unwind_value return_address, bool is_interpreter)
{
    struct unwind_value cfa = path->state.registers[search->reader->arch->sp];
    unsigned cost = path->cost;
    struct unwind_rule rule;
    if (!check_call_alignment(search, path->first_call_sp, cfa, &cost) ||
        (!unwind_value_equals(path->first_call_sp, path->last_call_sp) &&
         !check_call_alignment(search, path->last_call_sp, cfa, &cost)) ||
        cost >= search->best_cost ||
        !make_rule(&search->paths.terms, &path->state, return_address, &rule))
        return;

    rule.is_sp_lower_bound |= path->is_sp_lower_bound;
    search->best_cost = cost;
    search->best->confidence = cost == 0           ? UNWIND_CERTAIN
                               : cost < COST_GUESS ? UNWIND_LIKELY
                                                   : UNWIND_GUESSED;
    search->best->is_interpreter = is_interpreter;
    search->best->spans = path->spans;
    memcpy(&search->best->rule, &rule, unwind_rule_size(&rule));
    if (search->paths.budget > BUDGET_TO_IMPROVE)
        search->paths.budget = BUDGET_TO_IMPROVE;
}

static void leave_by_rule(struct search *search, struct unwind_path *path,
                          const struct unwind_rule *rule, unsigned cost)
{
    path->cost += cost;
    path->is_sp_lower_bound = rule->is_sp_lower_bound;
    consider(search, path, unwind_state_return_by(&search->paths.terms, &path->state, rule), false);
}

// Generated code may pop its return address, adjust the stack and jump.
static bool is_popped_return_address(const struct search *search, const struct unwind_path *path,
                                     struct unwind_value target)
{
    const struct unwind_arch *arch = search->reader->arch;
    struct unwind_value slot;
    if (!search->reader->is_generated ||
        !unwind_value_loaded_from(&search->paths.terms, target, &slot))
        return false;
    struct unwind_value above = unwind_value_plus(slot, sizeof(uint64_t)), link;
    return unwind_value_equals(above, path->state.registers[arch->sp]) ||
           (unwind_value_loaded_from(&search->paths.terms, path->state.registers[arch->fp],
                                     &link) &&
            unwind_value_equals(link,
                                unwind_value_plus(unwind_initial(arch->fp), arch->record_offset)) &&
            unwind_value_equals(unwind_value_plus(link, sizeof(uint64_t)), slot));
}

// Whether the path itself has set up a frame pointer, so that it started in a prologue.
static bool has_made_frame_record(struct search *search, const struct unwind_path *path)
{
    const struct unwind_arch *arch = search->reader->arch;
    struct unwind_operand link = {UNWIND_OPERAND_MEMORY, arch->fp, arch->record_offset};
    return unwind_value_equals(path->state.registers[arch->fp], unwind_initial(arch->sp)) ||
           unwind_value_equals(unwind_state_read(&search->paths.terms, &path->state, link),
                               unwind_initial(arch->fp));
}

// Whether the path returns with more on the stack than it started with.
static bool has_grown_stack(const struct search *search, const struct unwind_path *path)
{
    struct unwind_value sp = path->state.registers[search->reader->arch->sp];
    return sp.term == unwind_initial(search->reader->arch->sp).term && sp.offset < 0;
}

static void leave(struct search *search, struct unwind_path *path, enum unwind_flow flow,
                  struct unwind_value target)
{
    const struct unwind_rule *entry_rule = search->reader->arch->entry_rule;
    if (flow == UNWIND_FLOW_RETURN && has_grown_stack(search, path)) {
        // V8's baseline code calls a builtin to make its frame, so that frame is the one to leave.
        leave_by_rule(search, path, search->reader->arch->frame_pointer_rule, 0);
    } else if (flow == UNWIND_FLOW_RETURN) {
        consider(search, path, target, false);
    } else if (flow == UNWIND_FLOW_TAIL_CALL) {
        leave_by_rule(search, path, entry_rule, search->reader->is_generated ? COST_GUESS : 0);
    } else if (flow == UNWIND_FLOW_DISPATCH) {
        path->cost += COST_EPILOGUE_JUMP;
        if (search->reader->is_generated)
            consider(search, path, target, true);
    } else if (is_popped_return_address(search, path, target)) {
        path->cost += COST_EPILOGUE_JUMP;
        consider(search, path, target, false);
    } else if (has_made_frame_record(search, path)) {
        leave_by_rule(search, path, search->reader->arch->frame_pointer_rule, COST_SHARED_FRAME);
    } else if (path->is_unstacking) {
        // A JIT's code may as well be going back to the interpreter whose frame it borrowed.
        leave_by_rule(search, path, entry_rule,
                      search->reader->is_generated ? COST_GUESS : COST_EPILOGUE_JUMP);
    } else {
        leave_by_rule(search, path, entry_rule, COST_GUESS);
    }
}

static const struct unwind_rule *usable(const struct unwind_rule *rule)
{
    return rule && !rule->operation_count && !rule->is_signal_frame ? rule : NULL;
}

static const struct unwind_rule *cfi_rule(const struct unwind_code_reader *reader, uint64_t pc)
{
    return reader->context ? usable(reader->cfi_rule(reader->context, pc)) : NULL;
}

static bool leave_by_known_rule(struct search *search, struct unwind_path *path)
{
    const struct unwind_code_reader *reader = search->reader;
    if (path->follows_call) {
        bool is_linked = reader->linked_from && path->pc > reader->linked_from &&
                         path->pc <= reader->function_end;
        if (is_linked)
            leave_by_rule(search, path, reader->arch->frame_pointer_rule, 0);
        return is_linked;
    }
    if (!reader->context)
        return false;
    const struct unwind_rule *rule = NULL;
    if (++path->run_length > SHORT_RUN)
        rule = usable(reader->earlier_rule(reader->context, path->pc, &path->spans));
    if (!rule && path->has_jumped) {
        rule = cfi_rule(reader, path->pc);
        // A LuaJIT trace runs in its interpreter's frame, and jumps back into the middle of it. The
        // tables there can ignore what the trace added, so they hold only at the next dispatch.
        if (rule && reader->is_generated &&
            rule->cfa.offset != reader->arch->entry_rule->cfa.offset)
            return false;
    }
    if (rule)
        leave_by_rule(search, path, rule, 0);
    return rule;
}

// A LuaJIT trace can have spill slots below its interpreter's frame, which a failed guard leaves in
// place. Their size shows where a trace ends by dropping them, or else where it starts.
static void leave_trace(struct search *search, struct unwind_path *path,
                        const struct unwind_rule *interpreter_rule)
{
    const struct unwind_code_reader *reader = search->reader;
    int32_t spilled = path->most_unstacked;
    if (spilled == 0) {
        if (search->best_cost <= path->cost + COST_SHARED_FRAME)
            return;
        spilled = reader->arch->trace_spill_size(reader->target, search->pc);
    }
    path->state.registers[reader->arch->sp] = unwind_value_plus(
        unwind_initial(reader->arch->sp), (int64_t)spilled + reader->arch->trace_frame_size);
    leave_by_rule(search, path, interpreter_rule,
                  path->most_unstacked ? COST_EPILOGUE_JUMP : COST_SHARED_FRAME);
}

static void follow(struct search *search, struct unwind_path *path)
{
    enum unwind_step step = UNWIND_STEP_ON;
    while (step == UNWIND_STEP_ON && !leave_by_known_rule(search, path))
        step = unwind_paths_step(&search->paths, path);
    if (step != UNWIND_STEP_LEFT)
        return;
    enum unwind_flow flow = search->paths.exit_flow;
    const struct unwind_rule *rule = cfi_rule(search->reader, path->pc - 1);
    if (rule && flow == UNWIND_FLOW_TRACE_EXIT)
        leave_trace(search, path, rule);
    else if (rule && flow != UNWIND_FLOW_RETURN)
        leave_by_rule(search, path, rule, 0);
    else
        leave(search, path, flow, search->paths.exit_target);
}

static unsigned read_forward(const struct unwind_code_reader *reader, uint64_t pc,
                             bool is_return_address, struct unwind_reading *reading)
{
    struct search search = {.reader = reader, .pc = pc, .best = reading, .best_cost = UINT32_MAX};
    struct unwind_path path;
    unwind_paths_init(&search.paths, reader->arch, reader->target, pc, &path);
    search.paths.function_end = reader->function_end;
    path.spans = reading->spans;
    if (is_return_address)
        unwind_paths_note_call(&search.paths, &path);
    do
        follow(&search, &path);
    while (unwind_paths_take(&search.paths, &path) && path.cost < search.best_cost);
    unwind_paths_deinit(&search.paths);
    return search.best_cost;
}

// ---- From the function's start ----

// Where `state` has the value that a register had at the function's start. A slot that an epilogue
// has given up is not in the copy of the stack.
static struct unwind_location find_value(const struct unwind_arch *arch,
                                         const struct unwind_state *state, unsigned number,
                                         struct unwind_value cfa)
{
    struct unwind_value wanted = unwind_initial(number), sp = state->registers[arch->sp];
    bool is_in_place = unwind_value_equals(state->registers[number], wanted);
    for (size_t i = 0; i < state->store_count; i++) {
        const struct unwind_store *store = &state->stores[i];
        int32_t offset;
        bool is_popped =
            is_in_place && store->address.term == sp.term && store->address.offset < sp.offset;
        if (!is_popped && unwind_value_equals(store->value, wanted) &&
            store->address.term == cfa.term &&
            !__builtin_sub_overflow(store->address.offset, cfa.offset, &offset))
            return (struct unwind_location){UNWIND_SAVED, UNWIND_CFA, offset};
    }
    return (struct unwind_location){is_in_place ? UNWIND_VALUE : UNWIND_LOST, number, 0};
}

static bool invert(const struct unwind_arch *arch, const struct unwind_state *state,
                   struct unwind_rule *rule)
{
    struct unwind_value cfa =
        unwind_value_plus(unwind_initial(arch->sp), arch->entry_rule->cfa.offset);
    // A frame pointer stays true through loops that move the stack pointer.
    struct unwind_location link = find_value(arch, state, arch->fp, cfa);
    bool has_record =
        link.kind == UNWIND_SAVED &&
        unwind_value_equals(state->registers[arch->fp],
                            unwind_value_plus(cfa, (int64_t)link.offset - arch->record_offset));
    unsigned base = has_record ? arch->fp : arch->sp;
    int32_t offset;
    if (state->registers[base].term != cfa.term ||
        __builtin_sub_overflow(cfa.offset, state->registers[base].offset, &offset))
        return false;

    *rule = *arch->entry_rule;
    rule->cfa = (struct unwind_location){UNWIND_VALUE, base, offset};
    for (unsigned number = 0; number < arch->register_count; number++)
        if (arch->preserved >> number & 1)
            rule->registers[number] = find_value(arch, state, number, cfa);
    if (unwind_arch_has_link(arch))
        rule->return_address = find_value(arch, state, arch->link, cfa);
    return rule->return_address.kind != UNWIND_LOST;
}

// Finds the cheapest path to `pc` that stays inside the function.
static bool reach(const struct unwind_code_reader *reader, struct unwind_paths *paths,
                  struct unwind_path *path, uint64_t pc)
{
    do {
        do {
            if (path->pc == pc)
                return true;
        } while (path->pc >= reader->function_start && path->pc < reader->function_end &&
                 unwind_paths_step(paths, path) == UNWIND_STEP_ON);
    } while (unwind_paths_take(paths, path));
    return false;
}

// The cold part of a function has a symbol of its own, but is entered with a frame in place. That
// shows in its calls, which seem to be made on a misaligned stack.
static bool calls_are_aligned(const struct unwind_code_reader *reader, struct unwind_paths *paths,
                              struct unwind_path *path)
{
    const struct unwind_arch *arch = reader->arch;
    while (path->last_call_sp.term == UNWIND_TERM_UNKNOWN &&
           unwind_paths_step(paths, path) == UNWIND_STEP_ON)
        continue;
    struct unwind_value sp = path->last_call_sp;
    return reader->is_generated || sp.term != unwind_initial(arch->sp).term ||
           (arch->entry_rule->cfa.offset - (int64_t)sp.offset) % arch->stack_alignment == 0;
}

static void read_from_start(const struct unwind_code_reader *reader, uint64_t pc,
                            struct unwind_reading *reading)
{
    struct unwind_paths paths;
    struct unwind_path path;
    unwind_paths_init(&paths, reader->arch, reader->target, reader->function_start, &path);
    path.spans = reading->spans;
    if (reach(reader, &paths, &path, pc)) {
        struct unwind_path at_pc = path;
        struct unwind_rule rule;
        if (calls_are_aligned(reader, &paths, &path) && invert(reader->arch, &at_pc.state, &rule)) {
            reading->rule = rule;
            reading->confidence = UNWIND_LIKELY;
            reading->is_interpreter = false;
            reading->spans = at_pc.spans;
        }
    }
    unwind_paths_deinit(&paths);
}

bool unwind_read_frame_size(const struct unwind_code_reader *reader, uint64_t pc, uint64_t *size)
{
    const uint32_t start_term = unwind_initial(reader->arch->sp).term;
    struct unwind_paths paths;
    struct unwind_path path;
    unwind_paths_init(&paths, reader->arch, reader->target, reader->function_start, &path);
    bool is_found = false, is_fixed = true;
    do {
        do {
            struct unwind_value sp = path.state.registers[reader->arch->sp];
            struct unwind_value fp = path.state.registers[reader->arch->fp];
            is_fixed &= sp.term == start_term;
            if (path.pc == pc && !is_found && fp.term == start_term && fp.offset >= sp.offset) {
                *size = (int64_t)fp.offset - sp.offset;
                is_found = true;
            }
        } while (path.pc >= reader->function_start && path.pc < reader->function_end &&
                 unwind_paths_step(&paths, &path) == UNWIND_STEP_ON);
    } while (is_fixed && unwind_paths_take(&paths, &path));
    unwind_paths_deinit(&paths);
    return is_found && is_fixed;
}

void unwind_read_code(const struct unwind_code_reader *reader, uint64_t pc, bool is_return_address,
                      struct unwind_reading *reading)
{
    reading->confidence = UNWIND_DECLINED;
    reading->is_interpreter = false;
    if (read_forward(reader, pc, is_return_address, reading) >= COST_MISALIGNED &&
        reader->function_start)
        read_from_start(reader, pc, reading);
}
