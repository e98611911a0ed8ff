// A binary's unwind tables, for the thread that walks stacks.
#pragma once

#include "elf/binary.h"

struct unwind_tables *frame_tables_of(struct binary *binary);

// Takes up a debug file that the tables asked for before it had been found. Returns whether they
// have gained from it, so that unwinders must forget what they learnt without it.
bool frame_tables_update(struct binary *binary);
