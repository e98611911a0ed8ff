// A diff as text: the functions that changed most.
#pragma once

#include "view/diff.h"
#include "view/terminal/terminal.h"

// The rows are in the order of diff_rank.
void diff_table_write(const struct diff *diff, bool by_total, size_t limit,
                      const struct terminal *terminal);
