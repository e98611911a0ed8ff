// A diff as JSON, for scripts. doc/diff.md lists the members.
#pragma once

#include "view/diff.h"

// Every function is listed, in the order of diff_rank. Needs json_check_available.
void diff_json_write(const struct diff *diff, bool by_total, FILE *stream);
