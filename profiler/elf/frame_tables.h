// A binary's unwind tables, for the thread that walks stacks.
#pragma once

#include "elf/binary.h"

struct unwind_tables *frame_tables_of(struct binary *binary);

// Loads a debug file that the tables asked for before it had been found. Returns whether it added
// call-frame information, in which case unwinders must drop their cached rules.
bool frame_tables_update(struct binary *binary);
