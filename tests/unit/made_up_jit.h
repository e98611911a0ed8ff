// A made-up process for the readers that name generated code: its memory, and ELF objects in it.
#pragma once

#include "runtime/runtime.h"

#define TARGET_START UINT64_C(0x10000000)
#define TARGET_SIZE (1 << 20)
#define TARGET_CODE (TARGET_START + 0x80000) // all from here on is generated code
#define OBJECT_CODE_SIZE 0x40

// Zeroes the memory, all of which can then be read.
void target_reset(void);
void target_exit(void);
void *target_at(uint64_t address);
void target_put(uint64_t address, const uint64_t *words, size_t count);

#define PUT_WORDS(address, ...) \
    target_put(address, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)

// With nothing cached.
struct remote *target_memory(void);

// Writes a relocatable object with one function of OBJECT_CODE_SIZE bytes, 16 bytes into the
// section at `code`. Its .eh_frame is 8 bytes: the distance from there to the function. Returns its
// size.
size_t target_put_object(uint64_t address, const char *name, uint64_t code);

// Has the runtime complete a sample at `pc`, which was called from `caller`. `stack` is what `read`
// gave, or null. `stack_word` is all that the stack holds. Returns the name of the frame, or "".
const char *target_name(const struct runtime *runtime, void *state, uint64_t time, uint64_t pc,
                        uint64_t caller, const struct script_stack *stack, uint64_t stack_word);
