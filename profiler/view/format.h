// The output formats: one table, shared by every command that writes a profile.
#pragma once

#include "base/error.h"
#include "view/options.h"

struct diff;

struct format {
    const char *name;   // for --format
    const char *ending; // of a file's name
    bool is_recording;
    bool is_json;
    uint32_t time_slices; // how much of time it shows, as in `struct read_request`

    // May add strings to the profile. The caller checks `stream` for errors.
    void (*write)(struct profile *profile, const struct view_options *options, FILE *stream);

    // Null if it cannot show two runs.
    void (*write_diff)(const struct diff *diff, const struct view_options *options, FILE *stream);
};

// The format called `name` or, if that is null, the one that `path` ends like; "-" is folded text.
// Fails if there is none.
const struct format *format_choose(const char *name, const char *path, struct error *error);
