#include "view/prefetch.h"

void prefetch_together(const struct profile *profile, uint32_t stacks[PREFETCH_COUNT])
{
    for (size_t count = PREFETCH_COUNT, left; count; count = left) {
        left = 0;
        for (size_t i = 0; i < count; i++) {
            stacks[left] = profile->stacks.items[stacks[i]].caller;
            left += stacks[left] != 0;
        }
    }
}
