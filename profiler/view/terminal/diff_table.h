// A diff as text: the functions whose shares changed most.
#pragma once

#include "view/diff.h"
#include "view/terminal/terminal.h"

// Changes beyond sampling noise come first. They are ranked by functions' own shares, or with
// `by_total` by their shares with callees.
void diff_table_write(const struct diff *diff, bool by_total, size_t limit,
                      const struct terminal *terminal);
