// A small program with a JIT compiler in it, to try flamewalk on. It compiles two loops at run
// time. They keep no frame pointer, and one calls back into C, yet their stacks come out whole.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

// Both kernels take a count of turns and a function, which the second calls once in each turn.
typedef void kernel(long turns, void (*function)(void));

#if defined(__x86_64__)
static const uint8_t multiply_loop[] = {
    0x48, 0x6b, 0xc0, 0x03, // top: imul rax, rax, 3
    0x48, 0xff, 0xcf,       //      dec rdi
    0x75, 0xf7,             //      jnz top
    0xc3,                   //      ret
};
static const uint8_t calling_loop[] = {
    0x53, 0x55, 0x50, //      push rbx; push rbp; push rax
    0x48, 0x89, 0xfb, //      mov rbx, rdi
    0x48, 0x89, 0xf5, //      mov rbp, rsi
    0xff, 0xd5,       // top: call rbp
    0x48, 0xff, 0xcb, //      dec rbx
    0x75, 0xf9,       //      jnz top
    0x58, 0x5d, 0x5b, //      pop rax; pop rbp; pop rbx
    0xc3,             //      ret
};
#elif defined(__aarch64__)
static const uint32_t multiply_loop[] = {
    0x9b027c42, // top: mul x2, x2, x2
    0xf1000400, //      subs x0, x0, #1
    0x54ffffc1, //      b.ne top
    0xd65f03c0, //      ret
};
static const uint32_t calling_loop[] = {
    0xa9be53f3, //      stp x19, x20, [sp, #-32]!
    0xf9000bfe, //      str x30, [sp, #16]
    0xaa0003f3, //      mov x19, x0
    0xaa0103f4, //      mov x20, x1
    0xd63f0280, // top: blr x20
    0xf1000673, //      subs x19, x19, #1
    0x54ffffc1, //      b.ne top
    0xf9400bfe, //      ldr x30, [sp, #16]
    0xa8c253f3, //      ldp x19, x20, [sp], #32
    0xd65f03c0, //      ret
};
#elif defined(__riscv)
static const uint16_t multiply_loop[] = {
    0x0633, 0x02c6, // top: mul a2, a2, a2
    0x157d,         //      addi a0, a0, -1
    0xfd6d,         //      bnez a0, top
    0x8082,         //      ret
};
static const uint16_t calling_loop[] = {
    0x1101,                 //      addi sp, sp, -32
    0xec06, 0xe822, 0xe426, //      sd ra, 24(sp); sd s0, 16(sp); sd s1, 8(sp)
    0x842a, 0x84ae,         //      mv s0, a0; mv s1, a1
    0x9482,                 // top: jalr s1
    0x147d,                 //      addi s0, s0, -1
    0xfc75,                 //      bnez s0, top
    0x60e2, 0x6442, 0x64a2, //      ld ra, 24(sp); ld s0, 16(sp); ld s1, 8(sp)
    0x6105,                 //      addi sp, sp, 32
    0x8082,                 //      ret
};
#endif

static char map_path[32];

static kernel *compile(const char *name, const void *code, size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    memcpy(memory, code, size);
    __builtin___clear_cache(memory, memory + size);
    mprotect(memory, size, PROT_READ | PROT_EXEC);

    // One line in the perf map is all that it takes to give the code a name.
    FILE *map = fopen(map_path, "a");
    if (map) {
        fprintf(map, "%lx %zx %s\n", (unsigned long)memory, size, name);
        fclose(map);
    }
    return (kernel *)memory;
}

static NOINLINE int compare_numbers(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static NOINLINE void sort_numbers(void)
{
    int numbers[64];
    for (int i = 0; i < 64; i++)
        numbers[i] = rand() % 1000;
    qsort(numbers, 64, sizeof *numbers, compare_numbers);
}

static NOINLINE void format_numbers(void)
{
    char text[32];
    snprintf(text, sizeof text, "%g", rand() / 7.0);
}

static NOINLINE void run_query(kernel *scan, kernel *for_each_row)
{
    scan(4000000, NULL);
    for_each_row(1500, sort_numbers);
    for_each_row(15000, format_numbers);
    __asm__ volatile(""); // keeps the last call from becoming a jump
}

int main(void)
{
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    kernel *scan = compile("scan_table", multiply_loop, sizeof multiply_loop);
    kernel *for_each_row = compile("for_each_row", calling_loop, sizeof calling_loop);
    for (int i = 0; i < 100; i++)
        run_query(scan, for_each_row);
    unlink(map_path);
    return 0;
}
