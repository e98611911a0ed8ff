// LuaJIT: the frames of its interpreter, and of its traces with the calls inlined in them.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime luajit_runtime;
