// oneDNN: each kernel's name, from the object that generated it.
#pragma once

#include "runtime/runtime.h"

// The layout is a `struct generator_library`.
extern const struct runtime onednn_runtime;
