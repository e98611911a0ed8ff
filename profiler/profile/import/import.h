// Merges inputs into a profile: recordings, folded text and `perf script` text, told apart by what
// they hold and never by their names.
#pragma once

#include "profile/import/folded_parser.h"
#include "profile/import/perf_script.h"

// Of what is read into memory whole: zstd text, and a recording that is gzipped or in a pipe.
#define IMPORT_MAX_SIZE (UINT64_C(4) << 30)

struct import {
    struct profile *profile;
    const struct read_request *request;
    void (*warn)(const char *format, ...);
    name_shortener *shorten; // null unless the caller sets it
    bool was_empty;          // the latest input had no bytes at all

    // Private.
    size_t inputs;
    struct folded_parser folded;
};

void import_init(struct import *import, struct profile *profile, const struct read_request *request,
                 void (*warn)(const char *format, ...));
void import_deinit(struct import *import);

// Reads a file or a pipe to its end. `name` is for messages.
bool import_read(struct import *import, int descriptor, const char *name, struct error *error);

// Call this after the last input.
void import_finish(struct import *import);
