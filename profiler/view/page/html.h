// The interactive flame graph: one HTML file that needs no network. Its source is in page/.
#pragma once

#include "view/diff.h"
#include "view/format.h"

// About how many slices of time the page's timeline shows.
#define HTML_TIME_SLICES 400

void html_write(struct profile *profile, const struct view_options *options, FILE *stream);
void html_write_diff(const struct diff *diff, const struct view_options *options, FILE *stream);
