#include "view/diff.h"

#include <math.h>

#include "base/map.h"
#include "base/text.h"
#include "profile/merge.h"
#include "profile/outline.h"
#include "profile/tier.h"

void diff_init(struct diff *diff, struct profile *profile)
{
    *diff = (struct diff){.profile = profile};
}

void diff_deinit(struct diff *diff)
{
    array_for_each (side, diff->sides)
        caption_deinit(&side->caption);
    tree_deinit(&diff->tree);
    free(diff->nodes);
    free(diff->labels);
    free(diff->functions);
}

bool diff_take_side(struct diff *diff, int side, const char *name, struct error *error)
{
    struct profile *profile = diff->profile;
    struct diff_side *taken = &diff->sides[side];
    taken->first_sample = side == DIFF_AFTER ? diff->sides[DIFF_BEFORE].end_sample : 0;
    taken->end_sample = profile->samples.count;
    for (size_t i = taken->first_sample; i < taken->end_sample; i++) {
        taken->weight += profile->samples.items[i].weight;
        taken->count += profile->samples.items[i].count;
    }

    struct profile alone = *profile;
    alone.samples.count -= taken->first_sample;
    if (alone.samples.count)
        alone.samples.items += taken->first_sample;
    caption_init(&taken->caption, &alone, name);
    taken->info = alone.info;
    taken->unit = alone.info.period ? profile_add_string(profile, "time") : alone.info.event;

    // The next run's figures start afresh, and its weights are not scaled to this one's rate.
    profile->info = (struct profile_info){0};
    profile->notes.count = profile->labels.count = 0;

    const struct diff_side *before = &diff->sides[DIFF_BEFORE];
    if (!taken->weight)
        return error_set(error, "%s has no samples to compare", name);
    if (before->unit && taken->unit && before->unit != taken->unit) {
        error_set(error, "%s counts %s, and %s counts %s", before->caption.title,
                  profile_string(profile, before->unit), name,
                  profile_string(profile, taken->unit));
        error_suggest(error, "record both with the same -e");
        return false;
    }
    return merge_match_clock(&before->info, before->caption.title, &taken->info, name, error);
}

static void merge_tiers(struct profile *profile)
{
    vector_for_each (function, &profile->functions) {
        if (profile->objects.items[function->object].kind == PROFILE_JIT) {
            function->name = tier_plain_name(profile, function->name);
            function->whole_name = tier_plain_name(profile, function->whole_name);
        }
    }
}

// An address means nothing in another build, so all of a rebuilt binary's nameless code is one.
static void merge_nameless(struct profile *profile)
{
    CLEANUP(map_deinit) struct map builds = {0}; // file name -> its build ID, or `several`
    const uint64_t several = UINT64_MAX;
    AUTO_FREE uint32_t *names = must_allocate(profile->objects.count, sizeof *names);
    for (size_t id = 1; id < profile->objects.count; id++) {
        const struct profile_object *object = &profile->objects.items[id];
        if (object->kind != PROFILE_NATIVE || !object->build_id)
            continue;
        AUTO_FREE char *name =
            must_format("[%s]", text_base_name(profile_string(profile, object->path)));
        names[id] = profile_add_string(profile, name);
        uint64_t known = map_get(&builds, names[id]);
        map_put(&builds, names[id],
                known && known != object->build_id ? several : object->build_id);
    }
    vector_for_each (function, &profile->functions)
        if (function->is_unnamed && map_get(&builds, names[function->object]) == several)
            function->name = names[function->object];
}

// The busiest program that ran on one side only, as a string; or 0.
static uint32_t find_unmatched_program(const struct diff *diff, int side)
{
    const struct profile *profile = diff->profile;
    AUTO_FREE uint64_t *weights = must_allocate(profile->strings.count, sizeof *weights);
    const struct diff_side *own = &diff->sides[side], *other = &diff->sides[!side];
    const struct profile_sample *samples = profile->samples.items;
    for (size_t i = own->first_sample; i < own->end_sample; i++)
        weights[profile->threads.items[samples[i].thread].process_name] += samples[i].weight;
    for (size_t i = other->first_sample; i < other->end_sample; i++)
        weights[profile->threads.items[samples[i].thread].process_name] = 0;

    uint32_t busiest = 0;
    for (uint32_t name = 1; name < profile->strings.count; name++)
        if (weights[name] > weights[busiest])
            busiest = name;
    return weights[busiest] > own->weight / 2 ? busiest : 0;
}

// ./old and ./new are one program to whoever compares them.
static void match_tasks(struct diff *diff)
{
    struct profile *profile = diff->profile;
    uint32_t before = find_unmatched_program(diff, DIFF_BEFORE);
    uint32_t after = find_unmatched_program(diff, DIFF_AFTER);
    AUTO_FREE char *text =
        must_format("%s → %s", profile_string(profile, before), profile_string(profile, after));
    uint32_t both = before && after ? profile_add_string(profile, text) : 0;
    vector_for_each (thread, &profile->threads) {
        thread->pid = thread->tid = 0;
        if (both && (thread->process_name == before || thread->process_name == after)) {
            if (thread->name == thread->process_name)
                thread->name = both;
            thread->process_name = both;
        }
    }
}

