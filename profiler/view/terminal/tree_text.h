// The call tree as indented text.
#pragma once

#include "profile/tree.h"
#include "view/terminal/terminal.h"

// Leaves out nodes with less than `least_share` of the weight, a fraction. In an inverted tree,
// that is of the weight of its function.
void tree_text_write(const struct tree *tree, double least_share, const struct terminal *terminal);
