// Reads folded text, ours and other profilers'. One reader serves all the files that are merged.
#pragma once

#include "profile/imported_names.h"
#include "profile/lines.h"
#include "profile/recording.h"

#define FOLDED_DIFFERENTIAL_FIX \
    "give two profiles, BEFORE and AFTER, or one differential folded file"

struct folded_reader {
    struct profile *profile;
    void (*warn)(const char *format, ...);

    // Private.
    uint32_t first_thread;
    uint64_t total;
    TABLE(struct folded_fraction) fractions;
};

void folded_reader_init(struct folded_reader *reader, struct profile *profile,
                        void (*warn)(const char *format, ...));
void folded_reader_deinit(struct folded_reader *reader);

bool folded_reader_add(struct folded_reader *reader, struct lines *lines,
                       const struct read_request *request, name_shortener *shorten,
                       struct error *error);

// Adds the lines whose counts had fractions. Weights are whole numbers, so where rounding would
// distort the profile, this multiplies every sample added since folded_reader_init, and warns.
void folded_reader_finish(struct folded_reader *reader);

// Whether a line ends in blanks and a number.
bool folded_line_has_count(const char *line);
