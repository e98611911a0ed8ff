// Code objects: a function's name and file, and the line of each instruction.
#pragma once

#include "base/map.h"
#include "runtime/cpython/objects.h"
#include "runtime/script_stack.h"

struct cpython_code {
    struct script_function *function;
    uint32_t first_traceable; // the instructions before this one only set a frame up

    // Private.
    struct code_identity {
        uint64_t name, file, lines; // objects
        uint64_t name_hash, file_hash;
        uint32_t first_line, version;
    } identity;
    uint64_t checked; // the serial of the last sample for which it was
    struct buffer lines;
    uint32_t last_instruction, last_line;
};

// A zeroed one is empty.
struct cpython_codes {
    uint64_t sample; // add 1 for each sample
    struct map by_address;
    size_t size;
};

void cpython_codes_deinit(struct cpython_codes *codes);

// What is at `address` now, or null if that is no code object. It lasts until the next call.
// `frame` runs it.
struct cpython_code *cpython_codes_find(struct cpython_codes *codes, struct cpython_heap *heap,
                                        uint64_t address, uint64_t frame);

// `instruction` counts in units of two bytes. 0 if it has no line.
uint32_t cpython_code_line(struct cpython_code *code, unsigned minor, uint32_t instruction);
