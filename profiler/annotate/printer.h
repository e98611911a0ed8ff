// Prints a listing for `annotate`: instructions, their samples, and the source lines between them.
#pragma once

#include "annotate/listing.h"
#include "view/source.h"
#include "view/terminal/terminal.h"

// Unless `shows_all`, long stretches without samples are left out.
void annotation_write(const struct listing *listing, const struct profile *profile,
                      struct source_files *sources, bool shows_all,
                      const struct terminal *terminal);
