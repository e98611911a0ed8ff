#include "sample/machine.h"

#include <sys/syscall.h>

// Where no register shows a system call, one still keeps its number.
__attribute__((unused)) static bool ends_program(uint64_t number)
{
    return number == SYS_execve || number == SYS_execveat || number == SYS_exit ||
           number == SYS_exit_group;
}

#if defined(__x86_64__)

// The syscall instruction leaves its return address in rcx.
static bool is_in_system_call(const struct event_registers *registers)
{
    return registers->general[2] == registers->pc;
}

static uint64_t read_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

const struct sample_machine sample_machine = {
    .name = "x86_64",
    // ax, bx, cx, dx, si, di, bp, sp, ip; then, past the flags and segments, r8 to r15.
    .register_mask = 0xff01ff,
    .dwarf_numbers = (const int8_t[]){0, 3, 2, 1, 4, 5, 6, 7, SAMPLE_PC, //
                                      8, 9, 10, 11, 12, 13, 14, 15},
    .stack_pointer = 7,
    .read_cycles = read_cycles,
    .is_in_system_call = is_in_system_call,
};

#elif defined(__aarch64__)

static bool is_in_system_call(const struct event_registers *registers)
{
    return ends_program(registers->general[8]);
}

static uint64_t read_cycles(void)
{
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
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
    .read_cycles = read_cycles,
    .signature_bits = signature_bits,
    .is_in_system_call = is_in_system_call,
};

#elif defined(__riscv) && __riscv_xlen == 64

static bool is_in_system_call(const struct event_registers *registers)
{
    return ends_program(registers->general[17]); // a7
}

// From Linux 6.6 on, `rdcycle` traps.
static uint64_t read_cycles(void)
{
    uint64_t count;
    __asm__ volatile("rdtime %0" : "=r"(count));
    return count;
}

const struct sample_machine sample_machine = {
    .name = "riscv64",
    .register_mask = 0xffffffff, // pc, x1 to x31
    .dwarf_numbers = (const int8_t[]){SAMPLE_PC, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, //
                                      11,        12, 13, 14, 15, 16, 17, 18, 19, 20, 21, //
                                      22,        23, 24, 25, 26, 27, 28, 29, 30, 31},
    .stack_pointer = 2,
    .chain_needs_registers = true,
    .chain_stack_size = 2048,
    .read_cycles = read_cycles,
    .is_in_system_call = is_in_system_call,
};

#else
#error "flamewalk cannot sample on this processor"
#endif
