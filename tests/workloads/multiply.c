// Runs a generated loop of multiplications.
//
//   multiply listed   names it in a perf map, as "multiply"
//   multiply twice    also runs a loop of additions under the same name
//   multiply memfd    puts it in a memfd called "kernels"
//   multiply bare     gives it no name
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

// Whoever decodes from here sees one long `mov`, and misses the loop.
static const unsigned char DATA[] = {0x48, 0xb8};

// imul rax, rax, 3 or add rax, 3; dec rdi; jnz back; ret
static const unsigned char MULTIPLY[] = {0x48, 0x6b, 0xc0, 3, 0x48, 0xff, 0xcf, 0x75, 0xf7, 0xc3};
static const unsigned char ADD[] = {0x48, 0x83, 0xc0, 3, 0x48, 0xff, 0xcf, 0x75, 0xf7, 0xc3};

FRAME void run(unsigned char *at, const unsigned char *code, FILE *map, double milliseconds)
{
    memcpy(at, code, sizeof MULTIPLY);
    if (map) {
        fprintf(map, "%lx %zx multiply\n", (unsigned long)at, sizeof MULTIPLY);
        fflush(map);
    }
    FOR_MILLISECONDS(milliseconds)
    ((void (*)(long))at)(400000);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    int file = strcmp(mode, "memfd") ? -1 : memfd_create("kernels", 0);
    if (file >= 0 && ftruncate(file, 4096) != 0)
        return 1;
    unsigned char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                               file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
    if (page == MAP_FAILED)
        return 1;
    memcpy(page, DATA, sizeof DATA);

    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = !strcmp(mode, "listed") || !strcmp(mode, "twice") ? fopen(path, "w") : NULL;
    run(page + sizeof DATA, MULTIPLY, map, 250);
    if (!strcmp(mode, "twice"))
        run(page + 64, ADD, map, 150);
    if (map)
        puts(path);
    return 0;
}
