#include "profile/tree.h"

#include <stddef.h>

#include "base/children.h"
#include "base/map.h"
#include "profile/shape.h"

struct builder {
    struct tree *tree;
    struct profile *profile;
    const struct tree_options *options;
    uint32_t *thread_nodes; // by thread
    uint32_t *place_labels; // by place
    uint32_t *shown_stacks; // by stack

    // The node of a stack's leaf, which depends on the node that the stack hangs from. Most stacks
    // hang from only one, and the map is for the rest.
    struct stack_node {
        uint32_t base, node;
    } * stack_nodes;
    struct map more_stack_nodes;
    VECTOR(uint32_t) stacks, places;
};

uint32_t tree_add_label(struct tree *tree, struct tree_label label)
{
    return table_intern_key(&tree->labels, &label, offsetof(struct tree_label, place));
}

uint32_t tree_add_child(struct tree *tree, uint32_t parent, uint32_t label, uint32_t place)
{
    struct tree_node node = {parent, label, .place = place,
                             .depth = tree->nodes.items[parent].depth + 1};
    return table_intern_child(&tree->nodes, parent, &node);
}

static uint32_t add_marker(struct builder *builder, uint32_t parent, enum tree_kind kind,
                           const char *name)
{
    struct tree_label label = {.name = profile_add_string(builder->profile, name), .kind = kind};
    return tree_add_child(builder->tree, parent, tree_add_label(builder->tree, label), 0);
}

// `number` is a pid or tid to show, or 0.
static uint32_t add_task(struct builder *builder, uint32_t parent, enum tree_kind kind,
                         uint32_t name, uint32_t number)
{
    const char *text = name ? profile_string(builder->profile, name) : "[unknown]";
    AUTO_FREE char *numbered = number ? must_format("%s (%u)", text, number) : NULL;
    return add_marker(builder, parent, kind, numbered ? numbered : text);
}

static uint32_t add_thread(struct builder *builder, uint32_t id)
{
    uint32_t *node = &builder->thread_nodes[id];
    if (*node)
        return *node;
    const struct profile_thread *thread = &builder->profile->threads.items[id];
    *node = add_task(builder, 0, TREE_PROCESS, thread->process_name,
                     builder->options->by_process ? thread->pid : 0);
    if (builder->options->by_thread)
        *node = add_task(builder, *node, TREE_THREAD, thread->name, thread->tid);
    return *node;
}

uint32_t tree_label_place(struct tree *tree, uint32_t place, const struct tree_options *options)
{
    static const enum tree_kind kinds[] = {
        [PROFILE_NATIVE] = TREE_NATIVE, [PROFILE_JIT] = TREE_JIT, [PROFILE_KERNEL] = TREE_KERNEL};
    const struct profile *profile = tree->profile;
    const struct profile_place *line = &profile->places.items[place];
    const struct profile_function *function = &profile->functions.items[line->function];
    struct tree_label label = {
        .name =
            options->whole_names && function->whole_name ? function->whole_name : function->name,
        .kind = kinds[profile->objects.items[function->object].kind],
        .place = place,
    };
    if (line->caller && !(options->merge_tiers && label.kind == TREE_JIT))
        label.kind = TREE_INLINED;
    return tree_add_label(tree, label);
}

static uint32_t add_frame(struct builder *builder, uint32_t node, uint32_t frame)
{
    const struct profile *profile = builder->profile;
    const struct tree_options *options = builder->options;
    for (uint32_t id = profile->frames.items[frame].place; id;
         id = profile->places.items[id].caller)
        vector_push(&builder->places, id);
    while (builder->places.count) {
        uint32_t id = builder->places.items[--builder->places.count];
        if (!builder->place_labels[id])
            builder->place_labels[id] = tree_label_place(builder->tree, id, options);
        node = tree_add_child(builder->tree, node, builder->place_labels[id], id);
    }
    return node;
}

static uint32_t recall_stack(const struct builder *builder, uint32_t base, uint32_t stack)
{
    const struct stack_node *first = &builder->stack_nodes[stack];
    if (!first->base || first->base == base)
        return first->node;
    return map_get(&builder->more_stack_nodes, map_key_pair(base, stack));
}

static void remember_stack(struct builder *builder, uint32_t base, uint32_t stack, uint32_t node)
{
    if (!builder->stack_nodes[stack].base)
        builder->stack_nodes[stack] = (struct stack_node){base, node};
    else
        map_put(&builder->more_stack_nodes, map_key_pair(base, stack), node);
}

static uint32_t add_stack(struct builder *builder, uint32_t base, uint32_t stack)
{
    const struct profile_stack *stacks = builder->profile->stacks.items;
    uint32_t node = base;
    for (; stack; stack = stacks[stack].caller) {
        uint32_t known = recall_stack(builder, base, stack);
        if (known) {
            node = known;
            break;
        }
        vector_push(&builder->stacks, stack);
    }
    while (builder->stacks.count) {
        stack = builder->stacks.items[--builder->stacks.count];
        node = add_frame(builder, node, stacks[stack].frame);
        remember_stack(builder, base, stack, node);
    }
    return node;
}

