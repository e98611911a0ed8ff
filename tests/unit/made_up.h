// A process that exists only on paper, so that any host can test any processor's unwinder.
#pragma once

#include "unwind/unwind.h"

enum {
    MADE_UP_STACK = 0x7000000,
    MADE_UP_WORDS = 1024,
    MADE_UP_SPACING = 0x1000
};

// The address of a word of the stack.
#define SLOT(index) (MADE_UP_STACK + 8 * (index))

extern struct made_up {
    struct unwind_sample sample; // starts with no register set
    uint64_t stack[MADE_UP_WORDS];
    struct unwind_frame frames[16];
    struct unwind_result result;
} made_up;

// Forgets all code, registers and stack.
void made_up_reset(int machine);

// Adds a generated function, and returns its address. `code` must last.
uint64_t made_up_function(const void *code, size_t size);
#define MADE_UP_FUNCTION(array) made_up_function(array, sizeof(array))

// Gives the last function a row of tables for each instruction, from a CIE's fields past its
// augmentation string, and an FDE's instructions.
void made_up_tables(const uint8_t *common, size_t common_size, const uint8_t *rows, size_t size);

// Walks from `pc`, and checks the callers against `expected`, which ends with 0.
void made_up_expect(enum unwind_mode mode, uint64_t pc, const uint64_t *expected);
#define EXPECT_CALLERS(mode, pc, ...) made_up_expect(mode, pc, (const uint64_t[]){__VA_ARGS__, 0})
