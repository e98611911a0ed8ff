// Gives what is the same code in two runs the same name in both.
#pragma once

#include "view/diff_runs.h"

// Rewrites process and thread ids, the main program's name, the tiers and addresses in JIT
// functions' names, the paths and positions in those, and the addresses that stand in for names in
// a binary that was rebuilt.
void diff_unify_names(struct diff *diff);
