// CPython 3.10 to 3.14, with or without the GIL. Its frames are on the heap, and are found from
// `_PyRuntime` while the thread is held.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime cpython_runtime;
