// An ELF object that describes generated code: its functions, inlined calls, lines and frames.
#pragma once

#include "base/ranges.h"
#include "runtime/runtime.h"

#define JIT_OBJECT_MAX_SIZE (64 << 20)

struct jit_object;

// Takes `image`, whose section headers have the addresses that the code was loaded at. It is parsed
// when first needed, and yields nothing if it is no ELF file.
struct jit_object *jit_object_create(uint8_t *image, size_t size);
void jit_object_destroy(struct jit_object *object);

// Adds the ranges of its code to `ranges`.
void jit_object_add_ranges(const struct jit_object *object, struct ranges *ranges, uint32_t id);

// As a runtime's `find_code`.
bool jit_object_find_code(struct jit_object *object, uint64_t address, struct unwind_code *code);

// Adds the calls in the walked frame `host`, if the object has a name for it. `is_loaded` says that
// the code is still in the target's memory, from where it can be kept for `annotate`.
void jit_object_add_frames(struct jit_object *object, const struct runtime_walk *walk, size_t host,
                           bool is_loaded, struct script_stack *stack);
