// The options that `record` and `compare` share: how to sample, and where to find names.
#pragma once

#include <argp.h>

#include "record/recorder.h"

// An argp child whose input is a zeroed `struct recorder_options`. It sets the defaults.
extern const struct argp sampling_argp;

void sampling_options_deinit(struct recorder_options *options);

// A command line as it would be typed into a shell. The caller frees it.
char *sampling_quote_command(char *const *command);
