// The things that samples can be triggered by, under perf's names for them.
#pragma once

#include <stdint.h>

#include "base/error.h"

struct counter {
    const char *name, *alias;
    uint64_t config;
    uint32_t type;
    bool is_clock;     // counts nanoseconds
    bool needs_kernel; // happens only in the kernel
};

// Null gives the default, cpu-clock.
const struct counter *counter_find(const char *name, struct error *error);

// Ends with a null name.
extern const struct counter counters[];
