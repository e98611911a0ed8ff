// The walk from frame to frame.
//
// Nearly every frame needs only the stack pointer and the frame pointer, so only those are kept up
// to date. When a rule wants another register, the frames since the last such rule are gone through
// again, this time with all of them.
#include "chain.h"
#include "coroutine.h"

struct walk {
    struct unwinder *unwinder;
    struct unwind_stack stack;
    uint64_t address_mask; // takes the signature off a return address
    struct unwind_frame *frames;
    size_t depth, capacity;

    // Of the last frame. A frame pointer that is lost is 0.
    struct unwind_site *site;
    uint64_t sp, fp;
    bool is_sp_lower_bound;
    bool has_only_sp;     // as the sample
    bool has_met_runtime; // whose code is no part of the chain of frame pointers

    struct unwind_registers all; // of the frame at `all_depth`
    size_t all_depth;
};

// Steps for as long as the cache has everything and all checks pass. Never ends the walk.
static void step_quickly(struct walk *walk)
{
    const struct unwind_sites *sites = &walk->unwinder->sites;
    const uint32_t epoch = walk->unwinder->epoch;
    const uint8_t *bytes = walk->stack.bytes;
    const uint64_t start = walk->stack.start, size = walk->stack.size;
    const uint64_t address_mask = walk->address_mask;
    struct unwind_frame *frame = walk->frames + walk->depth, *end = walk->frames + walk->capacity;
    struct unwind_site *site = walk->site;
    uint64_t sp = walk->sp - start, fp = walk->fp; // `sp` is an offset in the copy

    if (sp > size || walk->is_sp_lower_bound)
        return;
    while (site->flags & UNWIND_SITE_QUICK && frame < end) {
        uint64_t next_sp = (site->flags & UNWIND_SITE_FROM_FP ? fp - start : sp) + site->sp_offset;
        // Both words must lie in this frame.
        int64_t frame_size = next_sp - sp;
        if (next_sp > size || frame_size < site->return_depth || frame_size < -site->fp_offset)
            break;

        uint64_t pc;
        memcpy(&pc, bytes + next_sp - site->return_depth, sizeof pc);
        pc &= address_mask;
        struct unwind_site *caller = unwind_sites_probe(sites, pc);
        if (!caller->key || (int64_t)pc < 0 || ~caller->flags & site->caller_flags ||
            (caller->flags & UNWIND_SITE_GENERATED && caller->epoch != epoch))
            break;

        // Frames that save it and frames that do not come in no order, so this must not branch.
        uint64_t saved;
        memcpy(&saved, bytes + next_sp + (site->fp_offset ? site->fp_offset : -8), sizeof saved);
        fp = site->fp_offset ? saved : fp;
        *frame++ = (struct unwind_frame){pc, start + next_sp, fp, site->method, true};
        sp = next_sp;
        site = caller;
    }
    walk->depth = frame - walk->frames;
    walk->site = site;
    walk->sp = sp + start;
    walk->fp = fp;
}

static void recover_all_registers(struct walk *walk)
{
    const struct unwind_arch *arch = walk->unwinder->arch;
    for (; walk->all_depth < walk->depth; walk->all_depth++) {
        const struct unwind_rule *rule =
            unwind_sites_probe_frame(&walk->unwinder->sites, &walk->frames[walk->all_depth - 1])
                ->rule;
        if (walk->frames[walk->all_depth].method == UNWIND_BY_FRAME_POINTER)
            rule = arch->frame_pointer_rule;
        struct unwind_registers caller;
        uint64_t every = (UINT64_C(1) << arch->register_count) - 1;
        if (unwind_rule_apply(rule, arch, &walk->stack, &walk->all, every, &caller) != UNWIND_OK)
            caller.known = 0;
        walk->all = caller;
    }
}

static bool is_in_copy(const struct walk *walk, uint64_t address)
{
    return address - walk->stack.start <= walk->stack.size;
}

// The copy stops at a page that cannot be read, such as the guard of the next stack.
static bool is_top_of_stack(const struct walk *walk, uint64_t sp)
{
    enum {
        SMALLEST_PAGE = 4096,
        COPY_BLOCK = 64 // some kernels lose what they had loaded when they meet that page
    };
    uint64_t end = walk->stack.start + walk->stack.size, lost = -end % SMALLEST_PAGE;
    return lost <= COPY_BLOCK && end + lost - sp <= walk->unwinder->arch->stack_alignment;
}

static bool stop(enum unwind_end *end, enum unwind_end reason)
{
    *end = reason;
    return false;
}

