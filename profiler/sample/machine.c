#include "sample/machine.h"

#include <sys/syscall.h>

#if defined(__x86_64__)

// The syscall instruction leaves its return address in rcx.
static bool is_in_system_call(const struct event_registers *registers)
{
    return registers->general[2] == registers->pc;
}

const struct sample_machine sample_machine = {
    .name = "x86_64",
    // ax, bx, cx, dx, si, di, bp, sp, ip; then, past the flags and segments, r8 to r15.
    .register_mask = 0xff01ff,
    .dwarf_numbers = (const int8_t[]){0, 3, 2, 1, 4, 5, 6, 7, SAMPLE_PC, //
                                      8, 9, 10, 11, 12, 13, 14, 15},
    .stack_pointer = 7,
    .is_in_system_call = is_in_system_call,
};

#elif defined(__aarch64__)

// No register shows a system call, but x8 keeps its number.
static bool is_in_system_call(const struct event_registers *registers)
{
    uint64_t number = registers->general[8];
    return number == SYS_execve || number == SYS_execveat || number == SYS_exit ||
           number == SYS_exit_group;
}

// They depend on the size of the kernel's address space. `xpaclri` clears them in a user address,
// which is one without bit 55, and does nothing on a processor that has no authentication.
static uint64_t signature_bits(void)
{
    const uint64_t all = ~(UINT64_C(1) << 55);
    register uint64_t address __asm__("x30") = all;
    __asm__("hint #7" : "+r"(address));
    return all ^ address;
}

const struct sample_machine sample_machine = {
    .name = "aarch64",
    .register_mask = 0x1ffffffff, // x0 to x30, sp, pc
    .dwarf_numbers = (const int8_t[]){0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, //
                                      11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, //
                                      22, 23, 24, 25, 26, 27, 28, 29, 30, 31, SAMPLE_PC},
    .stack_pointer = 31,
    .chain_needs_registers = true,
    .signature_bits = signature_bits,
    .is_in_system_call = is_in_system_call,
};

#else
#error "flamewalk cannot sample on this processor"
#endif
