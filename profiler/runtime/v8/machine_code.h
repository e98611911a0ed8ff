// The code that V8 generates in its heap: of functions, regular expressions and stubs. The readers
// behave as those in code.h.
#pragma once

#include "runtime/v8/code.h"

// The start of the last machine code before `address`, no more than `reach` bytes back; or 0.
uint64_t v8_find_code_start(struct v8_heap *heap, uint64_t address, uint64_t reach);

struct v8_code *v8_read_machine_code(struct v8_heap *heap, uint64_t start);

// Gives only a name. `regexp` is the argument of the code at `start`, and must lead to that code.
struct v8_code *v8_read_regexp(struct v8_heap *heap, uint64_t regexp, uint64_t start);