// A frame record need not be at the top of its frame, so a step by one can leave the stack pointer
// short. The last frame's rule says how far it is from that frame's own record. Fails if the rule
// needs the stack pointer and has no record.
static bool settle_stack_pointer(struct walk *walk)
{
    const struct unwind_arch *arch = walk->unwinder->arch;
    const struct unwind_rule *rule = walk->site->rule;
    struct unwind_location record = unwind_rule_resolve(rule, rule->registers[arch->fp]);
    uint64_t sp = walk->fp - record.offset;
    if (!unwind_rule_has_frame_record(rule, arch) || (record.base == arch->sp && sp < walk->sp))
        return false;
    if (record.base == arch->sp)
        walk->sp = sp;
    walk->all.known = UINT64_C(1) << arch->sp | UINT64_C(1) << arch->fp;
    walk->all.values[arch->sp] = walk->sp;
    walk->all.values[arch->fp] = walk->fp;
    walk->all_depth = walk->depth;
    return true;
}

// Adds the caller that the rule of `site` gives, or says why there is none. `site` is a copy, since
// looking for the caller can move the original.
static bool step_by(struct walk *walk, struct unwind_site site, enum unwind_end *end)
{
    const struct unwind_arch *arch = walk->unwinder->arch;
    const uint64_t fp_bit = UINT64_C(1) << arch->fp;
    struct unwind_registers few, *frame = &few, caller;
    if (site.flags & UNWIND_SITE_NEEDS_REGISTERS) {
        recover_all_registers(walk);
        frame = &walk->all;
    } else {
        few.known = UINT64_C(1) << arch->sp | fp_bit;
        few.values[arch->sp] = walk->sp;
        few.values[arch->fp] = walk->fp;
    }

    // On aarch64, Go keeps its frame record just below the stack pointer, where only the kernel's
    // chain has been.
    if (site.method == UNWIND_BY_FRAME_POINTER && walk->fp == walk->stack.start - sizeof walk->fp)
        return stop(end, UNWIND_END_BAD_FRAME);

    enum unwind_status status =
        unwind_rule_apply(site.rule, arch, &walk->stack, frame, fp_bit, &caller);
    if (status == UNWIND_UNKNOWN)
        return stop(end, UNWIND_END_NO_RULE);
    // The stack pointer has left the copy if a signal handler ran on a stack of its own.
    if (status == UNWIND_PAST_STACK || (status != UNWIND_OK && !is_in_copy(walk, walk->sp)))
        return stop(end, UNWIND_END_STACK_COPY);
    if (status != UNWIND_OK)
        return stop(end, UNWIND_END_BAD_FRAME);

    // Only a function that has made no call can do without any stack.
    uint64_t sp = caller.values[arch->sp];
    if (sp < walk->sp + unwind_site_is_return_address(&site) &&
        (is_in_copy(walk, sp) || !site.rule->is_signal_frame))
        return stop(end, UNWIND_END_BAD_FRAME);

    caller.pc &= walk->address_mask;
    bool is_return_address = !site.rule->is_signal_frame;
    struct unwind_site *next = unwind_site_at(walk->unwinder, caller.pc, is_return_address);
    if (!next && unwind_marks_bottom(walk->unwinder, &site, caller.pc, is_top_of_stack(walk, sp)))
        return stop(end, UNWIND_END_ROOT);
    if (next)
        unwind_learn_call(walk->unwinder, next, site.caller_flags);
    if (!next || ~next->flags & site.caller_flags)
        return stop(end, UNWIND_END_BAD_FRAME);
    if (walk->depth == walk->capacity)
        return stop(end, UNWIND_END_TOO_DEEP);

    walk->site = next;
    walk->sp = sp;
    walk->is_sp_lower_bound = site.rule->is_sp_lower_bound;
    walk->fp = caller.known & fp_bit ? caller.values[arch->fp] : 0;
    walk->frames[walk->depth++] =
        (struct unwind_frame){caller.pc, sp, walk->fp, site.method, is_return_address};
    if (site.rule->is_signal_frame) {
        // A handler returns to the first instruction of a function that never called it.
        recover_all_registers(walk);
        walk->frames[walk->depth - 2].is_return_address = false;
    }
    return true;
}

// ---- Steps that a runtime takes ----

struct asking {
    struct walk *walk;
    bool has_run_out; // of stack
};

static bool read_stack(void *context, uint64_t address, uint64_t *word)
{
    struct asking *asking = context;
    enum unwind_status status = unwind_stack_read(&asking->walk->stack, address, word);
    asking->has_run_out |= status == UNWIND_PAST_STACK;
    return status == UNWIND_OK;
}

static bool read_register(void *context, unsigned number, uint64_t *value)
{
    struct walk *walk = ((struct asking *)context)->walk;
    recover_all_registers(walk);
    if (number >= UNWIND_MAX_REGISTERS || !(walk->all.known >> number & 1))
        return false;
    *value = walk->all.values[number];
    return true;
}

