#include "sample/machine.h"

#include <elf.h>

#if defined(__x86_64__)

// The syscall instruction leaves its return address in rcx.
static bool is_in_system_call(const struct event_registers *registers)
{
    return registers->general[2] == registers->pc;
}

const struct sample_machine sample_machine = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    // ax, bx, cx, dx, si, di, bp, sp, ip; then, past the flags and segments, r8 to r15.
    .register_mask = 0xff01ff,
    .dwarf_numbers = (const int8_t[]){0, 3, 2, 1, 4, 5, 6, 7, SAMPLE_PC, //
                                      8, 9, 10, 11, 12, 13, 14, 15},
    .stack_pointer = 7,
    .is_in_system_call = is_in_system_call,
};

#else
#error "flamewalk cannot sample on this processor"
#endif
