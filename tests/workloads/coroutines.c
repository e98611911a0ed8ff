// Runs on a stack that is made by hand, in the ways of coroutine libraries. Usage: coroutines
// BOTTOM
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

typedef void routine(void);

// Jumps to `first` on the stack that ends at `top`, with `argument` and that return address.
void enter(routine *argument, char *top, uintptr_t return_address, routine *first);
// These have no unwind tables.
routine exit_stub, trampoline;

#ifdef __x86_64__
__asm__(".pushsection .text\n"
        ".globl enter, exit_stub, trampoline\n"
        "enter: mov %rsi, %rsp; push %rdx; xor %ebp, %ebp; jmp *%rcx\n"
        "exit_stub: xor %edi, %edi; call _exit@PLT; hlt\n"
        ".type trampoline, @function\n"
        "trampoline: and $-16, %rsp; call *%rdi; ud2\n"
        ".size trampoline, . - trampoline\n"
        ".popsection");
#elif defined(__riscv)
__asm__(".pushsection .text\n"
        ".globl enter, exit_stub, trampoline\n"
        "enter: mv sp, a1; mv ra, a2; li s0, 0; jr a3\n"
        "exit_stub: li a0, 0; call _exit\n"
        ".type trampoline, @function\n"
        "trampoline: jalr a0; ebreak\n"
        ".size trampoline, . - trampoline\n"
        ".popsection");
#else
__asm__(".pushsection .text\n"
        ".globl enter, exit_stub, trampoline\n"
        "enter: mov sp, x1; mov x30, x2; mov x29, #0; mov x16, x3; br x16\n"
        "exit_stub: mov x0, #0; bl _exit\n"
        ".type trampoline, %function\n"
        "trampoline: blr x0; brk #0\n"
        ".size trampoline, . - trampoline\n"
        ".popsection");
#endif

static volatile int is_last = 1;

FRAME void leaf(void)
{
    SPIN();
}

FRAME void may_return(void)
{
    FOR_MILLISECONDS(120)
    leaf();
    if (is_last)
        _exit(0);
}

FRAME void never_returns(void)
{
    may_return();
    abort();
}

// Aligned, so that it does not follow the call with which another function ends.
FRAME __attribute__((aligned(256))) void complain(void)
{
    abort();
}

int main(int argc, char **argv)
{
    enum {
        SIZE = 1 << 16,
        INSIDE = SIZE - 1024
    };
    char *stack = mmap(NULL, 2 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 2 || mprotect(stack, SIZE, PROT_READ | PROT_WRITE) != 0)
        return 2;
    const struct {
        const char *name;
        size_t top;
        uintptr_t return_address;
        routine *first;
    } bottoms[] = {
        {"stub", INSIDE, (uintptr_t)exit_stub, may_return},
        {"function", INSIDE, (uintptr_t)complain, may_return},
        {"trampoline", INSIDE, 1, trampoline},
        {"null", INSIDE, 0, never_returns},
        {"null-at-top", SIZE, 0, may_return},
        {"dummy", INSIDE, 0xdeaddeaddeaddead, may_return},
        // These are what a broken stack looks like.
        {"zeroed", INSIDE, 0, may_return},
        {"garbage", INSIDE, 0x4141414141414141, never_returns},
        {"pointer", INSIDE, (uintptr_t)may_return, may_return},
    };
    for (size_t i = 0; i < sizeof bottoms / sizeof *bottoms; i++)
        if (strcmp(argv[1], bottoms[i].name) == 0)
            enter(may_return, stack + bottoms[i].top, bottoms[i].return_address, bottoms[i].first);
    return 2;
}
