// Programs that do unusual things with their memory and their children. Usage: unusual MODE.

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

enum {
    SKIPPED = 77,
};

FRAME static void work(double milliseconds)
{
    FOR_MILLISECONDS(milliseconds)
    SPIN();
}

// Copies all of the program's code to anonymous memory, and moves that to where the code was.
FRAME static void move_text(void)
{
    extern char __executable_start[], etext[];
    size_t page = getpagesize();
    char line[512], *start = NULL, *end = NULL, access[5] = "";
    FILE *maps = fopen("/proc/self/maps", "re");
    while (fgets(line, sizeof line, maps) && (access[2] != 'x' || start < __executable_start))
        sscanf(line, "%p-%p %4s", (void **)&start, (void **)&end, access);
    fclose(maps);
    if (!start)
        exit(1);
    size_t size = (etext - start + page - 1) / page * page;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    __builtin___clear_cache(copy, copy + size);
    if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED ||
        mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) ||
        mprotect(start, size, PROT_READ | PROT_EXEC))
        exit(1);
    puts("moved");
    fflush(stdout);
}

FRAME static void *skip_pages(void *unused)
{
    volatile char untouched[48 << 10];
    untouched[0] = 0;
    work(300);
    usleep(50000);
    untouched[0]++;
    return unused;
}

// A part of a thread's stack awaits userfaultfd, and nobody serves it. Fails if a fault came.
static int run_on_lazy_stack(void)
{
    const size_t size = 256 << 10, top = 24 << 10, lazy = 16 << 10;
    char *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int faults = syscall(SYS_userfaultfd, O_NONBLOCK);
    struct uffdio_register range = {{(size_t)stack + size - top - lazy, lazy},
                                    .mode = UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
        ioctl(faults, UFFDIO_REGISTER, &range))
        return SKIPPED;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    pthread_t thread;
    pthread_create(&thread, &attributes, skip_pages, NULL);
    pthread_join(thread, NULL);
    struct uffd_msg message;
    return read(faults, &message, sizeof message) > 0;
}

// Only a grandchild works. It prints its pid.
FRAME static void prefork(void)
{
    for (int generation = 0; generation < 2; generation++) {
        if (fork())
            pause();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    printf("%d\n", getpid());
    fflush(stdout);
    work(60000);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    double milliseconds = argc > 2 ? strtod(argv[2], NULL) : 300;
    if (!strcmp(mode, "lazy-stack"))
        return run_on_lazy_stack();
    if (!strcmp(mode, "prefork"))
        prefork();
    if (!strcmp(mode, "moved-text"))
        move_text();
    if (!strcmp(mode, "main-thread")) {
        prctl(PR_SET_NAME, "MainThread");
        puts("renamed");
        fflush(stdout);
    }
    work(milliseconds);
    KEEP_FRAME();
    return 0;
}
