// A small JIT that does what its arguments say, in order. All its functions start at 0x10000000.
//
//   emit          put a new function there        run MS       call it for that much CPU time
//   list NAME     add it to the perf map          write TEXT   add any text to the perf map
//   dump NAME     add it to the jitdump file      cycles       stamp records by the cycle counter
//   rewrite       start the perf map afresh       hide-dump    delete the jitdump file
//   cut           end the jitdump in mid-record   protect      re-protect and grow the area
//   remap         map a memfd over the area       fork         go on in a child, and wait for it
//   remap-data    the same, not yet executable    pause        sleep for a millisecond
//   exec          go on in a new program          ready FILE   create a file
//   freeze        stop the parent process         thaw         let it go on
//   emit-tiny N   put N no-ops, a loop and zeros  unmap        unmap the area, and map it again
//   churn MS      swap two functions that often, for 600 ms; each has a caller of its own
//   scatter N     make, list and call N functions in mappings of their own
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
    CODE_SIZE = 64,
    PROLOGUE_SIZE = 4,
    ALL = PROT_READ | PROT_WRITE | PROT_EXEC,
};

#define PAGE ((size_t)getpagesize())

#if defined(__x86_64__)
#define MACHINE EM_X86_64
#define READ_CYCLES() __builtin_ia32_rdtsc()
// push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#elif defined(__riscv)
#define MACHINE EM_RISCV
#define READ_CYCLES() 0 // no runtime stamps records that way here
// addi sp, sp, -16; sd ra, 8(sp); sd s0, 0(sp); addi s0, sp, 16; 1: addi a0, a0, -1; bnez a0, 1b;
// ld ra, 8(sp); ld s0, 0(sp); addi sp, sp, 16; ret
static const uint16_t loop[] = {0x1141, 0xe406, 0xe022, 0x0800, 0x157d,
                                0xfd7d, 0x60a2, 0x6402, 0x0141, 0x8082};
#else
#define MACHINE EM_AARCH64
#define READ_CYCLES() 0 // no runtime stamps records that way here
// stp x29, x30, [sp, #-16]!; mov x29, sp; 1: subs x0, x0, #1; b.ne 1b; ldp x29, x30, [sp], #16; ret
static const uint32_t loop[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static uint8_t *const area = (uint8_t *)0x10000000;
static char map_path[64], dump_path[64];
static FILE *map, *dump;
static bool counts_cycles;

static void emit(uint8_t *code)
{
    static uint8_t serial;
    memset(code, ++serial, CODE_SIZE);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache((char *)code, (char *)code + CODE_SIZE);
}

// For x86-64 only.
static void emit_tiny(size_t no_ops)
{
    memset(area, 0, CODE_SIZE);
    memcpy(area, loop, PROLOGUE_SIZE);
    memset(area + PROLOGUE_SIZE, 0x90, no_ops);
    memcpy(area + PROLOGUE_SIZE + no_ops, (const uint8_t *)loop + PROLOGUE_SIZE,
           sizeof loop - PROLOGUE_SIZE);
}

static FILE *open_map(const char *mode)
{
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    if (!map && !(map = fopen(map_path, mode)))
        exit(1);
    setbuf(map, NULL);
    return map;
}

static void list(const uint8_t *code, const char *name)
{
    fprintf(open_map("ae"), "%lx %x %s\n", (uintptr_t)code, CODE_SIZE, name);
}

static FILE *open_dump(void)
{
    if (dump)
        return dump;
    snprintf(dump_path, sizeof dump_path, "jit-%d.dump", getpid());
    if (!(dump = fopen(dump_path, "w+e")))
        exit(1);
    setbuf(dump, NULL);
    uint32_t header[10] = {0x4a695444, 1, sizeof header, MACHINE, 0, getpid(), 0, 0, counts_cycles};
    fwrite(header, sizeof header, 1, dump);
    if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        exit(1);
    return dump;
}

static void add_load_record(const char *name)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t time = counts_cycles ? READ_CYCLES() : now.tv_sec * 1000000000ull + now.tv_nsec;
    uint64_t head[7] = {0, time, 0, (uintptr_t)area, (uintptr_t)area, CODE_SIZE};
    head[0] = (sizeof head + strlen(name) + 1 + CODE_SIZE) << 32;
    fwrite(head, sizeof head, 1, open_dump());
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(area, CODE_SIZE, 1, dump);
}

