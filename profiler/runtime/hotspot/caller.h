// The step from a frame in the code cache to its caller.
#pragma once

#include "runtime/hotspot/jvm.h"
#include "runtime/runtime.h"

enum unwind_verdict hotspot_find_caller(struct hotspot_jvm *jvm, const struct unwind_query *query,
                                        struct unwind_frame *caller);
