// Finishes the hidden files that a killed run with `--every` left behind.
//
// Such a file's name holds a tag made from its pattern, and its writer holds a lock on it. So a
// later run can tell which files are its own kind, and which of those are abandoned.
#pragma once

#include "rotation.h"

// For the `tag` of an output whose name came from this pattern. Never 0.
uint32_t recovery_tag(const char *pattern);

// Gives each abandoned recording the name that its pattern has for its start, and deletes
// half-written files of other formats. What fails is reported, and left as it is.
void recovery_finish_abandoned(struct rotation *rotation, size_t pattern_count, bool is_quiet);
