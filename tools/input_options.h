// The options that choose a profile's samples and shape its stacks.
#pragma once

#include <argp.h>

#include "profile/filter.h"
#include "profile/recording.h"

// A zeroed one takes everything.
struct input_options {
    struct read_request request; // the command sets `time_slices`
    struct tree_options tree;
    struct filter filter;

    // --runtime show sets this, and --runtime hide sets `tree.no_runtime`. With neither, views hide
    // a runtime's frames and exports keep them.
    bool shows_runtime;
};

// Argp children for those options, with and without --split. Their input is a
// `struct input_options`.
extern const struct argp input_argp, input_unsplit_argp;

// Likewise, only the options that shape stacks, for a command that reads no file.
extern const struct argp input_shape_argp;

// For the commands' own options. Each ends the program if `text` is bad. A limit of 0 gives
// UINT64_MAX.
uint64_t input_parse_limit(struct argp_state *state, const char *text);
bool input_is_first_choice(struct argp_state *state, const char *option, const char *text,
                           const char *first, const char *second);

// A number from 0 to `most`, which may end in "%".
double input_parse_percent(struct argp_state *state, const char *option, const char *text,
                           double most);

// Returns `path`, which must be a directory.
const char *input_parse_directory(struct argp_state *state, const char *option, const char *path);

// The options that leave samples out, as they could be typed; "" if there are none. The caller
// frees it.
char *input_describe_filters(const struct input_options *options);
