// One sample at a time as its path in the call tree, without building that tree. The tree of a
// large profile takes several times the profile's memory.
#pragma once

#include "profile/tree.h"

typedef VECTOR(uint32_t) label_list;

struct path {
    struct tree names; // has the labels seen so far, and no nodes
    label_list labels; // of the current sample, root first
    label_list previous;
    size_t shared; // how many labels the two begin with in common

    struct profile *profile;

    // Private.
    const struct tree_options *options;
    uint32_t *place_labels;
};

// Adds strings to `profile`. Frames are named as `options` says, but none is left out.
void path_init(struct path *path, struct profile *profile, const struct tree_options *options);
void path_deinit(struct path *path);

// Null gives the empty path. A path starts with the sample's process if `shows_process`, or if it
// would have nothing else.
void path_move_to(struct path *path, const struct profile_sample *sample, bool shows_process);

// The labels of that path, for one who puts it together in another way.
struct path_markers {
    uint32_t process, truncation, state; // 0 where absent; the stack comes before the last
};

struct path_markers path_label_markers(struct path *path, const struct profile_sample *sample,
                                       bool shows_process);
uint32_t path_label_place(struct path *path, uint32_t place);
