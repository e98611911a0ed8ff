// What sampling needs to know about the processor that it runs on.
#pragma once

#include "sample/event.h"

struct sample_machine {
    const char *name;
    uint64_t register_mask; // for perf_event_attr

    // For each bit of the mask, in order: the register's DWARF number, or SAMPLE_PC.
    const int8_t *dwarf_numbers;
    int stack_pointer; // its DWARF number

    // The kernel's chain leaves out the link register, which can hold the leaf's caller.
    bool chain_needs_registers;

    // It leaves out the first frame record's return address, so this much stack is copied too.
    uint32_t chain_stack_size;

    // The processor's own counter, which some writers of jitdump files take their times from.
    uint64_t (*read_cycles)(void);

    // The bits of a return address that pointer authentication may set. May be null.
    uint64_t (*signature_bits)(void);

    // Whether the user registers are those of a thread inside a system call. It need know only the
    // calls that end a program.
    bool (*is_in_system_call)(const struct event_registers *registers);
};

#define SAMPLE_PC (-1)

extern const struct sample_machine sample_machine;
