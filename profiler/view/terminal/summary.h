// A profile in a few lines: how much it holds and how far it can be trusted.
#pragma once

#include "profile/profile.h"
#include "view/terminal/terminal.h"

// For the end of a run: the size, the hottest functions and the quality. Adds strings to `profile`.
void summary_write(struct profile *profile, FILE *stream);

// For the top of a report: the command, the size, and the quality with its reasons.
void summary_write_header(const struct profile *profile, const struct terminal *terminal);

// The first `grave` of them are coloured as warnings.
void summary_write_remarks(char *const *remarks, size_t count, size_t grave, int indent,
                           const struct terminal *terminal);
