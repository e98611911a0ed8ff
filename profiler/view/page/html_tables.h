// The tables of the page's data. It gets only what the samples refer to, and no addresses.
#pragma once

#include "view/diff.h"
#include "view/source.h"

// About how many slices of time the page's timeline shows.
#define HTML_TIME_SLICES 400

// Writes them as members of an object, each after a comma. `diff` and `sources` may be null.
void html_tables_write(struct profile *profile, const struct diff *diff,
                       struct source_files *sources, FILE *stream);
