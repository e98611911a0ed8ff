#include "view/tier_split.h"

#include <stddef.h>

#include "base/map.h"
#include "profile/tier.h"

static int compare_shares(const void *a, const void *b)
{
    const struct tier_share *left = a, *right = b;
    return COMPARE(right->function_weight, left->function_weight)
               ?: COMPARE(left->function, right->function)
               ?: COMPARE(right->weight, left->weight)
               ?: COMPARE(left->tier, right->tier);
}

void tier_split_init(struct tier_split *split, struct profile *profile,
                     const struct profile_sample *samples, size_t count)
{
    CLEANUP(map_deinit) struct map leaves = {0}, functions = {0}; // to weights
    for (size_t i = 0; i < count; i++) {
        uint32_t frame = profile->stacks.items[samples[i].stack].frame;
        if (samples[i].state == PROFILE_RUNNING && samples[i].weight)
            map_put(&leaves, frame, map_get(&leaves, frame) + samples[i].weight);
    }

    TABLE(struct tier_share) shares;
    table_init(&shares);
    bool has_compiled = false;
    map_for_each (leaf, &leaves) {
        const struct profile_frame *frame = &profile->frames.items[leaf->key];
        const struct profile_place *place = &profile->places.items[frame->place];
        const char *tier = tier_of_frame(profile, frame);
        if (!*tier)
            continue;
        has_compiled |= strcmp(tier, "interpreted") != 0;
        struct tier_share share = {
            .function = tier_plain_name(profile, profile->functions.items[place->function].name)};
        share.tier = profile_add_string(profile, place->caller ? "inlined" : tier);
        uint32_t id = table_intern_key(&shares, &share, offsetof(struct tier_share, weight));
        shares.items[id].weight += leaf->value;
        map_put(&functions, share.function, map_get(&functions, share.function) + leaf->value);
    }

    *split = (struct tier_split){0};
    for (size_t id = 1; has_compiled && id < shares.count; id++) {
        shares.items[id].function_weight = map_get(&functions, shares.items[id].function);
        vector_push(&split->shares, shares.items[id]);
    }
    vector_sort(&split->shares, compare_shares);
    table_deinit(&shares);
}

void tier_split_deinit(struct tier_split *split)
{
    vector_deinit(&split->shares);
}
