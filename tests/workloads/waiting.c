// Known amounts of running and waiting. Usage: waiting MODE. The modes that alternate print the
// percentage of their time that they really spent asleep, since a busy machine stretches the rest.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

static double asleep;

FRAME static void work(void)
{
    FOR_MILLISECONDS(100)
    SPIN();
}

FRAME static void rest(void)
{
    double began = wall_milliseconds();
    usleep(300000);
    asleep += wall_milliseconds() - began;
}

FRAME static void alternate(void (*resting)(void (*)(void)))
{
    double began = wall_milliseconds();
    for (int i = 0; i < 2; i++) {
        work();
        resting(rest);
    }
    printf("%.0f\n", 100 * asleep / (wall_milliseconds() - began));
}

FRAME static void call_directly(void (*callback)(void))
{
    callback();
    KEEP_FRAME();
}

// Generated code that calls its argument, with no frame pointer.
static void (*generate(void))(void (*)(void))
{
#if defined(__x86_64__)
    // push rbp; xor ebp, ebp; call rdi; pop rbp; ret
    static const unsigned char code[] = {0x55, 0x31, 0xed, 0xff, 0xd7, 0x5d, 0xc3};
#elif defined(__riscv)
    // addi sp, sp, -16; sd ra, 8(sp); jalr a0; ld ra, 8(sp); addi sp, sp, 16; ret
    static const unsigned short code[] = {0x1141, 0xe406, 0x9502, 0x60a2, 0x0141, 0x8082};
#else
    // str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret
    static const unsigned code[] = {0xf81f0ffe, 0xd63f0000, 0xf84107fe, 0xd65f03c0};
#endif
    int memory = memfd_create("generated", 0);
    if (write(memory, code, sizeof code) < 0)
        exit(1);
    return (void (*)(void (*)(void)))mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_SHARED, memory, 0);
}

static int there[2], back[2];

FRAME static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

// Two threads that wake each other as fast as they can, for a second. Prints how often they did.
FRAME static void ping_pong(void)
{
    pthread_t thread;
    if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, NULL))
        exit(1);
    char byte = 0;
    long trips = 0;
    for (double end = wall_milliseconds() + 1000; wall_milliseconds() < end; trips++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            exit(1);
    printf("%ld\n", trips);
}

FRAME static void quick_request(void)
{
    char byte = 0;
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
        exit(1);
}

FRAME static void slow_request(void)
{
    double began = wall_milliseconds();
    usleep(20000);
    asleep += wall_milliseconds() - began;
}

// A few long waits among a great many short ones. Prints the milliseconds of the long ones.
FRAME static void stalls(void)
{
    pthread_t thread;
    if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, NULL))
        exit(1);
    for (int i = 0; i < 25; i++) {
        for (int j = 0; j < 1500; j++)
            quick_request();
        slow_request();
    }
    printf("%.0f\n", asleep);
}

FRAME static void *napper(void *unused)
{
    for (int i = 0; i < 150; i++)
        usleep(5000);
    return unused;
}

FRAME static void nappers(void)
{
    pthread_t threads[200];
    for (int i = 0; i < 200; i++)
        pthread_create(&threads[i], NULL, napper, NULL);
    for (int i = 0; i < 200; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "native"))
        alternate(call_directly);
    else if (!strcmp(mode, "generated"))
        alternate(generate());
    else if (!strcmp(mode, "ping-pong"))
        ping_pong();
    else if (!strcmp(mode, "stalls"))
        stalls();
    else if (!strcmp(mode, "nappers"))
        nappers();
    else
        return 2;
    return 0;
}
