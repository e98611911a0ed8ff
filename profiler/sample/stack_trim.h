// Cuts a main thread's stack copy where its frames end. Above them lie the arguments, the
// environment and a random gap of up to 8 KiB, which are often most of the copy.
#pragma once

#include "sample/event.h"

// Zeroed, it knows no process.
struct stack_trimmer {
    struct stack_start {
        uint32_t pid;
        uint32_t misses;       // samples in a row that were not cut
        uint64_t address;      // the program's first stack pointer, or 0
        uint64_t arguments[2]; // what is there: argc and argv[0]
    } starts[256];             // by pid, wrapping around
};

// Lowers the sample's `stack_size` if it can, and sets `trimmed_size`.
void stack_trim(struct stack_trimmer *trimmer, struct event *event);
