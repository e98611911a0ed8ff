#include "view/export/path.h"

#include "profile/outline.h"

void path_init(struct path *path, struct profile *profile, const struct tree_options *options)
{
    *path = (struct path){.profile = profile, .options = options};
    tree_init_empty(&path->names, profile);
    path->place_labels = must_allocate(profile->places.count, sizeof *path->place_labels);
}

void path_deinit(struct path *path)
{
    tree_deinit(&path->names);
    vector_deinit(&path->labels);
    vector_deinit(&path->previous);
    free(path->place_labels);
}

static void push_marker(struct path *path, enum tree_kind kind, const char *name)
{
    struct tree_label label = {.name = profile_add_string(path->profile, name), .kind = kind};
    if (name)
        vector_push(&path->labels, tree_add_label(&path->names, label));
}

static void push_leaf_first(struct path *path, const struct profile_sample *sample,
                            bool shows_process)
{
    const struct profile *profile = path->profile;
    push_marker(path, sample->state == PROFILE_SLEEPING ? TREE_SLEEPING : TREE_RUNNABLE,
                outline_state(sample->state));
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller) {
        for (uint32_t place = profile->frames.items[profile->stacks.items[stack].frame].place;
             place; place = profile->places.items[place].caller) {
            if (!path->place_labels[place])
                path->place_labels[place] = tree_label_place(&path->names, place, path->options);
            vector_push(&path->labels, path->place_labels[place]);
        }
    }
    push_marker(path, TREE_TRUNCATED, outline_truncation(sample));
    uint32_t process = profile->threads.items[sample->thread].process_name;
    if (shows_process || !path->labels.count)
        push_marker(path, TREE_PROCESS, process ? profile_string(profile, process) : "[unknown]");
}

void path_move_to(struct path *path, const struct profile_sample *sample, bool shows_process)
{
    label_list spare = path->previous;
    path->previous = path->labels;
    path->labels = spare;
    path->labels.count = 0;
    if (sample)
        push_leaf_first(path, sample, shows_process);

    uint32_t *labels = path->labels.items;
    size_t count = path->labels.count;
    for (size_t i = 0; i < count / 2; i++) {
        uint32_t swapped = labels[i];
        labels[i] = labels[count - 1 - i];
        labels[count - 1 - i] = swapped;
    }
    path->shared = 0;
    while (path->shared < count && path->shared < path->previous.count &&
           labels[path->shared] == path->previous.items[path->shared])
        path->shared++;
}
