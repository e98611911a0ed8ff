// The interactive flame graph: one HTML file that needs no network. Its source is in page/.
#pragma once

#include "view/diff.h"
#include "view/options.h"
#include "view/page/html_tables.h"

void html_write(struct profile *profile, const struct view_options *options, FILE *stream);
void html_write_diff(const struct diff *diff, const struct view_options *options, FILE *stream);
