// A file that a command was asked to write.
//
// Its path is checked early, so that a bad one is found before any work is done. It is written
// under a temporary name: what was at the path stays until the new file takes its place in one
// step.
#pragma once

#include <argp.h>

#include "view/format.h"

// How a file's temporary name starts, given its `tag`.
#define OUTPUT_HIDDEN_PREFIX ".flamewalk-%08x-"

struct output {
    char *path; // as given
    const struct format *format;
    FILE *stream; // once it is open

    // Set before then for a file of a series, which never replaces another. See recovery.h.
    uint32_t tag;

    // Private.
    char *destination; // the path with links resolved; null for a device or a pipe
    char *temporary;   // the file's name until it is published
};

typedef VECTOR(struct output) output_list;

// `format_name` may be null, and `path` may be "-".
bool output_init(struct output *output, const char *path, const char *format_name,
                 struct error *error);

// Discards the file unless it has been published.
void output_deinit(struct output *output);

// Whether it is an ordinary file, not a device or a pipe.
bool output_is_file(const struct output *output);

bool output_is_same(const struct output *a, const struct output *b);

// Sets `stream`, which for an ordinary file can be read back too.
bool output_open(struct output *output, struct error *error);

// Describes the failure in errno, and returns false.
bool output_set_error(const struct output *output, struct error *error);

// Flushes the stream, checks it for errors, and gives the file its name. An earlier recording of
// that name becomes NAME.old, except in a series, where this one is numbered. The stream stays
// open.
bool output_publish(struct output *output, struct error *error);

// Writes the profile in the output's format, and publishes it.
bool output_write(struct output *output, struct profile *profile,
                  const struct view_options *options, struct error *error);

// `path` with "_0002" or the like before its ending. The caller frees it.
char *output_number_path(const char *path, unsigned number);

// As format_choose, but a failure ends the program as a mistake in the arguments.
const struct format *output_parse_format(struct argp_state *state, const char *name,
                                         const char *path);
