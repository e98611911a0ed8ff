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
    return unwind_rule_has_frame_record(rule, arch) &&
           sample->registers[record.base] + record.offset == sample->registers[arch->fp];
}

// False if the function's extent is not known.
static bool is_outside_function(struct unwinder *unwinder, uint64_t pc, uint64_t address)
{
    struct unwind_extent function = unwind_function_at(unwinder, pc);
    return function.end && (address < function.start || address >= function.end);
}

// The chain misses the caller of a function that has not linked a record. The link register has
// that caller, until the function's own first call makes it point into the function.
static bool find_unlinked_caller(struct unwinder *unwinder, const struct unwind_sample *sample,
                                 uint64_t *pc)
{
    const struct unwind_arch *arch = unwinder->arch;
    struct unwind_site *site = site_of(unwinder, &(struct unwind_frame){.pc = sample->pc});
    const struct unwind_rule *rule = site ? site->rule : NULL;
    if (!rule || rule->is_signal_frame || is_leaf_linked(arch, rule, sample))
        return false;

    struct unwind_location place = rule->return_address;
    bool is_in_register = place.kind == UNWIND_VALUE && place.base != UNWIND_CFA;
    *pc = sample->registers[is_in_register ? place.base : arch->link] & ~sample->signature_bits;
    if (!is_in_register &&
        (place.kind == UNWIND_LOST || !is_outside_function(unwinder, sample->pc, *pc - 1)))
        return false;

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

void unwind_chain_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
                       struct unwind_frame *frames, size_t capacity, struct unwind_result *result)
{
    result->end = UNWIND_END_NO_RULE;
    uint64_t pc;
    if (unwind_arch_has_link(unwinder->arch) && result->depth < capacity &&
        find_unlinked_caller(unwinder, sample, &pc))
        frames[result->depth++] = (struct unwind_frame){pc, 0, 0, UNWIND_BY_CHAIN, true};

    for (size_t index = 1; index < sample->chain_length; index++, result->depth++) {
        if (hides_caller(unwinder, &frames[result->depth - 1]))
            break;
        pc = sample->chain[index];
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
        uint64_t pc;
        if (unwind_stack_read(stack, link + sizeof link, &pc) != UNWIND_OK ||
            (pc & ~sample->signature_bits) != sample->chain[index] ||
            unwind_stack_read(stack, link, &link) != UNWIND_OK)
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
        site = find_caller(unwinder, sample->chain[index],
                           site->caller_flags | UNWIND_SITE_RETURNED_TO);
        if (!site) {
            if (is_marked_bottom(unwinder, &frames[result->depth - 1], sample->chain[index]))
                result->end = UNWIND_END_ROOT;
            return;
        }
        if (result->depth == capacity) {
            result->end = UNWIND_END_TOO_DEEP;
            return;
        }
        frames[result->depth++] =
            (struct unwind_frame){sample->chain[index], 0, 0, UNWIND_BY_CHAIN, true};
    }
}

bool unwind_lacks_frame_record(const struct unwinder *unwinder, const struct unwind_frame *frame)
{
    const struct unwind_site *site = unwind_sites_probe_frame(&unwinder->sites, frame);
    return site->key && site->rule && site->method == UNWIND_BY_CFI &&
           site->rule->return_address.kind != UNWIND_VALUE &&
           !unwind_rule_has_frame_record(site->rule, unwinder->arch);
}
