// The command line of `flamewalk record`.
#pragma once

#include "push_options.h"
#include "run_options.h"

struct record_options {
    struct run_options run;
    uint64_t keep;          // 0 if not given
    VECTOR(char *) outputs; // empty only with --push
    const char *format_name;
    struct push_options push;
};

// Exits if the command line is wrong, or asks for help.
void record_options_init(struct record_options *options, int argc, char **argv);
void record_options_deinit(struct record_options *options);
