// A ranking as a table.
#pragma once

#include "view/ranking.h"
#include "view/terminal/terminal.h"

// Writes a heading and the first `limit` rows.
void ranking_write(const struct ranking *ranking, size_t limit, const struct terminal *terminal);
