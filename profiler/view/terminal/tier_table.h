// The split between tiers as a table.
#pragma once

#include "view/terminal/terminal.h"
#include "view/tier_split.h"

// Writes a heading and the first `limit` functions. Their shares are of `whole`.
void tier_table_write(const struct tier_split *split, const struct profile *profile, uint64_t whole,
                      size_t limit, const struct terminal *terminal);
