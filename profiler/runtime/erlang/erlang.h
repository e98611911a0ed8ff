// Erlang's JIT: where the stack of an Erlang process begins. Names come from its perf map.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime erlang_runtime;
