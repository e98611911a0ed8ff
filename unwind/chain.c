#include "chain.h"

#include "coroutine.h"

// The frame's site, with its rule if it has one, or null.
static struct unwind_site *site_of(struct unwinder *unwinder, const struct unwind_frame *frame)
{
    struct unwind_site *site = unwind_site_at(unwinder, frame->pc, frame->is_return_address);
    if (site)
        unwind_learn_rule(unwinder, site);
    return site;
}

// The site of a return address, if it has the flags that are needed of one.
static struct unwind_site *find_caller(struct unwinder *unwinder, uint64_t pc, uint16_t needed)
{
    struct unwind_site *site = unwind_site_at(unwinder, pc, true);
    if (site)
        unwind_learn_call(unwinder, site, needed);
    return site && (site->flags & needed) == needed ? site : NULL;
}

// Whether the frame pointer is at the leaf's own record, as it is not in a prologue or an epilogue.
static bool is_leaf_linked(const struct unwind_arch *arch, const struct unwind_rule *rule,
                           const struct unwind_sample *sample)
{
    struct unwind_location record = unwind_rule_resolve(rule, rule->registers[arch->fp]);
    return record.kind == UNWIND_SAVED && record.base != UNWIND_CFA &&
           sample->registers[record.base] + record.offset ==
               sample->registers[arch->fp] + arch->record_offset;
}

static bool read_word(const struct unwind_arch *arch, const struct unwind_sample *sample,
                      uint64_t address, uint64_t *word)
{
    struct unwind_stack stack = {sample->stack, sample->registers[arch->sp], sample->stack_size,
                                 sample->pieces, sample->piece_count};
    return unwind_stack_read(&stack, address, word) == UNWIND_OK;
}

// The link register has the leaf's caller, until the leaf's own first call makes it point into the
// leaf. Fails then, or if the function's extent is not known.
static bool read_unchanged_link(struct unwinder *unwinder, const struct unwind_sample *sample,
                                uint64_t *pc)
{
    struct unwind_extent function = unwind_function_at(unwinder, sample->pc);
    *pc = sample->registers[unwinder->arch->link] & ~sample->signature_bits;
    return function.end && (*pc - 1 < function.start || *pc - 1 >= function.end);
}

// The return address in the chain's record with that index, counted from 1. For the first record,
// RISC-V's kernel gives the link register instead.
static bool read_chain(struct unwinder *unwinder, const struct unwind_sample *sample, size_t index,
                       uint64_t *pc)
{
    const struct unwind_arch *arch = unwinder->arch;
    *pc = sample->chain[index];
    if (index > 1 || !arch->chain_has_link)
        return true;
    struct unwind_site *site = site_of(unwinder, &(struct unwind_frame){.pc = sample->pc});
    bool is_linked = site && site->rule && site->method != UNWIND_BY_FRAME_POINTER &&
                     is_leaf_linked(arch, site->rule, sample);
    // A prologue can set the frame pointer before it has saved the return address.
    if (is_linked && site->rule->return_address.kind == UNWIND_VALUE)
        return true;
    uint64_t record = sample->registers[arch->fp] + arch->record_offset;
    return read_word(arch, sample, record + sizeof *pc, pc) ||
           (is_linked && read_unchanged_link(unwinder, sample, pc));
}

// The chain misses the caller of a function that has not linked a record.
static bool find_unlinked_caller(struct unwinder *unwinder, const struct unwind_sample *sample,
                                 uint64_t *pc)
{
    const struct unwind_arch *arch = unwinder->arch;
    struct unwind_site *site = site_of(unwinder, &(struct unwind_frame){.pc = sample->pc});
    const struct unwind_rule *rule = site ? site->rule : NULL;
    if (!rule || rule->is_signal_frame || is_leaf_linked(arch, rule, sample))
        return false;

    struct unwind_location place = unwind_rule_resolve(rule, rule->return_address);
    bool is_by_register =
        (place.kind == UNWIND_VALUE || place.kind == UNWIND_SAVED) && place.base != UNWIND_CFA;
    if (is_by_register && place.kind == UNWIND_VALUE)
        *pc = sample->registers[place.base];
    else if (place.kind == UNWIND_LOST ||
             !((is_by_register &&
                read_word(arch, sample, sample->registers[place.base] + place.offset, pc)) ||
               read_unchanged_link(unwinder, sample, pc)))
        return false;
    *pc &= ~sample->signature_bits;
    return find_caller(unwinder, *pc, site->caller_flags | UNWIND_SITE_RETURNED_TO);
}

// With a link register, code that keeps no frame pointer seldom touches it. The chain then looks
// sound but skips that code's caller, which only its tables can show.
static bool hides_caller(struct unwinder *unwinder, const struct unwind_frame *frame)
{
    struct unwind_site *site =
        unwind_arch_has_link(unwinder->arch) ? site_of(unwinder, frame) : NULL;
    return site && site->method == UNWIND_BY_CFI && !site->rule->is_signal_frame &&
           !unwind_rule_has_frame_record(site->rule, unwinder->arch);
}

// Whether the chain's next word, which is not code, was beside the frame's own record and marks the
// bottom of the stack.
static bool is_marked_bottom(struct unwinder *unwinder, const struct unwind_frame *frame,
                             uint64_t word)
{
    struct unwind_site *site = frame->is_return_address && !unwinder->arch->has_only_chains
                                   ? site_of(unwinder, frame)
                                   : NULL;
    return site && site->rule && unwind_rule_has_frame_record(site->rule, unwinder->arch) &&
           unwind_marks_bottom(unwinder, site, word, false);
}

