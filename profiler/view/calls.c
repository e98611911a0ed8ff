#include "view/calls.h"

#include <stddef.h>

#include "profile/outline.h"
#include "profile/shape.h"

void call_chains_init(struct call_chains *chains, struct profile *profile,
                      const struct profile_sample *samples, size_t count, bool no_runtime)
{
    AUTO_FREE uint32_t *shown =
        no_runtime ? shape_map_stacks(profile, &(struct shape){.no_runtime = true}) : NULL;
    table_init(&chains->list);
    chains->weight = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_sample *sample = &samples[i];
        struct call_chain chain = {.stack = shown ? shown[sample->stack] : sample->stack};
        chain.state = profile_add_string(profile, outline_state(sample->state));
        chain.truncation = profile_add_string(profile, outline_truncation(sample));
        if (outline_root(profile, sample->thread))
            chain.root = profile->threads.items[sample->thread].process_name;
        uint32_t id = table_intern_key(&chains->list, &chain, offsetof(struct call_chain, weight));
        chains->list.items[id].weight += sample->weight;
        chains->weight += sample->weight;
    }
}

void call_chains_deinit(struct call_chains *chains)
{
    table_deinit(&chains->list);
}

static bool take_marker(struct call_cursor *cursor, uint32_t *marker)
{
    cursor->marker = *marker;
    *marker = 0;
    return cursor->marker;
}

bool call_cursor_next(const struct profile *profile, struct call_cursor *cursor)
{
    struct call_chain *rest = &cursor->rest;
    if (take_marker(cursor, &rest->state))
        return true;
    cursor->place = profile->places.items[cursor->place].caller;
    while (!cursor->place && rest->stack) {
        const struct profile_stack *stack = &profile->stacks.items[rest->stack];
        cursor->place = profile->frames.items[stack->frame].place;
        rest->stack = stack->caller;
    }
    return cursor->place || take_marker(cursor, &rest->truncation) ||
           take_marker(cursor, &rest->root);
}

bool call_cursor_is_at(const struct profile *profile, const struct call_cursor *cursor,
                       uint32_t name)
{
    const struct profile_function *function =
        &profile->functions.items[profile->places.items[cursor->place].function];
    return cursor->marker == name || function->name == name || function->whole_name == name;
}

bool call_chain_find(const struct profile *profile, const struct call_chain *chain, uint32_t name,
                     struct outermost_call *found)
{
    bool is_found = false, is_running = false;
    struct call_cursor cursor = call_cursor_of(chain), callee = cursor;
    for (size_t distance = 0; call_cursor_next(profile, &cursor); distance++, callee = cursor) {
        if (call_cursor_is_at(profile, &cursor, name)) {
            is_found = true;
            is_running |= !distance;
            *found = (struct outermost_call){cursor, callee, distance, is_running};
        }
    }
    return is_found;
}
