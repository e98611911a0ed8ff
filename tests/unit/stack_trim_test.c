// Cutting stack copies, for a made-up process.

#include "testing.h"

#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "process/procfs.h"
#include "sample/stack_trim.h"

enum {
    PID = 7,
    STACK = 0x7000,
    START = 100, // the word at which the program started
    WHOLE = 8192,
    CUT = 8 * START + 256,
};

static uint64_t words[WHOLE / 8];
static struct stack_trimmer trimmer;
static char directory[] = "/tmp/flamewalk-test-XXXXXX";

static void start_program(size_t start)
{
    memset(words, 0, sizeof words);
    words[start] = 1;
    words[start + 1] = STACK + WHOLE - start;
    AUTO_FCLOSE FILE *stat = fopen("7/stat", "w");
    fputs("7 (app) R", stat);
    for (int field = 4; field <= 52; field++)
        fprintf(stat, " %zu", field == 28 ? STACK + 8 * start : 0);
}

// How much is kept of the last of so many samples.
static size_t kept_size(uint32_t tid, int samples)
{
    struct event_registers registers = {.stack_pointer = STACK};
    struct event event = {0};
    while (samples--) {
        event = (struct event){
            .pid = PID,
            .tid = tid,
            .sample = {.registers = &registers, .stack = (uint8_t *)words, .stack_size = WHOLE}};
        stack_trim(&trimmer, &event);
        assert_int_equal(event.sample.stack_size + event.sample.trimmed_size, WHOLE);
    }
    return event.sample.stack_size;
}

static int set_up(void **state __attribute__((unused)))
{
    procfs_root = ".";
    return !mkdtemp(directory) || chdir(directory) || mkdir("7", 0700);
}

static int tear_down(void **state __attribute__((unused)))
{
    return unlink("7/stat") || rmdir("7") || rmdir(directory);
}

TEST(a_busy_main_thread_is_cut_at_its_arguments)
{
    trimmer = (struct stack_trimmer){0};
    start_program(START);
    assert_int_equal(kept_size(PID, 10), WHOLE);
    assert_int_equal(kept_size(PID, 10), CUT);
    assert_int_equal(kept_size(PID + 1, 100), WHOLE);
}

TEST(an_exec_at_the_same_addresses_loses_no_frames)
{
    trimmer = (struct stack_trimmer){0};
    start_program(START);
    assert_int_equal(kept_size(PID, 20), CUT);
    start_program(START + 50);
    assert_int_equal(kept_size(PID, 1), WHOLE);
    assert_int_equal(kept_size(PID, 20), CUT + 8 * 50);
}

TEST(proc_is_not_believed_against_the_sample)
{
    trimmer = (struct stack_trimmer){0};
    start_program(START);
    words[START] = 0x401000; // a return address of the program before
    assert_int_equal(kept_size(PID, 100), WHOLE);
}

// Copies its own stack, as the kernel would, from a mapping that goes on above it.
static void *trim_own_stack(void *kept_above)
{
    static uint8_t copy[4 * WHOLE];
    uint64_t descriptor = (uint64_t)pthread_self();
    struct event_registers registers = {.stack_pointer = descriptor - WHOLE};
    memcpy(copy + WHOLE, (void *)descriptor, WHOLE);
    for (int samples = 0; samples < 20; samples++) {
        struct event event = {
            .pid = getpid(),
            .tid = syscall(SYS_gettid),
            .sample = {.registers = &registers, .stack = copy, .stack_size = sizeof copy}};
        stack_trim(&trimmer, &event);
        *(size_t *)kept_above = event.sample.stack_size - WHOLE;
    }
    return NULL;
}

TEST(another_thread_is_cut_at_its_descriptor)
{
#ifndef __GLIBC__
    SKIP("only glibc tells the kernel where a thread's descriptor is");
#endif
    static _Alignas(4096) uint8_t room[2 << 20];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, room, sizeof room - WHOLE);
    pthread_t thread;
    size_t kept_above = 0;
    assert_int_equal(pthread_create(&thread, &attributes, trim_own_stack, &kept_above), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_in_range(kept_above, 256, 2048);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_main_thread_is_cut_at_its_arguments),
        cmocka_unit_test(another_thread_is_cut_at_its_descriptor),
        cmocka_unit_test(an_exec_at_the_same_addresses_loses_no_frames),
        cmocka_unit_test(proc_is_not_believed_against_the_sample),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
