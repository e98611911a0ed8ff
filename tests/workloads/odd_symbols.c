// A library with the symbols that assembly, aliases and indirect functions leave.
#include <stdlib.h>

#include "burn.h"

#define FUNCTION(name) ".type " name ", %function\n" name ":\n"

// clang-format off
__asm__(".text\n"
        ".globl sized, unsized\n"
        FUNCTION("sized") ".fill 8\n"
        "label: .fill 8\n"
        ".size sized, 16\n"
        ".fill 16\n"
        FUNCTION("unsized") ".fill 32\n"
        FUNCTION("around") ".fill 8\n"
        FUNCTION("within") ".fill 8\n"
        ".size within, 8\n"
        ".fill 8\n"
        ".size around, 24\n"
        FUNCTION("piece.part.0.cold") ".fill 8\n"
        ".size piece.part.0.cold, 8\n"
        "bare: .fill 8\n"
        ".cfi_startproc\n" // a function whose symbol is gone
        ".fill 8\n"
        ".cfi_endproc\n");
// clang-format on

FRAME int __internal_put(int number)
{
    return number * 3;
}

int put(int) __attribute__((weak, alias("__internal_put")));
int put64(int) __attribute__((weak, alias("__internal_put")));
__asm__(".symver __internal_put, p@OLD");

static int (*choose(void))(int)
{
    return __internal_put;
}

static int indirect(int) __attribute__((ifunc("choose")));

// A function whose address is taken as well gets its stub in .plt.got.
FRAME void *call_stubs(const char *text)
{
    indirect(rand());
    return getenv(text) ? getenv : NULL;
}
