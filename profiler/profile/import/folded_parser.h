// Reads folded text, ours and other profilers'. One reader serves all the files that are merged.
#pragma once

#include "profile/import/lines.h"
#include "profile/import/names.h"
#include "profile/recording.h"

#define FOLDED_DIFFERENTIAL_FIX \
    "give two profiles, BEFORE and AFTER, or one differential folded file"

struct folded_parser {
    struct profile *profile;
    void (*warn)(const char *format, ...);

    // Private.
    uint32_t first_thread;
    uint64_t total;
    TABLE(struct folded_fraction) fractions;
};

void folded_parser_init(struct folded_parser *reader, struct profile *profile,
                        void (*warn)(const char *format, ...));
void folded_parser_deinit(struct folded_parser *reader);

bool folded_parser_add(struct folded_parser *reader, struct lines *lines,
                       const struct read_request *request, name_shortener *shorten,
                       struct error *error);

// Adds the lines whose counts had fractions. Weights are whole numbers, so where rounding would
// distort the profile, this multiplies every sample added since folded_parser_init, and warns.
void folded_parser_finish(struct folded_parser *reader);

// Whether a line ends in blanks and a number.
bool folded_line_has_count(const char *line);
