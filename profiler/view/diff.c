#include "view/diff.h"

#include <math.h>
#include <sys/param.h>

#include "base/map.h"
#include "profile/markers.h"
#include "profile/merge.h"
#include "view/diff_match.h"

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
    free(diff->squares);
    free(diff->functions);
}

bool diff_take_side(struct diff *diff, int side, const char *name, struct error *error)
{
    struct profile *profile = diff->profile;
    struct diff_side *taken = &diff->sides[side];
    taken->first_sample = side == DIFF_AFTER ? diff->sides[DIFF_BEFORE].end_sample : 0;
    taken->end_sample = profile->samples.count;
    for (size_t i = taken->first_sample; i < taken->end_sample; i++)
        taken->weight += profile->samples.items[i].weight;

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

static bool continues_wait(const struct profile_sample *last, const struct profile_sample *next,
                           uint64_t period)
{
    return next->state == last->state && next->stack == last->stack &&
           next->thread == last->thread && next->time <= last->time + (last->weight + 1) * period;
}

// A recording holds a long wait as many samples. Together they get the square of its length.
static void find_squares(struct diff *diff, struct diff_side *side)
{
    const struct profile_sample *samples = diff->profile->samples.items;
    AUTO_FREE struct open_wait {
        const struct profile_sample *last;
        double weight;
    } *waits = must_allocate(diff->profile->threads.count, sizeof *waits);
    for (size_t i = side->first_sample; i < side->end_sample; i++) {
        const struct profile_sample *sample = &samples[i];
        struct open_wait *wait = &waits[sample->thread];
        double weight = sample->weight;
        if (sample->state == PROFILE_RUNNING || !side->info.period) {
            diff->squares[i] = weight * weight / MAX(sample->count, 1);
        } else {
            if (!wait->last || !continues_wait(wait->last, sample, side->info.period))
                wait->weight = 0;
            diff->squares[i] = weight * (2 * wait->weight + weight);
            wait->weight += weight;
        }
        wait->last = sample;
        side->squares += diff->squares[i];
    }
}

static void add_amount(struct diff_amount *sum, const struct diff_amount *added)
{
    for (int side = 0; side < DIFF_SIDES; side++) {
        sum->weight[side] += added->weight[side];
        sum->squares[side] += added->squares[side];
    }
}

static void weigh_nodes(struct diff *diff)
{
    const struct tree *tree = &diff->tree;
    for (size_t i = 0; i < diff->profile->samples.count; i++) {
        int side = i >= diff->sides[DIFF_AFTER].first_sample;
        struct diff_amount *self = &diff->nodes[tree->leaves[i]].self;
        self->weight[side] += diff->profile->samples.items[i].weight;
        self->squares[side] += diff->squares[i];
    }
    for (size_t id = tree->nodes.count - 1; id; id--) {
        struct diff_weights *node = &diff->nodes[id];
        add_amount(&node->total, &node->self);
        add_amount(&diff->nodes[tree->nodes.items[id].parent].total, &node->total);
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
        if (marker_root(diff->profile, id))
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
        add_amount(&diff->labels[label].self, &diff->nodes[id].self);
        if (!calls_open[label]++)
            add_amount(&diff->labels[label].total, &diff->nodes[id].total);
    }
}

void diff_match(struct diff *diff, const struct tree_options *options)
{
    diff->squares = must_allocate(diff->profile->samples.count, sizeof *diff->squares);
    array_for_each (side, diff->sides)
        find_squares(diff, side);
    diff_unify_names(diff);
    tree_init(&diff->tree, diff->profile, options);
    diff->nodes = must_allocate(diff->tree.nodes.count, sizeof *diff->nodes);
    diff->labels = must_allocate(diff->tree.labels.count, sizeof *diff->labels);
    diff->functions = must_allocate(diff->tree.labels.count, sizeof *diff->functions);
    find_functions(diff);
    weigh_nodes(diff);
    weigh_labels(diff);
}

static int compare_rows(const void *a, const void *b)
{
    const struct diff_row *left = a, *right = b;
    return COMPARE(left->change.is_noise, right->change.is_noise)
               ?: COMPARE(fabs(right->change.difference), fabs(left->change.difference))
               ?: strcmp(left->name, right->name);
}

void diff_rank(const struct diff *diff, bool by_total, diff_rows *rows)
{
    for (uint32_t label = 1; label < diff->tree.labels.count; label++) {
        const struct diff_weights *weights = &diff->labels[label];
        if (diff->functions[label] == label)
            vector_push(rows, (struct diff_row){
                                  label, tree_label_name(&diff->tree, label),
                                  diff_compare(diff, by_total ? &weights->total : &weights->self)});
    }
    vector_sort(rows, compare_rows);
}
