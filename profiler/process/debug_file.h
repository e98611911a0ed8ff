// Finds a binary's separate debug file.
#pragma once

#include "process/object.h"

// Searches this machine by build ID and by debuglink, and returns a descriptor of a file that
// matches the binary, or -1. Safe on any thread.
int debug_file_open(const struct object *object);
