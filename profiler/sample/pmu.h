// The hardware counters of a hybrid processor, where each kind of core has a PMU of its own.
#pragma once

#include <stdint.h>

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

// What to add to a generic hardware event's `config` so that it counts on `cpu`. It is 0 where all
// cores are alike.
uint64_t pmu_config_for(const char *directory, int cpu);
