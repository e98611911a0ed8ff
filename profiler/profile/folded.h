// Folded text: `process;root;...;leaf COUNT`, one line for each distinct stack.
#pragma once

#include "profile/tree.h"

// The caller checks `stream` for errors.
void folded_write(const struct tree *tree, FILE *stream);

// The same text as one zstd frame.
void folded_write_compressed(const struct tree *tree, FILE *stream);
