// A function's samples by source line.
#pragma once

#include "profile/profile.h"

struct sampled_line {
    uint32_t file, line; // a string and a number; both 0 for samples whose line is unknown
    uint64_t self, total;
    uint32_t visit; // the last call chain that counted, so that recursion counts once
};

struct function_lines {
    VECTOR(struct sampled_line) list; // by file, and then by line
    uint64_t self, total;             // of the function
    uint64_t whole;                   // of the profile
};

// `name` is a short or whole name. Adds strings to `profile`.
void function_lines_init(struct function_lines *lines, struct profile *profile, uint32_t name);
void function_lines_deinit(struct function_lines *lines);
