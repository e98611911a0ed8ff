// Applying a rule to a frame, and what a rule means on a given processor.
#pragma once

#include "arch.h"

// Sets the `pc`, the stack pointer and the `wanted` registers of `*caller`. One that cannot be had
// is only an error if it is among the first two. Overwrites the CFA in `*frame`.
enum unwind_status unwind_rule_apply(const struct unwind_rule *rule, const struct unwind_arch *arch,
                                     const struct unwind_stack *stack,
                                     struct unwind_registers *frame, uint64_t wanted,
                                     struct unwind_registers *caller);

// Whether the caller's `pc`, stack pointer and frame pointer depend on any further register.
bool unwind_rule_needs_all_registers(const struct unwind_rule *rule,
                                     const struct unwind_arch *arch);

// Whether the frame pointer points at this frame's own link in the chain of frame pointers.
// With a link register, CFI seldom says so. It shows where the frame record is saved, and a
// function has pointed the frame pointer at that by the time that it makes a call.
bool unwind_rule_has_frame_record(const struct unwind_rule *rule, const struct unwind_arch *arch);

// `location` with a register as its base, if the CFA is a register plus an offset.
struct unwind_location unwind_rule_resolve(const struct unwind_rule *rule,
                                           struct unwind_location location);
