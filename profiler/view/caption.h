// What stands above a picture: which run it shows, and how far it can be trusted.
#pragma once

#include "profile/profile.h"

// Reads as `value` then `label`: "99.8%" "of stacks complete".
struct caption_fact {
    char *value, *label;
    bool is_poor; // it deserves a warning colour
};

// All of its text is clean, in the sense of text_clean.
struct caption {
    char *title;
    VECTOR(struct caption_fact) facts;
    VECTOR(char *) details; // sentences for whoever asks, such as why walks ended early
    VECTOR(char *) remarks; // sentences for everyone: see `struct quality`
    size_t grave_remarks;
};

// A null `title` stands for the profile's command.
void caption_init(struct caption *caption, const struct profile *profile, const char *title);
void caption_deinit(struct caption *caption);

// The facts on one line, after `role` and the title unless `role` is null. The caller frees it.
char *caption_line(const struct caption *caption, const char *role);