static void weigh_nodes(struct diff *diff, int side)
{
    const struct tree *tree = &diff->tree;
    for (size_t i = diff->sides[side].first_sample; i < diff->sides[side].end_sample; i++)
        diff->nodes[tree->leaves[i]].self[side] += diff->profile->samples.items[i].weight;
    for (size_t id = tree->nodes.count - 1; id; id--) {
        struct diff_weights *node = &diff->nodes[id];
        node->total[side] += node->self[side];
        diff->nodes[tree->nodes.items[id].parent].total[side] += node->total[side];
    }
}

static uint64_t function_key(const struct tree *tree, uint32_t label)
{
    const struct profile *profile = tree->profile;
    uint32_t function = profile->places.items[tree->labels.items[label].place].function;
    uint32_t kind = profile->objects.items[profile->functions.items[function].object].kind;
    return map_key_pair(tree->labels.items[label].name, kind);
}

static void find_functions(struct diff *diff)
{
    const struct tree *tree = &diff->tree;
    CLEANUP(map_deinit) struct map called = {0}, roots = {0};
    for (uint32_t id = 1; id < diff->profile->threads.count; id++)
        if (outline_root(diff->profile, id))
            map_put(&roots, diff->profile->threads.items[id].process_name, true);
    for (uint32_t id = 1; id < tree->labels.count; id++) {
        enum tree_kind kind = tree->labels.items[id].kind;
        if (tree_kind_is_function(kind) && kind != TREE_INLINED)
            map_put(&called, function_key(tree, id), id);
    }
    for (uint32_t id = 1; id < tree->labels.count; id++) {
        const struct tree_label *label = &tree->labels.items[id];
        if (label->kind != TREE_THREAD &&
            (label->kind != TREE_PROCESS || map_get(&roots, label->name)))
            diff->functions[id] = map_get(&called, function_key(tree, id)) ?: id;
    }
}

static uint32_t weighed_label(const struct diff *diff, uint32_t node)
{
    uint32_t label = diff->tree.nodes.items[node].label;
    return diff->functions[label] ?: label;
}

static void weigh_labels(struct diff *diff)
{
    const struct tree *tree = &diff->tree;
    AUTO_FREE uint32_t *calls_open = must_allocate(tree->labels.count, sizeof *calls_open);
    for (uint32_t last = 0, id; (id = tree_next(tree, last)); last = id) {
        for (; last != tree->nodes.items[id].parent; last = tree->nodes.items[last].parent)
            calls_open[weighed_label(diff, last)]--;
        uint32_t label = weighed_label(diff, id);
        bool is_outermost = !calls_open[label]++;
        for (int side = 0; side < DIFF_SIDES; side++) {
            diff->labels[label].self[side] += diff->nodes[id].self[side];
            if (is_outermost)
                diff->labels[label].total[side] += diff->nodes[id].total[side];
        }
    }
}

void diff_match(struct diff *diff, const struct tree_options *options)
{
    merge_tiers(diff->profile);
    merge_nameless(diff->profile);
    match_tasks(diff);
    tree_init(&diff->tree, diff->profile, options);
    diff->nodes = must_allocate(diff->tree.nodes.count, sizeof *diff->nodes);
    diff->labels = must_allocate(diff->tree.labels.count, sizeof *diff->labels);
    diff->functions = must_allocate(diff->tree.labels.count, sizeof *diff->functions);
    find_functions(diff);
    weigh_nodes(diff, DIFF_BEFORE);
    weigh_nodes(diff, DIFF_AFTER);
    weigh_labels(diff);
}

// The pooled test of two proportions. What counts as evidence is the number of samples taken, not
// the events that they stand for.
struct diff_change diff_compare(const struct diff *diff, const uint64_t weights[DIFF_SIDES])
{
    struct diff_change change = {0};
    double hits = 0, trials = 0, spread = 0;
    for (int i = 0; i < DIFF_SIDES; i++) {
        const struct diff_side *side = &diff->sides[i];
        change.shares[i] = (double)weights[i] / side->weight;
        hits += change.shares[i] * side->count;
        trials += side->count;
        spread += 1.0 / side->count;
    }
    double pooled = hits / trials;
    change.difference = change.shares[DIFF_AFTER] - change.shares[DIFF_BEFORE];
    change.is_noise =
        round(hits) < DIFF_LEAST_SAMPLES ||
        !(fabs(change.difference) > DIFF_NOISE_LIMIT * sqrt(pooled * (1 - pooled) * spread));
    return change;
}
