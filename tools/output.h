// A file that a command was asked to write.
//
// It is opened early, so that a bad path is found before any work is done, but under a temporary
// name: what was at the path stays until `output_publish` puts the new file there in one step.
#pragma once

#include "view/format.h"

struct output {
    char *path; // as given
    const struct format *format;
    FILE *stream;

    // Private.
    char *
        destination; // the path with links resolved; null when writing straight to a device or pipe
    char *temporary; // the file's name until it is published
};

// `format_name` may be null, and `path` may be "-".
bool output_init(struct output *output, const char *path, const char *format_name,
                 struct error *error);

// Discards the file unless it has been published.
void output_deinit(struct output *output);

// Flushes the stream, checks it for errors, and gives the file its name. An earlier recording of
// that name becomes NAME.old. The stream stays open.
bool output_publish(struct output *output, struct error *error);

// Writes the profile in the output's format, and publishes it.
bool output_write(struct output *output, struct profile *profile,
                  const struct view_options *options, struct error *error);
