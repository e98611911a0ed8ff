// The test's own process as a target for the unwinder.
#pragma once

#include <ucontext.h>

#include "unwind/unwind.h"

struct own_area {
    uint64_t start, end;
    struct unwind_code code;
    Elf *elf;
};

struct own_process {
    struct unwind_target target;
    struct own_area areas[64]; // the executable ones, up to one that is zeroed
    size_t read_count;         // of code
};

// Knows the binaries that are loaded now.
struct own_process *own_process_create(void);
void own_process_destroy(struct own_process *process);

// Adds memory that can be written and run, which lasts as long as `process`.
struct own_area *own_process_add_generated(struct own_process *process, size_t size);

// Adds the code of a binary for any processor, to be read but not run. Null if there is none.
struct own_area *own_process_add_file(struct own_process *process, const char *path);

// A sample of `context`, which uses the stack in place, up to `stack_end`. Only on x86-64.
struct unwind_sample own_process_sample(const ucontext_t *context, const void *stack_end);
