// The options that `record` and `top` share: what to profile, and for how long.
#pragma once

#include <argp.h>

#include "record/recorder.h"

#define DELAY_UNTIL_ENABLED UINT64_MAX

struct run_options {
    struct recorder_options recorder;
    struct sampler_target target; // for a command, without its pid
    char **command;
    VECTOR(pid_t) pids;

    uint64_t delay, duration; // 0 if not given
    const char *control;
    bool is_quiet;
};

// An argp child whose input is a zeroed `struct run_options`. Parse with ARGP_IN_ORDER.
extern const struct argp run_argp;

#define RUN_ARGUMENTS_DOC "[--] COMMAND...\n-p PID[,PID] | --cgroup PATH | -a"

// For --every. Ends the program if `text` is bad.
uint64_t run_parse_interval(struct argp_state *state, const char *text);

void run_options_deinit(struct run_options *options);