// RISC-V's kernel also leaves out a null return address, so the chain is retraced to look for one.
static bool is_before_null(const struct unwind_arch *arch, const struct unwind_sample *sample)
{
    uint64_t fp = sample->registers[arch->fp], pc;
    for (size_t index = 1; index < sample->chain_length; index++)
        if (!read_word(arch, sample, fp + arch->record_offset, &fp))
            return false;
    return read_word(arch, sample, fp + arch->record_offset + sizeof pc, &pc) && !pc;
}

void unwind_chain_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
                       struct unwind_frame *frames, size_t capacity, struct unwind_result *result)
{
    result->end = UNWIND_END_NO_RULE;
    uint64_t pc;
    if (unwind_arch_has_link(unwinder->arch) && result->depth < capacity &&
        find_unlinked_caller(unwinder, sample, &pc))
        frames[result->depth++] = (struct unwind_frame){pc, 0, 0, UNWIND_BY_CHAIN, true};

    size_t index = 1;
    for (; index < sample->chain_length; index++, result->depth++) {
        if (hides_caller(unwinder, &frames[result->depth - 1]))
            break;
        if (!read_chain(unwinder, sample, index, &pc)) {
            result->end = UNWIND_END_STACK_COPY;
            break;
        }
        if (result->depth == capacity) {
            result->end = UNWIND_END_TOO_DEEP;
            return;
        }
        if (!unwind_site_at(unwinder, pc, true)) {
            bool is_bottom = is_marked_bottom(unwinder, &frames[result->depth - 1], pc);
            result->end = is_bottom ? UNWIND_END_ROOT : UNWIND_END_BAD_FRAME;
            break;
        }
        frames[result->depth] = (struct unwind_frame){pc, 0, 0, UNWIND_BY_CHAIN, true};
    }
    if (index == sample->chain_length && unwinder->arch->chain_has_link &&
        is_before_null(unwinder->arch, sample) &&
        is_marked_bottom(unwinder, &frames[result->depth - 1], 0))
        result->end = UNWIND_END_ROOT;

    // Start code seldom keeps a frame pointer, so a word or two of garbage can follow it.
    enum {
        MOST_GARBAGE = 3
    };
    for (size_t depth = result->depth; depth && depth + MOST_GARBAGE >= result->depth; depth--) {
        if (unwind_is_start_frame(unwinder, &frames[depth - 1])) {
            *result = (struct unwind_result){depth, UNWIND_END_ROOT};
            return;
        }
    }
}

// Retraces the kernel's steps through the copy. Returns the index of the return address that it
// found beside `fp`, or the chain's length if it did not come that way.
static size_t find_link(const struct unwind_sample *sample, const struct unwind_arch *arch,
                        const struct unwind_stack *stack, uint64_t fp)
{
    uint64_t link = sample->registers[arch->fp];
    for (size_t index = 1; index < sample->chain_length; index++) {
        if (link == fp)
            return index;
        uint64_t pc, record = link + arch->record_offset;
        bool is_replaced = index == 1 && arch->chain_has_link;
        if (unwind_stack_read(stack, record + sizeof link, &pc) != UNWIND_OK ||
            (!is_replaced && (pc & ~sample->signature_bits) != sample->chain[index]) ||
            unwind_stack_read(stack, record, &link) != UNWIND_OK)
            break;
    }
    return sample->chain_length;
}

void unwind_chain_join(struct unwinder *unwinder, const struct unwind_sample *sample,
                       const struct unwind_stack *stack, uint64_t fp, struct unwind_frame *frames,
                       size_t capacity, struct unwind_result *result)
{
    const struct unwind_frame *last = &frames[result->depth - 1];
    struct unwind_site *site = unwind_site_at(unwinder, last->pc, last->is_return_address);
    for (size_t index = find_link(sample, unwinder->arch, stack, fp);
         site && index < sample->chain_length; index++) {
        unwind_learn_rule(unwinder, site);
        if (!site->rule || !unwind_rule_has_frame_record(site->rule, unwinder->arch) ||
            (result->depth == 1 && !is_leaf_linked(unwinder->arch, site->rule, sample)))
            return;
        uint64_t pc;
        uint16_t needed = site->caller_flags | UNWIND_SITE_RETURNED_TO;
        if (!read_chain(unwinder, sample, index, &pc))
            return;
        site = find_caller(unwinder, pc, needed);
        if (!site) {
            if (is_marked_bottom(unwinder, &frames[result->depth - 1], pc))
                result->end = UNWIND_END_ROOT;
            return;
        }
        if (result->depth == capacity) {
            result->end = UNWIND_END_TOO_DEEP;
            return;
        }
        frames[result->depth++] = (struct unwind_frame){pc, 0, 0, UNWIND_BY_CHAIN, true};
    }
}

bool unwind_lacks_frame_record(const struct unwinder *unwinder, const struct unwind_frame *frame)
{
    const struct unwind_site *site = unwind_sites_probe_frame(&unwinder->sites, frame);
    return site->key && site->rule && site->method == UNWIND_BY_CFI &&
           site->rule->return_address.kind != UNWIND_VALUE &&
           !unwind_rule_has_frame_record(site->rule, unwinder->arch);
}
