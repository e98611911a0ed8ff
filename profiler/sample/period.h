// Chooses a sampling period that does not fall into step with a program's own.
//
// The kernel samples a clock at a fixed period, and cannot vary it for inherited events. A loop
// whose period is close to a simple multiple of that is then sampled at the same point many times
// in a row. Programs use round periods, so the sampling period keeps away from those.
#pragma once

#include <stdint.h>

// In nanoseconds, within 4% of what `frequency` gives, and never faster than `max_frequency`.
uint64_t period_choose(uint64_t frequency, uint64_t max_frequency);
