// Measures what one sample costs the thread that it interrupts.
//
// Timing a whole program cannot resolve that on a noisy machine. So a child reads the clock in a
// tight loop and notes each gap, and the cost is the median of the gaps that hold a sample.
#pragma once

#include "sample/sampler.h"

// Takes about 50 samples. The child's stack is `options->stack_size` bytes deep or more,
// with a frame-pointer chain of `chain_depth` frames.
bool cost_measure(const struct sampler_options *options, size_t chain_depth, uint64_t *nanoseconds,
                  struct error *error);
