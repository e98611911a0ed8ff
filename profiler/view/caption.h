// What stands above a picture or a table: which run it shows, and how far it can be trusted.
#pragma once

#include "profile/quality.h"

// Reads as `value` then `label`: "99.8%" "of stacks complete".
struct caption_fact {
    char *value, *label;
    bool is_poor; // it deserves a warning colour
};

// All of its text is clean, in the sense of text_clean.
struct caption {
    char *title;
    struct quality quality; // the figures behind the text, and the remarks for everyone
    VECTOR(struct caption_fact) facts;
    VECTOR(char *) details; // for whoever asks: the labels, and why walks ended early

    // In each list, what is about the run comes before what is about its quality.
    size_t run_facts, run_details;
};

// A null `title` stands for the profile's command.
void caption_init(struct caption *caption, const struct profile *profile, const char *title);
void caption_deinit(struct caption *caption);

// The unit to write after `weight`: "sample" for 1, and otherwise as profile_unit.
const char *caption_unit(const struct profile *profile, uint64_t weight);

// The facts on one line, after `role` and the title unless `role` is null. The caller frees it.
char *caption_line(const struct caption *caption, const char *role);

// Likewise, only the facts about quality.
char *caption_quality_line(const struct caption *caption);
