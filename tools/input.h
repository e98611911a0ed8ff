// What the reading commands share: their FILE arguments, the options that narrow or split a
// profile, and the reading itself.
#pragma once

#include <argp.h>

#include "profile/filter.h"
#include "profile/recording.h"
#include "profile/tree.h"

#define INPUT_DEFAULT_PATH "flamewalk.zst"

// For --help.
#define INPUT_FILES_DOC                        \
    "FILE is a recording (" INPUT_DEFAULT_PATH \
    "), folded text or perf script text; - is standard input. Several are merged."

// A zeroed one takes everything.
struct input_options {
    struct read_request request; // the command sets `time_slices`
    struct tree_options tree;
    struct filter filter;
};

// Argp children for those options, with and without --split. Their input is a
// `struct input_options`.
extern const struct argp input_argp, input_unsplit_argp;

// For the commands' own options. Each ends the program if `text` is bad. A limit of 0 gives
// UINT64_MAX.
uint64_t input_parse_limit(struct argp_state *state, const char *text);
bool input_is_first_choice(struct argp_state *state, const char *option, const char *text,
                           const char *first, const char *second);

// Adds the files, or flamewalk.zst if there are none, to `profile` and applies the filters to what
// it added. Samples already in the profile keep their places, and never merge with the new ones.
// Says on standard error when a file was cut or damaged, or the filters left nothing.
bool input_read(struct profile *profile, char *const *paths, size_t count,
                const struct input_options *options, struct error *error);

// Likewise adds, and empties, what reading `path` left in the request's `second_side`.
bool input_read_second_side(struct profile *profile, const char *path,
                            const struct input_options *options, struct error *error);

// Whether `path` is one of the files that `input_read` would read, by whatever name.
bool input_includes(char *const *paths, size_t count, const char *path);
