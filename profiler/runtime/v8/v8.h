// V8, as Node builds it.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;
