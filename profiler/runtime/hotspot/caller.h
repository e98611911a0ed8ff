// The step from a frame in the code cache to its caller.
#pragma once

#include "runtime/hotspot/step.h"

enum unwind_verdict hotspot_find_caller(const struct hotspot_step *step);
