// WebAssembly's code, which V8 keeps in C++ objects outside its heap.
#pragma once

#include "runtime/v8/code.h"

// The address of the WasmCode whose instructions include `address`, or 0. `instance` is the word
// that a WebAssembly frame has in place of a closure.
uint64_t v8_find_wasm(struct v8_heap *heap, uint64_t instance, uint64_t address);

// As the readers in code.h.
struct v8_code *v8_read_wasm(struct v8_heap *heap, uint64_t wasm_code);

// Appends a function's name from a module's section of names, given without its header. Fails if
// that has none for it.
bool v8_wasm_name(struct cursor names, uint32_t index, struct buffer *name);
