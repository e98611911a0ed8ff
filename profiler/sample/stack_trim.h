// Cuts a stack's copy where its frames end. What lies above is often most of the copy: for a main
// thread the arguments, the environment and a random gap of up to 8 KiB, and for another thread
// whatever is mapped next.
#pragma once

#include "sample/event.h"

// Zeroed, it knows no thread.
struct stack_trimmer {
    struct stack_top {
        uint32_t tid;
        uint32_t misses;  // samples in a row that were not cut
        uint64_t address; // the program's first stack pointer, or the thread's descriptor; or 0
        uint64_t mark[2]; // what is there
    } tops[1024];         // by tid, wrapping around
};

// Lowers the sample's `stack_size` if it can, and sets `trimmed_size`.
void stack_trim(struct stack_trimmer *trimmer, struct event *event);
