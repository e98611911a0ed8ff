// Limits the stacks that are taken at context switches. A program may switch a hundred thousand
// times a second, and each stack costs it microseconds.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Zero it, and set `cpu_count`.
struct switch_budget {
    unsigned cpu_count;

    bool is_sparse; // only some switches are to have a stack
    bool is_paused; // for a moment, none is

    // Private: how many stacks too many there have been, and would have been with one each time.
    double excess, dense_excess;
};

// Accounts for the last `elapsed` nanoseconds.
void switch_budget_spend(struct switch_budget *budget, uint64_t switches, uint64_t stacks,
                         uint64_t elapsed);
