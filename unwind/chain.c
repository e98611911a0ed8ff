#include "chain.h"

static struct unwind_site *site_of(struct unwinder *unwinder, const struct unwind_frame *frame)
{
    return unwind_site_at(unwinder, frame->pc, frame->is_return_address);
}

void unwind_chain_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
                       struct unwind_frame *frames, size_t capacity, struct unwind_result *result)
{
    result->end = UNWIND_END_NO_RULE;
    for (; result->depth < sample->chain_length; result->depth++) {
        uint64_t pc = sample->chain[result->depth];
        if (result->depth == capacity) {
            result->end = UNWIND_END_TOO_DEEP;
            return;
        }
        if (!unwind_site_at(unwinder, pc, true)) {
            result->end = UNWIND_END_BAD_FRAME;
            break;
        }
        frames[result->depth] = (struct unwind_frame){pc, UNWIND_BY_CHAIN, true};
    }

    // Start code seldom keeps a frame pointer, so a word or two of garbage can follow it.
    enum {
        MOST_GARBAGE = 3
    };
    for (size_t depth = result->depth; depth && depth + MOST_GARBAGE >= result->depth; depth--) {
        struct unwind_site *site = site_of(unwinder, &frames[depth - 1]);
        if (site && unwind_is_start(unwinder, site)) {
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
            pc != sample->chain[index] || unwind_stack_read(stack, link, &link) != UNWIND_OK)
            break;
    }
    return sample->chain_length;
}

void unwind_chain_join(struct unwinder *unwinder, const struct unwind_sample *sample,
                       const struct unwind_stack *stack, uint64_t fp, struct unwind_frame *frames,
                       size_t capacity, struct unwind_result *result)
{
    struct unwind_site *site = site_of(unwinder, &frames[result->depth - 1]);
    for (size_t index = find_link(sample, unwinder->arch, stack, fp);
         site && index < sample->chain_length; index++) {
        unwind_learn_rule(unwinder, site);
        if (!site->rule || !unwind_rule_has_frame_record(site->rule, unwinder->arch))
            return;
        uint16_t needed = site->caller_flags | UNWIND_SITE_RETURNED_TO;
        site = unwind_site_at(unwinder, sample->chain[index], true);
        if (!site)
            return;
        unwind_learn_call(unwinder, site, needed);
        if ((site->flags & needed) != needed)
            return;
        if (result->depth == capacity) {
            result->end = UNWIND_END_TOO_DEEP;
            return;
        }
        frames[result->depth++] =
            (struct unwind_frame){sample->chain[index], UNWIND_BY_CHAIN, true};
    }
}

bool unwind_lacks_frame_record(const struct unwinder *unwinder, const struct unwind_frame *frame)
{
    const struct unwind_site *site =
        unwind_sites_probe(&unwinder->sites, unwind_site_key(frame->pc, frame->is_return_address));
    return site->key && site->rule && site->method == UNWIND_BY_CFI &&
           !unwind_rule_has_frame_record(site->rule, unwinder->arch);
}