// Sets `*end` to the reason that there would be for ending the walk here.
static enum unwind_verdict ask_runtime(struct walk *walk, struct unwind_frame *caller,
                                       enum unwind_end *end)
{
    const struct unwinder *unwinder = walk->unwinder;
    if (!unwinder->target.find_caller || !(walk->site->flags & UNWIND_SITE_GENERATED))
        return UNWIND_CALLER_NOT_MINE;

    struct asking asking = {walk, false};
    struct unwind_query query = {&walk->frames[walk->depth - 1], read_stack, read_register,
                                 &asking};
    enum unwind_verdict verdict =
        unwinder->target.find_caller(unwinder->target.context, &query, caller);
    *end = asking.has_run_out ? UNWIND_END_STACK_COPY : UNWIND_END_NO_RULE;
    return asking.has_run_out && verdict == UNWIND_CALLER_FOUND ? UNWIND_CALLER_LOST : verdict;
}

// The runtime gives no other register than the stack and frame pointers.
static bool step_to(struct walk *walk, struct unwind_frame caller, enum unwind_end *end)
{
    const struct unwind_arch *arch = walk->unwinder->arch;
    struct unwind_site *next = NULL;
    if (caller.sp >= walk->sp + walk->frames[walk->depth - 1].is_return_address)
        next = unwind_site_at(walk->unwinder, caller.pc, true);
    if (!next)
        return stop(end, UNWIND_END_BAD_FRAME);
    if (walk->depth == walk->capacity)
        return stop(end, UNWIND_END_TOO_DEEP);
    walk->frames[walk->depth++] =
        (struct unwind_frame){caller.pc, caller.sp, caller.fp, UNWIND_BY_RUNTIME, true};
    walk->site = next;
    walk->is_sp_lower_bound = false;
    walk->all.pc = caller.pc;
    walk->all.known = UINT64_C(1) << arch->sp | UINT64_C(1) << arch->fp;
    walk->all.values[arch->sp] = walk->sp = caller.sp;
    walk->all.values[arch->fp] = walk->fp = caller.fp;
    walk->all_depth = walk->depth;
    return true;
}

// ---- The whole walk ----

static bool step(struct walk *walk, enum unwind_end *end)
{
    struct unwind_frame caller;
    enum unwind_verdict verdict = ask_runtime(walk, &caller, end);
    bool is_claimed = verdict != UNWIND_CALLER_NOT_MINE;
    walk->has_met_runtime |= is_claimed;
    if (verdict == UNWIND_CALLER_FOUND)
        return step_to(walk, caller, end);
    if (verdict == UNWIND_CALLER_LOST)
        return false;

    unwind_learn_rule(walk->unwinder, walk->site);
    if (is_claimed)
        walk->site->flags &= ~UNWIND_SITE_QUICK;
    struct unwind_site site = *walk->site;
    if (!site.rule || (is_claimed && site.method == UNWIND_BY_FRAME_POINTER))
        return stop(end, UNWIND_END_NO_RULE);
    if (site.rule->return_address.kind == UNWIND_LOST)
        return stop(end, UNWIND_END_ROOT);
    if (!walk->fp && walk->has_only_sp && site.rule->cfa.base == walk->unwinder->arch->fp) {
        walk->fp = unwind_find_frame_pointer(walk->unwinder, walk->site, walk->sp);
        site.caller_flags |= UNWIND_SITE_RETURNED_TO;
        if (!walk->fp)
            return stop(end, UNWIND_END_NO_RULE);
    }
    if (walk->is_sp_lower_bound && !settle_stack_pointer(walk))
        return stop(end, UNWIND_END_NO_RULE);
    if (step_by(walk, site, end))
        return true;
    struct unwind_site *original =
        unwind_sites_probe_frame(&walk->unwinder->sites, &walk->frames[walk->depth - 1]);
    if (*end == UNWIND_END_BAD_FRAME && unwind_reread(walk->unwinder, original))
        return step_by(walk, *original, end);
    if (site.flags & UNWIND_SITE_CERTAIN || *end == UNWIND_END_STACK_COPY ||
        *end == UNWIND_END_TOO_DEEP)
        return false;

    // It was the assumption behind the rule that failed, not the stack.
    if (site.method != UNWIND_BY_FRAME_POINTER && !is_claimed) {
        unwind_use_frame_pointer(walk->unwinder, &site);
        if (step_by(walk, site, end))
            return true;
    }
    return stop(end, *end == UNWIND_END_TOO_DEEP ? *end : UNWIND_END_NO_RULE);
}

