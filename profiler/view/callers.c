// The whole inverted tree can be far larger than the profile, so it grows a level at a time, and
// only from nodes that are heavy enough.

#include "view/callers.h"

#include "base/text.h"
#include "view/calls.h"

// A call chain on its way through the tree.
struct climber {
    struct call_cursor cursor;
    uint32_t node;
    bool is_running;
};

struct builder {
    struct tree *tree;
    struct profile *profile;
    const struct ranking_request *request;
    uint32_t *place_labels;
    VECTOR(struct climber) climbers;
};

static uint32_t label_place(struct builder *builder, uint32_t id, enum ranking_key key)
{
    struct profile *profile = builder->profile;
    struct tree_options options = {.whole_names = builder->request->whole_names};
    uint32_t plain = tree_label_place(builder->tree, id, &options);
    struct tree_label label = builder->tree->labels.items[plain];
    const struct profile_place *place = &profile->places.items[id];
    uint32_t path = profile->objects.items[profile->functions.items[place->function].object].path;
    AUTO_FREE char *name = NULL;
    if (key == RANKING_LINE && place->file && place->line)
        name = must_format("%s (%s:%u)", profile_string(profile, label.name),
                           text_base_name(profile_string(profile, place->file)), place->line);
    if (key == RANKING_OBJECT)
        name = must_duplicate(path ? text_base_name(profile_string(profile, path)) : "[unknown]");
    if (!name)
        return plain;
    label.name = profile_add_string(profile, name);
    if (key == RANKING_OBJECT)
        label.kind = TREE_NATIVE;
    return tree_add_label(builder->tree, label);
}

static uint32_t label_at(struct builder *builder, const struct call_cursor *cursor)
{
    if (cursor->marker)
        return tree_add_label(builder->tree, (struct tree_label){cursor->marker, TREE_PROCESS, 0});
    uint32_t *label = &builder->place_labels[cursor->place];
    if (!*label)
        *label = label_place(builder, cursor->place, builder->request->key);
    return *label;
}

static void climb(struct builder *builder, struct climber climber, uint32_t label)
{
    climber.node = tree_add_child(builder->tree, climber.node, label, climber.cursor.place);
    struct tree_node *node = &builder->tree->nodes.items[climber.node];
    node->total += climber.cursor.rest.weight;
    node->self += climber.is_running ? climber.cursor.rest.weight : 0;
    vector_push(&builder->climbers, climber);
}

void callers_init(struct tree *tree, struct profile *profile, const struct profile_sample *samples,
                  size_t count, const struct ranking_request *request, double least_share)
{
    CLEANUP(call_chains_deinit) struct call_chains chains;
    call_chains_init(&chains, profile, samples, count, request->no_runtime);
    tree_init_empty(tree, profile);
    tree->is_inverted = true;
    tree->nodes.items[0].total = chains.weight;
    struct builder builder = {.tree = tree, .profile = profile, .request = request};
    builder.place_labels = must_allocate(profile->places.count, sizeof *builder.place_labels);

    uint32_t function =
        tree_add_label(tree, (struct tree_label){request->function, TREE_NATIVE, 0});
    for (size_t id = 1; id < chains.list.count; id++) {
        struct outermost_call found;
        if (call_chain_find(profile, call_chains_visit(&chains, profile, id), request->function,
                            &found))
            climb(&builder, (struct climber){found.call, 0, found.is_running}, function);
    }
    double least_weight = least_share * vector_last(&tree->nodes).total;
    while (builder.climbers.count) {
        size_t climbers = builder.climbers.count;
        builder.climbers.count = 0;
        for (size_t i = 0; i < climbers; i++) {
            struct climber climber = builder.climbers.items[i];
            if (tree->nodes.items[climber.node].total >= least_weight &&
                call_cursor_next(profile, &climber.cursor))
                climb(&builder, climber, label_at(&builder, &climber.cursor));
        }
    }
    tree_link(tree);
    free(builder.place_labels);
    vector_deinit(&builder.climbers);
}
