// Generated aarch64 or riscv64 functions without frame records or unwind tables.
//
//   kernels listed   names them in a perf map
//   kernels memfd    puts them in a memfd called "generated"
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

// Each takes two functions, and may call the first with the second as its argument.
typedef void kernel(void *first, void *second);

#define TEMPLATE(name, text)                                                              \
    __attribute__((visibility("hidden"))) extern const char name##_start[], name##_end[]; \
    __asm__(".pushsection .rodata\n.balign 4\n" #name "_start: " text "\n" #name          \
            "_end:\n.popsection")

#if defined(__aarch64__)

// Its caller is only ever in the link register.
TEMPLATE(bare, "mov x2, #0x10000; 1: mul x3, x3, x3; subs x2, x2, #1; b.ne 1b; ret");

// As numeric kernels are: tens of kilobytes in one loop, with x29 and x30 as spare registers.
TEMPLATE(unrolled, "stp x30, x19, [sp, #-32]!; str x29, [sp, #16]; sub sp, sp, #1, lsl #12;"
                   "mov x29, #50; mov x30, #0;"
                   "1: .rept 4000; add v0.4s, v0.4s, v1.4s; add x30, x30, #3; .endr;"
                   "subs x29, x29, #1; b.ne 1b;"
                   "add sp, sp, #1, lsl #12; ldr x29, [sp, #16]; ldp x30, x19, [sp], #32; ret");

// Keeps the old stack pointer in x20, and signs its return address.
TEMPLATE(realigned, "hint #25; stp x20, x30, [sp, #-16]!; mov x20, sp; sub x9, sp, #200;"
                    "and sp, x9, #-64; mov x9, x0; mov x0, x1; blr x9;"
                    "mov sp, x20; ldp x20, x30, [sp], #16; hint #29; ret");

#else // riscv64

TEMPLATE(bare, "li a2, 0x10000; 1: mul a3, a3, a3; addi a2, a2, -1; bnez a2, 1b; ret");

// Too large a frame for a constant in one instruction, and s0 and ra as spare registers.
TEMPLATE(unrolled,
         "addi sp, sp, -32; sd ra, 24(sp); sd s0, 16(sp); li t0, -4112; add sp, sp, t0;"
         "li s0, 50; li ra, 0;"
         "1: .rept 4000; fsgnj.d ft0, ft1, ft2; addi ra, ra, 3; .endr;"
         "addi s0, s0, -1; beqz s0, 2f; j 1b;"
         "2: li t0, 4112; add sp, sp, t0; ld ra, 24(sp); ld s0, 16(sp); addi sp, sp, 32; ret");

// Keeps the old stack pointer in s2, and has no compressed instruction, as Xbyak writes by default.
TEMPLATE(realigned, ".option push; .option norvc;"
                    "addi sp, sp, -16; sd s2, 0(sp); sd ra, 8(sp); mv s2, sp; addi t1, sp, -200;"
                    "andi sp, t1, -64; mv t1, a0; mv a0, a1; jalr t1;"
                    "mv sp, s2; ld s2, 0(sp); ld ra, 8(sp); addi sp, sp, 16; ret; .option pop");

#endif

enum {
    ROOM = 1 << 16
};

static char *next;
static FILE *map;

static kernel *publish(const char *name, const char *start, const char *end)
{
    char *code = memcpy(next, start, end - start);
    next += end - start;
    __builtin___clear_cache(code, next);
    if (map)
        fprintf(map, "%lx %tx %s\n", (unsigned long)code, end - start, name);
    return (kernel *)code;
}

FRAME void callback(void)
{
    SPIN();
}

FRAME void drive(kernel *function, void *first, void *second)
{
    FOR_MILLISECONDS(400)
    function(first, second);
}

int main(int argc, char **argv)
{
    int file = argc > 1 && !strcmp(argv[1], "memfd") ? memfd_create("generated", 0) : -1;
    if (file >= 0 && ftruncate(file, ROOM) != 0)
        return 1;
    next = mmap(NULL, ROOM, PROT_READ | PROT_WRITE | PROT_EXEC,
                file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    if (next == MAP_FAILED || (file < 0 && !(map = fopen(path, "w"))))
        return 1;

    kernel *leaf = publish("bare", bare_start, bare_end),
           *numeric = publish("unrolled", unrolled_start, unrolled_end),
           *outer = publish("outer", realigned_start, realigned_end),
           *inner = publish("inner", realigned_start, realigned_end);
    if (map)
        fflush(map);
    drive(leaf, NULL, NULL);
    drive(numeric, NULL, NULL);
    drive(outer, inner, callback);
    unlink(path);
    return 0;
}
