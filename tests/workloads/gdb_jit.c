// A JIT that lists its code for debuggers, and keeps replacing it at one address.
//
//   gdb_jit LEFT.o RIGHT.o TURN-MILLISECONDS MILLISECONDS [map]
//
// Each object has one function with no relocations. `run_left` calls only the first, and
// `run_right` only the second. With `map`, it also writes a perf map, and prints its path.
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

struct entry {
    struct entry *next, *previous;
    char *image;
    uint64_t size;
};

// Not exported, as in a library that links LLVM in.
static volatile struct {
    uint32_t version, action;
    struct entry *relevant, *first;
} descriptor __asm__("__jit_debug_descriptor") = {1, 0, NULL, NULL};

static char image[1 << 16] __attribute__((aligned(8)));
static struct entry entry = {.image = image};
static char *code;
static FILE *map;

static void load(const char *path)
{
    FILE *file = fopen(path, "rb");
    entry.size = fread(image, 1, sizeof image, file);
    fclose(file);
    Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    Elf64_Shdr *text = (Elf64_Shdr *)(image + header->e_shoff);
    while (!(text->sh_flags & SHF_EXECINSTR) || !text->sh_size)
        text++;
    memcpy(code, image + text->sh_offset, text->sh_size);
    __builtin___clear_cache(code, code + text->sh_size);
    text->sh_addr = (uintptr_t)code;
    descriptor.relevant = descriptor.first = &entry;
    descriptor.action = 1;
    if (map)
        fprintf(map, "%lx %lx mapped_%s\n", (long)code, (long)text->sh_size, path);
}

static void unload(void)
{
    descriptor.first = NULL;
    descriptor.action = 2;
}

ALWAYS_INLINE void run(const char *path, double milliseconds)
{
    load(path);
    FOR_MILLISECONDS(milliseconds)
    ((void (*)(long))code)(200000);
    unload();
}

FRAME void run_left(const char *path, double milliseconds)
{
    run(path, milliseconds);
}

FRAME void run_right(const char *path, double milliseconds)
{
    run(path, milliseconds);
}

int main(int count, char **arguments)
{
    if (count > 5) {
        char path[64];
        snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        map = fopen(path, "w");
        setlinebuf(map);
        puts(path);
    }
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double turn = strtod(arguments[3], NULL);
    FOR_MILLISECONDS(strtod(arguments[4], NULL))
    {
        run_left(arguments[1], turn);
        run_right(arguments[2], turn);
    }
    return 0;
}
