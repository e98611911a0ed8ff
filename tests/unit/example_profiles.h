// Made-up profiles with known figures, for testing and timing the pictures.
#pragma once

#include "profile/profile.h"

// The frames of `stack` are root first, with "|" between them. A name may end in _[j], _[k] or
// _[i], as in folded text, or in _[r] for a runtime's own code. NAME@LINE@TIER is a script
// function.
uint32_t example_stack(struct profile *profile, const char *stack);

// Adds `weight` samples of a new thread.
void example_add(struct profile *profile, const char *program, const char *stack, uint64_t weight);

// 1,000 samples over 800 ms. The table in example_profiles.c has the figures.
void example_service(struct profile *profile);

// A Java program: 1,000 samples over 900 ms, with lines and tiers. Its figures are there too.
void example_script(struct profile *profile);

// Names that would be markup, script or terminal commands if they were not kept as text.
void example_awkward(struct profile *profile);

// One sample on each of so many distinct stacks, which have about ten frames each of their own.
void example_large(struct profile *profile, uint32_t stack_count);

// Four threads, each sample of which is on one of those stacks at random.
void example_long(struct profile *profile, uint32_t stack_count, uint32_t sample_count);

// Recursion to `depth`, with a sample at every level.
void example_deep(struct profile *profile, uint32_t depth);
