// The command line of `flamewalk record`.
#pragma once

#include "record/recorder.h"

struct record_options {
    struct recorder_options recorder;
    struct sampler_target target; // for a command, without its pid
    char **command;
    VECTOR(pid_t) pids;

    uint64_t duration, keep; // 0 if not given
    VECTOR(char *) outputs;  // never empty
    const char *format_name;
    bool is_quiet;
};

// Exits if the command line is wrong, or asks for help.
void record_options_init(struct record_options *options, int argc, char **argv);
void record_options_deinit(struct record_options *options);
