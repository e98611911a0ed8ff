// The options of `record` that send its intervals to a store.
#pragma once

#include <argp.h>

#include "run_options.h"

struct push_options {
    const char *url; // null if nothing is pushed
    const char *ca_file;
    uint64_t queue_size;
};

// Its input is a zeroed `struct push_options`.
extern const struct argp push_argp;

// Ends the program, as for a mistake in the arguments, if the store would refuse such a recording.
void push_options_check(const struct push_options *options, const struct run_options *run,
                        struct argp_state *state);
