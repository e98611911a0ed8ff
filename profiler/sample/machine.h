// What sampling needs to know about the processor that it runs on.
#pragma once

#include "sample/event.h"

struct sample_machine {
    const char *name;
    int elf_machine;
    uint64_t register_mask; // for perf_event_attr

    // For each bit of the mask, in order: the register's DWARF number, or SAMPLE_PC.
    const int8_t *dwarf_numbers;
    int stack_pointer; // its DWARF number

    // Whether the user registers are those of a thread inside a system call.
    bool (*is_in_system_call)(const struct event_registers *registers);
};

#define SAMPLE_PC (-1)

extern const struct sample_machine sample_machine;
