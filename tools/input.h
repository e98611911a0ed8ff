// What the reading commands share: their FILE arguments, the options that narrow or split a
// profile, and the reading itself.
#pragma once

#include <argp.h>

#include "profile/recording.h"
#include "profile/tree.h"

// A zeroed one takes everything.
struct input_options {
    struct read_request request; // --from and --to; the command sets `time_slices`
    struct tree_options tree;
};

// An argp child for those options. Its input is a `struct input_options`.
extern const struct argp input_argp;

// Adds the files, or flamewalk.zst if there are none, to `profile` and applies the filters to what
// it added. Samples already in the profile keep their places, and never merge with the new ones.
bool input_read(struct profile *profile, char *const *paths, size_t count,
                const struct input_options *options, struct error *error);
