// Brings stacks into the processor's cache before they are followed to their roots. In a large
// profile each step of that waits for memory, and only the steps of different stacks can overlap.
#pragma once

#include "profile/profile.h"

#define PREFETCH_COUNT 32

// For a loop over `count` items in which item `j` has the stack `stack_of_j`. Call it for each
// `index`, in order.
#define prefetch_stacks(profile, index, count, stack_of_j)                                 \
    do {                                                                                   \
        if ((index) % PREFETCH_COUNT)                                                      \
            break;                                                                         \
        uint32_t stacks_[PREFETCH_COUNT] = {0};                                            \
        for (size_t j = (index); j < (count) && j < (index) + (size_t)PREFETCH_COUNT; j++) \
            stacks_[j % PREFETCH_COUNT] = (stack_of_j);                                    \
        prefetch_together(profile, stacks_);                                               \
    } while (0)

// Changes `stacks`.
void prefetch_together(const struct profile *profile, uint32_t stacks[PREFETCH_COUNT]);
