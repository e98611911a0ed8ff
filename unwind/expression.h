// DWARF expressions, as far as call-frame information may use them.
#pragma once

#include <elfutils/libdw.h>

#include "arch.h"

// Turns a location description from libdw into a location of `rule`, which takes its operations if
// it needs any. With `is_value` they yield the value itself, as they do for the CFA. The location
// is lost if they do not fit.
struct unwind_location unwind_expression_import(struct unwind_rule *rule, const Dwarf_Op *source,
                                                size_t count, bool is_value);

// Safe on any operations: a loop or a fault gives UNWIND_UNKNOWN.
enum unwind_status unwind_expression_evaluate(const struct unwind_operation *operations,
                                              size_t count, const struct unwind_arch *arch,
                                              const struct unwind_stack *stack,
                                              const struct unwind_registers *frame,
                                              uint64_t *result);
