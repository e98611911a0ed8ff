#include "view/calls.h"

#include <stddef.h>

#include "profile/markers.h"
#include "profile/shape.h"
#include "view/prefetch.h"

void call_chains_init(struct call_chains *chains, struct profile *profile,
                      const struct profile_sample *samples, size_t count, bool no_runtime)
{
    AUTO_FREE uint32_t *shown =
        no_runtime ? shape_map_stacks(profile, &(struct shape){.no_runtime = true}) : NULL;
    // Most stacks have one chain, which then need not enter the index at all.
    AUTO_FREE uint32_t *first_chains = must_allocate(profile->stacks.count, sizeof *first_chains);
    table_init(&chains->list);
    chains->weight = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_sample *sample = &samples[i];
        struct call_chain chain = {.stack = shown ? shown[sample->stack] : sample->stack};
        chain.state = profile_add_string(profile, marker_state(sample->state));
        chain.truncation = profile_add_string(profile, marker_truncation(sample));
        if (marker_root(profile, sample->thread))
            chain.root = profile->threads.items[sample->thread].process_name;
        uint32_t id = first_chains[chain.stack];
        if (!id) {
            id = first_chains[chain.stack] = chains->list.count;
            vector_push(&chains->list, chain);
        } else if (memcmp(&chains->list.items[id], &chain, offsetof(struct call_chain, weight)) !=
                   0) {
            id = table_intern_key(&chains->list, &chain, offsetof(struct call_chain, weight));
        }
        chains->list.items[id].weight += sample->weight;
        chains->weight += sample->weight;
    }
}

void call_chains_deinit(struct call_chains *chains)
{
    table_deinit(&chains->list);
}

const struct call_chain *call_chains_visit(const struct call_chains *chains,
                                           const struct profile *profile, size_t id)
{
    prefetch_stacks(profile, id, chains->list.count, j, chains->list.items[j].stack);
    return &chains->list.items[id];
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