ALWAYS_INLINE void call(const uint8_t *code, double milliseconds)
{
    FOR_MILLISECONDS(milliseconds)((void (*)(long))code)(200000);
}

FRAME void run(double milliseconds)
{
    call(area, milliseconds);
}

FRAME void run_even(double milliseconds)
{
    emit(area);
    list(area, "even");
    call(area, milliseconds);
}

FRAME void run_odd(double milliseconds)
{
    emit(area);
    list(area, "odd");
    call(area, milliseconds);
}

FRAME void scatter(long count)
{
    uint8_t *room = mmap(NULL, 2 * count * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++) {
        uint8_t *code = room + 2 * i * PAGE;
        if (mmap(code, PAGE, ALL, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
            exit(1);
        char name[32];
        snprintf(name, sizeof name, "scattered_%ld", i);
        emit(code);
        list(code, name);
        ((void (*)(long))code)(100000);
    }
}

static void remap(int protection)
{
    int memory = memfd_create("replacement", 0);
    if (ftruncate(memory, PAGE) ||
        mmap(area, PAGE, protection, MAP_SHARED | MAP_FIXED, memory, 0) != area)
        exit(1);
}

static void map_area(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(area, 2 * PAGE, PROT_NONE, flags, -1, 0) != area || mprotect(area, PAGE, ALL))
        exit(1);
}

static void remove_files(void)
{
    unlink(map_path);
    unlink(dump_path);
}

static void continue_in_child(void)
{
    int status;
    if (fork())
        exit(wait(&status) < 0 || status);
    map = dump = NULL;
    *map_path = *dump_path = '\0';
}

static bool step(const char *verb)
{
    if (!strcmp(verb, "emit"))
        emit(area);
    else if (!strcmp(verb, "cycles"))
        counts_cycles = true;
    else if (!strcmp(verb, "rewrite"))
        map = NULL, open_map("we");
    else if (!strcmp(verb, "hide-dump"))
        open_dump(), unlink(dump_path);
    else if (!strcmp(verb, "cut"))
        fwrite((uint32_t[]){0, 1000, 0, 0, 0}, sizeof(uint32_t), 5, open_dump());
    else if (!strcmp(verb, "protect"))
        mprotect(area, PAGE, PROT_READ), mprotect(area, 2 * PAGE, ALL);
    else if (!strcmp(verb, "remap"))
        remap(ALL);
    else if (!strcmp(verb, "remap-data"))
        remap(PROT_READ | PROT_WRITE);
    else if (!strcmp(verb, "unmap"))
        munmap(area, 2 * PAGE), map_area();
    else if (!strcmp(verb, "pause"))
        usleep(1000);
    else if (!strcmp(verb, "freeze"))
        kill(getppid(), SIGSTOP), usleep(20000);
    else if (!strcmp(verb, "thaw"))
        kill(getppid(), SIGCONT);
    else if (!strcmp(verb, "fork"))
        continue_in_child();
    else
        return false;
    return true;
}

static void step_with(const char *verb, const char *argument)
{
    double number = strtod(argument, NULL);
    if (!strcmp(verb, "run"))
        run(number);
    else if (!strcmp(verb, "emit-tiny"))
        emit_tiny(number);
    else if (!strcmp(verb, "list"))
        list(area, argument);
    else if (!strcmp(verb, "write"))
        fputs(argument, open_map("ae"));
    else if (!strcmp(verb, "dump"))
        add_load_record(argument);
    else if (!strcmp(verb, "ready"))
        close(creat(argument, 0666));
    else if (!strcmp(verb, "scatter"))
        scatter(number);
    else if (!strcmp(verb, "churn"))
        FOR_MILLISECONDS(600) run_even(number), run_odd(number);
    else
        exit(2);
}

int main(int argc, char **argv)
{
    map_area();
    atexit(remove_files);
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "exec")) {
            argv[i] = argv[0];
            return execv(argv[0], argv + i);
        }
        if (step(argv[i]))
            continue;
        if (i + 1 == argc)
            return 2;
        step_with(argv[i], argv[i + 1]);
        i++;
    }
    return 0;
}
