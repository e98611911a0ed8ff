#include "view/export/path.h"

#include "profile/markers.h"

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

static uint32_t label_marker(struct path *path, enum tree_kind kind, const char *name)
{
    struct tree_label label = {.name = profile_add_string(path->profile, name), .kind = kind};
    return name ? tree_add_label(&path->names, label) : 0;
}

struct path_markers path_label_markers(struct path *path, const struct profile_sample *sample,
                                       bool shows_process)
{
    struct path_markers markers = {0};
    markers.state =
        label_marker(path, sample->state == PROFILE_SLEEPING ? TREE_SLEEPING : TREE_RUNNABLE,
                     marker_state(sample->state));
    markers.truncation = label_marker(path, TREE_TRUNCATED, marker_truncation(sample));
    uint32_t process = path->profile->threads.items[sample->thread].process_name;
    if (shows_process || !(sample->stack || markers.state || markers.truncation))
        markers.process = label_marker(
            path, TREE_PROCESS, process ? profile_string(path->profile, process) : "[unknown]");
    return markers;
}

uint32_t path_label_place(struct path *path, uint32_t place)
{
    if (!path->place_labels[place])
        path->place_labels[place] = tree_label_place(&path->names, place, path->options);
    return path->place_labels[place];
}

static void push(struct path *path, uint32_t label)
{
    if (label)
        vector_push(&path->labels, label);
}

static void push_leaf_first(struct path *path, const struct profile_sample *sample,
                            bool shows_process)
{
    const struct profile *profile = path->profile;
    struct path_markers markers = path_label_markers(path, sample, shows_process);
    push(path, markers.state);
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller)
        for (uint32_t place = profile->frames.items[profile->stacks.items[stack].frame].place;
             place; place = profile->places.items[place].caller)
            push(path, path_label_place(path, place));
    push(path, markers.truncation);
    push(path, markers.process);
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
