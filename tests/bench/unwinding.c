// Warm unwinding of stacks captured from SQLite at work, beside libunwind and libdw's own unwinder.
// Then the cost of a frame of generated code, beside that of the same code with unwind tables.
#include <elfutils/libdwfl.h>
#include <libunwind.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "../unit/own_process.h"
#include "queries.h"

enum {
    SAMPLE_COUNT = 2000,
    MAX_DEPTH = 256,
    RSP = 7,
    RIP = 16,
    ROUNDS = 7
};

// ---- Capturing ----

static struct unwind_sample samples[SAMPLE_COUNT];
static volatile size_t sample_count;
static const char *stack_end;

static void capture(int signal __attribute__((unused)), siginfo_t *details __attribute__((unused)),
                    void *context)
{
    static char copies[32 << 20], *next = copies;
    struct unwind_sample sample = own_process_sample(context, stack_end);
    if (sample_count == SAMPLE_COUNT || next + sample.stack_size > copies + sizeof copies)
        abort();
    sample.stack = memcpy(next, sample.stack, sample.stack_size);
    next += sample.stack_size;
    samples[sample_count++] = sample;
    if (sample_count == SAMPLE_COUNT)
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

static void capture_while(void (*work)(void))
{
    sample_count = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = capture, .sa_flags = SA_SIGINFO}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (sample_count < SAMPLE_COUNT)
        work();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

// Sixteen functions without frame pointers, each calling the next.
extern const char nest[] __attribute__((visibility("hidden")));
extern const char nest_end[] __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        "nest:\n.rept 16\n"
        "  .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "  xor %ebp, %ebp; call 1f\n"
        "  pop %rbp; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
        "1:\n.endr\n"
        "  .cfi_startproc; mov $100000, %ecx; 2: dec %ecx; jnz 2b; ret; .cfi_endproc\n"
        "nest_end:\n.popsection");

// ---- The unwinders. Each returns a sample's depth. ----

static struct unwinder *unwinder;
static const struct unwind_sample *current;

static size_t walk_ours(void)
{
    struct unwind_frame frames[MAX_DEPTH];
    return unwind_walk(unwinder, UNWIND_MODE_AUTO, current, frames, MAX_DEPTH).depth;
}

// Anything that is not on the stack is a table in this process.
static uint64_t read_word(uint64_t address)
{
    uint64_t word, offset = address - current->registers[RSP];
    memcpy(&word,
           offset < current->stack_size ? (const char *)current->stack + offset
                                        : (const char *)address,
           sizeof word);
    return word;
}

static int access_memory(unw_addr_space_t space __attribute__((unused)), unw_word_t address,
                         unw_word_t *word, int is_write, void *context __attribute__((unused)))
{
    *word = read_word(address);
    return is_write;
}

static int access_register(unw_addr_space_t space __attribute__((unused)), unw_regnum_t number,
                           unw_word_t *word, int is_write, void *context __attribute__((unused)))
{
    *word = number == RIP ? current->pc : current->registers[number];
    return is_write;
}

static unw_addr_space_t libunwind_space;

// Its own table search for this process, with the registers and stack of the sample.
static void set_up_libunwind(void)
{
    unw_accessors_t accessors = *unw_get_accessors(unw_local_addr_space);
    accessors.access_mem = access_memory;
    accessors.access_reg = access_register;
    libunwind_space = unw_create_addr_space(&accessors, 0);
    unw_set_caching_policy(libunwind_space, UNW_CACHE_GLOBAL);
    unw_set_cache_size(libunwind_space, 8192, 0);
}

static size_t walk_libunwind(void)
{
    unw_cursor_t cursor;
    size_t depth = 1;
    unw_init_remote(&cursor, libunwind_space, NULL);
    while (depth < MAX_DEPTH && unw_step(&cursor) > 0)
        depth++;
    return depth;
}

static Dwfl *libdw_process;

static pid_t next_thread(Dwfl *process __attribute__((unused)), void *context, void **thread)
{
    *thread = context;
    return 1;
}

static bool read_memory(Dwfl *process __attribute__((unused)), Dwarf_Addr address, Dwarf_Word *word,
                        void *context __attribute__((unused)))
{
    *word = read_word(address);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context __attribute__((unused)))
{
    return dwfl_thread_state_registers(thread, 0, RIP, current->registers) &&
           dwfl_thread_state_registers(thread, RIP, 1, &current->pc);
}

static void set_up_libdw(void)
{
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_memory,
                                                  .set_initial_registers = set_registers};
    libdw_process = dwfl_begin(&files);
    dwfl_linux_proc_report(libdw_process, getpid());
    dwfl_report_end(libdw_process, NULL, NULL);
    dwfl_attach_state(libdw_process, NULL, 1, &threads, NULL);
}

static int count_frame(Dwfl_Frame *frame __attribute__((unused)), void *depth)
{
    return ++*(size_t *)depth < MAX_DEPTH ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static size_t walk_libdw(void)
{
    size_t depth = 0;
    dwfl_getthread_frames(libdw_process, 1, count_frame, &depth);
    return depth;
}

// ---- Timing ----

static double thread_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

// Prints and returns the best of several rounds, in nanoseconds a frame.
static double measure(const char *name, size_t (*walk)(void))
{
    double first = 0, best = 0;
    size_t frames = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double began = thread_nanoseconds();
        frames = 0;
        for (current = samples; current < samples + SAMPLE_COUNT; current++)
            frames += walk();
        double each = (thread_nanoseconds() - began) / (double)frames;
        if (round == 0)
            first = best = each;
        else if (each < best)
            best = each;
    }
    printf("%-28s %8zu %10.1f %10.1f\n", name, frames, first, best);
    return best;
}

int main(int argc __attribute__((unused)), char **argv)
{
    stack_end = (const char *)argv;
    struct own_process *process = own_process_create();
    unwinder = unwinder_create(EM_X86_64, &process->target);
    set_up_libunwind();
    set_up_libdw();

    printf("%-28s %8s %10s %10s\n", "ns a frame", "frames", "cold", "warm");
    capture_while(run_queries);
    double ours = measure("SQLite: flamewalk", walk_ours);
    double theirs = measure("SQLite: libunwind", walk_libunwind);
    double libdw = measure("SQLite: libdw", walk_libdw);

    capture_while((void (*)(void))nest);
    measure("nested calls, with tables", walk_ours);
    void *generated = (void *)own_process_add_generated(process, nest_end - nest)->start;
    capture_while((void (*)(void))memcpy(generated, nest, nest_end - nest));
    measure("nested calls, generated", walk_ours);

    printf("%.0f times libunwind's speed, %.0f times libdw's\n", theirs / ours, libdw / ours);
    unwinder_destroy(unwinder);
    own_process_destroy(process);
    dwfl_end(libdw_process);
    unw_destroy_addr_space(libunwind_space);
    return ours > 20 || theirs < 20 * ours;
}
