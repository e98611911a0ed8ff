// Brings stacks into the processor's cache before they are followed to their roots. In a large
// profile each step of that waits for memory, and only the steps of different stacks can overlap.
#pragma once

#include <sys/param.h>

#include "profile/profile.h"

#define PREFETCH_COUNT 32

// For a loop over `count` items. Call it for each `index`, in order. `stack_of_item` is an
// expression in the variable that `item` names.
#define prefetch_stacks(profile, index, count, item, stack_of_item)                          \
    do {                                                                                     \
        if ((index) % PREFETCH_COUNT)                                                        \
            break;                                                                           \
        uint32_t stacks_[PREFETCH_COUNT] = {0};                                              \
        for (size_t item = (index); (item) < MIN(count, (index) + PREFETCH_COUNT); (item)++) \
            stacks_[(item) % PREFETCH_COUNT] = (stack_of_item);                              \
        prefetch_together(profile, stacks_);                                                 \
    } while (0)

// Changes `stacks`.
void prefetch_together(const struct profile *profile, uint32_t stacks[PREFETCH_COUNT]);
