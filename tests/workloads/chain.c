// Call chains of a known shape. Usage: chain MODE [AMOUNT], where AMOUNT is usually milliseconds.

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static long amount = 300;
static const char *program;

FRAME static void leaf(void)
{
    SPIN();
}

FRAME static void middle(double milliseconds)
{
    FOR_MILLISECONDS(milliseconds)
    leaf();
}

FRAME static void outer(double milliseconds)
{
    middle(milliseconds);
    KEEP_FRAME();
}

FRAME static void large_share(void)
{
    middle(15);
    KEEP_FRAME();
}

FRAME static void small_share(void)
{
    middle(5);
    KEEP_FRAME();
}

FRAME static void plain(void)
{
    outer(amount);
    KEEP_FRAME();
}

FRAME static void split(void)
{
    FOR_MILLISECONDS(amount)
    {
        large_share();
        small_share();
    }
}

// Prints the milliseconds for which it was ready to run, but had no CPU.
FRAME static void *worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    double began = wall_milliseconds() - thread_milliseconds();
    outer(amount);
    printf("%.0f\n", wall_milliseconds() - thread_milliseconds() - began);
    return NULL;
}

FRAME static void threads(void)
{
    pthread_t first, second;
    pthread_create(&first, NULL, worker, "first");
    pthread_create(&second, NULL, worker, "second");
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

// The first thread ends, and the process goes on without it.
FRAME static void orphan(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, "orphan");
    pthread_exit(NULL);
}

static void *become_plain(void *unused)
{
    execl(program, program, "plain", NULL);
    return unused;
}

FRAME static void exec_from_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, become_plain, NULL);
    pause();
}

// AMOUNT processes, of a millisecond or so each.
FRAME static void children(void)
{
    for (long i = 0; i < amount; i++) {
        if (fork() == 0)
            _exit(execl(program, program, "plain", "1", NULL));
        wait(NULL);
    }
}

static void *do_nothing(void *unused)
{
    return unused;
}

// Prints the milliseconds of CPU time that it spent in leaf.
FRAME static void spawner(void)
{
    double in_leaf = 0;
    FOR_MILLISECONDS(amount)
    {
        pthread_t thread;
        pthread_create(&thread, NULL, do_nothing, NULL);
        pthread_join(thread, NULL);
        double began = thread_milliseconds();
        leaf();
        in_leaf += thread_milliseconds() - began;
    }
    printf("%.0f\n", in_leaf);
}

static void *spin_briefly(void *unused)
{
    leaf();
    return unused;
}

// AMOUNT threads, each far shorter than a sampling period.
FRAME static void brief_threads(void)
{
    for (long i = 0; i < amount; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, spin_briefly, NULL);
        pthread_join(thread, NULL);
    }
}

static pthread_barrier_t gate;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static double crowd_milliseconds;

FRAME static void *gated_worker(void *unused)
{
    pthread_barrier_wait(&gate);
    pthread_mutex_lock(&turn);
    double began = thread_milliseconds();
    outer(1);
    crowd_milliseconds += thread_milliseconds() - began;
    pthread_mutex_unlock(&turn);
    return unused;
}

// AMOUNT threads, which say "ready", and once standard input ends each work for a millisecond.
// Then prints the milliseconds of CPU time that this work took.
FRAME static void crowd(void)
{
    pthread_t *all = calloc(amount, sizeof *all);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&gate, NULL, amount + 1);
    for (long i = 0; i < amount; i++)
        if (pthread_create(&all[i], &small, gated_worker, NULL))
            exit(1);
    puts("ready");
    fflush(stdout);
    getchar();
    pthread_barrier_wait(&gate);
    for (long i = 0; i < amount; i++)
        pthread_join(all[i], NULL);
    free(all);
    printf("%.0f\n", crowd_milliseconds);
}

// Each thread works for 3 ms, starts the next and ends, for ever.
FRAME static void *relay_runner(void *unused)
{
    outer(3);
    pthread_t next;
    pthread_create(&next, NULL, relay_runner, NULL);
    pthread_detach(next);
    return unused;
}

FRAME static void relay(void)
{
    relay_runner(NULL);
    pause();
}

FRAME static void in_kernel(void)
{
    static char bytes[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    FOR_MILLISECONDS(amount)
    if (read(zero, bytes, sizeof bytes) < 0)
        exit(1);
}

FRAME static void touch_pages(long count)
{
    for (long i = 0; i < count; i++) {
        char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *(volatile char *)page = 1;
        munmap(page, 1);
    }
}

// AMOUNT page faults.
FRAME static void faults(void)
{
    touch_pages(amount);
    KEEP_FRAME();
}

FRAME static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        outer(amount);
    KEEP_FRAME();
}

FRAME static void deep(void)
{
    descend(300);
}

// Gives up root, as a daemon does, and only then loads ./plugin.so and runs its main.
FRAME static void drop_root(void)
{
    void *library =
        setgroups(0, NULL) || setgid(65534) || setuid(65534) || prctl(PR_SET_DUMPABLE, 1)
            ? NULL
            : dlopen("./plugin.so", RTLD_NOW);
    if (!library)
        exit(1);
    ((int (*)(int, char **))dlsym(library, "main"))(2, (char *[]){"", "plain", NULL});
}

// Leaves pages of its stack untouched, between the leaf and main.
FRAME static void gap(void)
{
    volatile char *hole = __builtin_alloca(40 << 10);
    outer(amount);
    __asm__ volatile("" : : "r"(hole));
}

FRAME static void late_gap(void)
{
    outer(6 * amount);
    gap();
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"plain", plain},         {"late-gap", late_gap}, {"split", split},
        {"threads", threads},     {"orphan", orphan},     {"exec-from-thread", exec_from_thread},
        {"children", children},   {"spawner", spawner},   {"brief-threads", brief_threads},
        {"crowd", crowd},         {"relay", relay},       {"kernel", in_kernel},
        {"faults", faults},       {"gap", gap},           {"deep", deep},
        {"drop-root", drop_root},
    };
    program = argv[0];
    if (argc > 2)
        amount = strtol(argv[2], NULL, 10);
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
        if (!strcmp(argv[1], modes[i].name)) {
            modes[i].run();
            return 0;
        }
    }
    return 2;
}