static void enter_piece(struct walk *walk)
{
    const struct unwind_piece *piece = unwind_stack_find(&walk->stack, walk->sp);
    if (piece) {
        walk->stack.bytes = piece->bytes;
        walk->stack.start = piece->start;
        walk->stack.size = piece->size;
    }
}

// Each frame's address depends on the last, so without this the cache misses would be serial.
static void prefetch(const struct unwind_sample *sample)
{
    enum {
        CACHE_LINE = 64,
        MOST = 4096
    };
    size_t size = sample->stack_size < MOST ? sample->stack_size : MOST;
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch((const char *)sample->stack + offset);
}

static struct unwind_result walk_copy(struct unwinder *unwinder, enum unwind_mode mode,
                                      const struct unwind_sample *sample,
                                      struct unwind_frame *frames, size_t capacity)
{
    const struct unwind_arch *arch = unwinder->arch;
    prefetch(sample);
    struct walk walk;
    walk.unwinder = unwinder;
    walk.address_mask = ~sample->signature_bits;
    walk.frames = frames;
    walk.depth = walk.all_depth = 1;
    walk.capacity = capacity;
    walk.sp = frames[0].sp;
    walk.is_sp_lower_bound = walk.has_met_runtime = false;
    walk.fp = frames[0].fp;
    walk.stack = (struct unwind_stack){sample->stack, walk.sp, sample->stack_size, sample->pieces,
                                       sample->piece_count};
    walk.all.pc = sample->pc;
    walk.has_only_sp = sample->has_only_sp;
    walk.all.known =
        sample->has_only_sp ? UINT64_C(1) << arch->sp : (UINT64_C(1) << arch->register_count) - 1;
    memcpy(walk.all.values, sample->registers, sizeof sample->registers);
    walk.site = unwind_site_at(unwinder, frames[0].pc, frames[0].is_return_address);
    if (!walk.site)
        return (struct unwind_result){1, UNWIND_END_NO_RULE};

    const struct unwind_stack copy = walk.stack;
    struct unwind_result result;
    do {
        enter_piece(&walk);
        step_quickly(&walk);
    } while (step(&walk, &result.end));
    walk.stack = copy;
    result.depth = walk.depth;

    // The frame pointer can also lead to another stack altogether, as it does in Go's runtime.
    if (result.end != UNWIND_END_ROOT && result.end != UNWIND_END_TOO_DEEP &&
        mode == UNWIND_MODE_AUTO && !walk.has_met_runtime &&
        (result.end == UNWIND_END_STACK_COPY || !is_in_copy(&walk, walk.fp)))
        unwind_chain_join(unwinder, sample, &walk.stack, walk.fp, frames, capacity, &result);
    if (result.end != UNWIND_END_TOO_DEEP && result.end != UNWIND_END_ROOT &&
        unwind_is_start_frame(unwinder, &frames[result.depth - 1]))
        result.end = UNWIND_END_ROOT;
    return result;
}

struct unwind_result unwind_walk(struct unwinder *unwinder, enum unwind_mode mode,
                                 const struct unwind_sample *sample, struct unwind_frame *frames,
                                 size_t capacity)
{
    if (capacity == 0)
        return (struct unwind_result){0, UNWIND_END_TOO_DEEP};
    unwind_begin(unwinder, mode, sample->code_epoch);
    frames[0] =
        (struct unwind_frame){sample->pc, sample->registers[unwinder->arch->sp],
                              sample->registers[unwinder->arch->fp], UNWIND_BY_REGISTERS, false};
    struct unwind_result result = {1, UNWIND_END_NO_RULE};
    if (mode != UNWIND_MODE_CHAIN && !unwinder->arch->has_only_chains)
        result = walk_copy(unwinder, mode, sample, frames, capacity);
    else if (mode != UNWIND_MODE_CFI)
        unwind_chain_walk(unwinder, sample, frames, capacity, &result);

    if (unwind_sites_probe_frame(&unwinder->sites, &frames[result.depth - 1])->flags &
        UNWIND_SITE_PLANTED)
        result.depth--;
    return result;
}

struct unwind_result unwind_walk_from(struct unwinder *unwinder, enum unwind_mode mode,
                                      const struct unwind_sample *sample,
                                      const struct unwind_frame *caller,
                                      struct unwind_frame *frames, size_t capacity)
{
    if (capacity == 0 || !unwind_site_at(unwinder, caller->pc, true))
        return (struct unwind_result){0, capacity ? UNWIND_END_BAD_FRAME : UNWIND_END_TOO_DEEP};
    struct unwind_sample rest = *sample;
    rest.pc = caller->pc;
    rest.has_only_sp = true;
    rest.registers[unwinder->arch->sp] = caller->sp;
    rest.chain_length = 0;
    frames[0] = *caller;
    return walk_copy(unwinder, mode, &rest, frames, capacity);
}
