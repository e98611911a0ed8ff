// The chain of PHP's frames, read while the thread is held.
#pragma once

#include "runtime/php/functions.h"
#include "runtime/runtime.h"

// The anchor of each frame for which `execute_ex` was called, until the walk shows where that is.
#define PHP_ENTRY 1

// As `read` of a runtime. In a fiber, it gives only that fiber's frames, as the native stack does.
bool php_frames_read(struct php_functions *functions, const struct php_layout *layout,
                     struct remote *memory, const struct runtime_thread *thread,
                     struct script_stack *stack);