static uint32_t add_sample(struct builder *builder, const struct profile_sample *sample)
{
    uint32_t node = add_thread(builder, sample->thread);
    if (profile_is_truncated(sample))
        node = add_marker(builder, node, TREE_TRUNCATED, "[truncated]");
    node = add_stack(builder, node, builder->shown_stacks[sample->stack]);
    if (sample->state == PROFILE_SLEEPING)
        node = add_marker(builder, node, TREE_SLEEPING, "[sleeping]");
    if (sample->state == PROFILE_RUNNABLE)
        node = add_marker(builder, node, TREE_RUNNABLE, "[runnable]");
    builder->tree->nodes.items[node].self += sample->weight;
    return node;
}

static int compare_labels(const void *a, const void *b, void *context)
{
    const struct tree *tree = context;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = strcmp(tree_label_name(tree, left), tree_label_name(tree, right));
    return order ? order : COMPARE(tree->labels.items[left].kind, tree->labels.items[right].kind);
}

// For each label, its place in order of name. Labels are far fewer than nodes.
static uint32_t *rank_labels(const struct tree *tree)
{
    AUTO_FREE uint32_t *order = must_allocate(tree->labels.count, sizeof *order);
    for (uint32_t label = 0; label < tree->labels.count; label++)
        order[label] = label;
    qsort_r(order, tree->labels.count, sizeof *order, compare_labels, (void *)tree);
    uint32_t *ranks = must_allocate(tree->labels.count, sizeof *ranks);
    for (uint32_t rank = 0; rank < tree->labels.count; rank++)
        ranks[order[rank]] = rank;
    return ranks;
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

// Goes through the nodes in the order in which they lie in memory, which matters in a large tree.
void tree_link(struct tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    AUTO_FREE uint32_t *ranks = rank_labels(tree);
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        nodes[node].first_child = 0;
        nodes[node].next_sibling = nodes[nodes[node].parent].first_child;
        nodes[nodes[node].parent].first_child = node;
    }

    VECTOR(uint64_t) children = {0}; // each one's rank, and its number
    vector_for_each (parent, &tree->nodes) {
        if (!nodes[parent->first_child].next_sibling)
            continue;
        for (uint32_t node = parent->first_child; node; node = nodes[node].next_sibling)
            vector_push(&children, map_key_pair(ranks[nodes[node].label], node));
        vector_sort(&children, compare_numbers);
        for (parent->first_child = 0; children.count;) {
            uint32_t node = children.items[--children.count];
            nodes[node].next_sibling = parent->first_child;
            parent->first_child = node;
        }
    }
    vector_deinit(&children);
}

void tree_init_empty(struct tree *tree, struct profile *profile)
{
    *tree = (struct tree){.profile = profile};
    table_init(&tree->labels);
    table_init(&tree->nodes);
    tree->labels.items[0].name = profile_add_string(profile, "all");
}

void tree_init(struct tree *tree, struct profile *profile, const struct tree_options *options)
{
    tree_init_empty(tree, profile);
    tree->leaves = must_allocate(profile->samples.count, sizeof *tree->leaves);

    struct builder builder = {.tree = tree, .profile = profile, .options = options};
    builder.shown_stacks = shape_map_stacks(
        profile, &(struct shape){options->no_inlined, options->no_kernel, options->no_runtime});
    builder.thread_nodes = must_allocate(profile->threads.count, sizeof *builder.thread_nodes);
    builder.place_labels = must_allocate(profile->places.count, sizeof *builder.place_labels);
    builder.stack_nodes = must_allocate(profile->stacks.count, sizeof *builder.stack_nodes);
    vector_reserve(&tree->nodes, profile->stacks.count);
    for (size_t i = 0; i < profile->samples.count; i++)
        tree->leaves[i] = add_sample(&builder, &profile->samples.items[i]);
    free(builder.shown_stacks);
    free(builder.thread_nodes);
    free(builder.place_labels);
    free(builder.stack_nodes);
    map_deinit(&builder.more_stack_nodes);
    vector_deinit(&builder.stacks);
    vector_deinit(&builder.places);

    for (size_t id = tree->nodes.count - 1; id; id--) {
        struct tree_node *node = &tree->nodes.items[id];
        node->total += node->self;
        tree->nodes.items[node->parent].total += node->total;
    }
    tree_link(tree);
}

void tree_deinit(struct tree *tree)
{
    table_deinit(&tree->labels);
    table_deinit(&tree->nodes);
    free(tree->leaves);
    *tree = (struct tree){0};
}

uint32_t tree_next(const struct tree *tree, uint32_t node)
{
    const struct tree_node *nodes = tree->nodes.items;
    if (nodes[node].first_child)
        return nodes[node].first_child;
    while (node && !nodes[node].next_sibling)
        node = nodes[node].parent;
    return nodes[node].next_sibling;
}

const char *tree_label_name(const struct tree *tree, uint32_t label)
{
    return profile_string(tree->profile, tree->labels.items[label].name);
}

const char *tree_kind_suffix(enum tree_kind kind)
{
    switch (kind) {
    case TREE_INLINED:
        return "_[i]";
    case TREE_JIT:
        return "_[j]";
    case TREE_KERNEL:
        return "_[k]";
    default:
        return "";
    }
}
