// Reads the FILE arguments of the reading commands.
#pragma once

#include "input_options.h"

#define INPUT_DEFAULT_PATH "flamewalk.zst"

// For --help.
#define INPUT_FILES_DOC                        \
    "FILE is a recording (" INPUT_DEFAULT_PATH \
    "), folded text or perf script text; - is standard input. Several are merged."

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
