// Names from a perf map, on scripted events. The map is a real file in the made-up process's own
// /tmp. The listener's thread is replaced, so the script says when each write is noticed.

#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>

#include "../unit/named_binary.h"
#include "base/clock.h"
#include "jit/listener.h"
#include "process/procfs.h"
#include "replay.h"

enum {
    PID = 100,
    CODE = 0x10000,
    PAGE = 4096,
};

static struct jit_listener *the_listener;

bool jit_listener_start(struct jit_listener *listener, struct error *error)
{
    (void)error;
    the_listener = listener;
    return true;
}

void jit_listener_stop(struct jit_listener *listener)
{
    (void)listener;
}

// Appends to the map, and dates the file. The listener does not notice.
static void write_unnoticed(double milliseconds, const char *text)
{
    AUTO_CLOSE int map = open("proc/100/root/tmp/perf-100.map", O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_true(dprintf(map, "%s", text) > 0);
    uint64_t ahead = machine_time(milliseconds) - clock_now();
    struct timespec date = clock_to_timespec(clock_read(CLOCK_REALTIME) + ahead);
    assert_int_equal(futimens(map, (struct timespec[]){date, date}), 0);
}

static void list_unnoticed(double milliseconds, const char *name)
{
    AUTO_FREE char *line = must_format("%x 40 %s\n", CODE, name);
    write_unnoticed(milliseconds, line);
}

static void list(double milliseconds, const char *name)
{
    replay_round(milliseconds);
    list_unnoticed(milliseconds, name);
    the_listener->handle(the_listener->context, (struct jit_write_time){clock_now(), true});
}

// Different seeds give code with no byte in common.
static void emit(uint8_t seed)
{
    uint8_t code[PAGE];
    for (size_t i = 0; i < sizeof code; i++)
        code[i] = seed + i;
    machine_write_memory(PID, CODE, code, sizeof code);
}

// The chain has no caller, so its stack is truncated.
static void run(double milliseconds, int samples)
{
    struct event event = {EVENT_SAMPLE, .pid = PID, .tid = PID};
    event.sample = (struct event_sample){
        .period = MILLISECOND, .user_chain = (uint64_t[]){CODE + 8}, .user_depth = 1};
    for (int i = 0; i < samples; i++)
        machine_add_event(milliseconds + i, event);
}

static void start_with(struct recorder_options options)
{
    machine_reset();
    machine_show_process(PID, "jit", 'R');
    run_shell("mkdir -p proc/100/root/tmp && touch proc/100/root/tmp/perf-100.map");
    emit(1);
    replay_start(options, 0);
    machine_add_event(1, (struct event){EVENT_EXEC, .pid = PID, .tid = PID, .name = "jit"});
    struct event event = {EVENT_MAPPING, .pid = PID, .tid = PID};
    event.mapping = (struct event_mapping){CODE, PAGE, 0, 0, 0, "//anon", false};
    machine_add_event(2, event);
    replay_round(5);
}

static void start(void)
{
    start_with((struct recorder_options){0});
}

static void expect(const char *folded)
{
    replay_finish(1000);
    assert_string_equal(replay_folded(0), folded);
}

TEST(a_late_line_names_earlier_samples)
{
    start();
    run(10, 3);
    replay_round(20);
    list(500, "late");
    run(510, 2);
    expect("jit;[truncated];late_[j] 5\n");
}

TEST(a_late_line_does_not_name_the_code_before_its_own)
{
    start();
    run(10, 3);
    replay_round(20);
    emit(2);
    run(30, 2);
    replay_round(40);
    list(500, "late");
    expect("jit;[truncated];[jit]_[j] 3\njit;[truncated];late_[j] 2\n");
}

// The bytes stay the same, so only the times of the lines tell the functions apart.
TEST(a_reused_address_changes_its_name_with_the_line)
{
    start();
    list(10, "first");
    run(97, 3);
    list(100, "second");
    run(100.5, 2);
    expect("jit;[truncated];first_[j] 3\njit;[truncated];second_[j] 2\n");
}

TEST(new_code_at_a_reused_address_gets_its_late_line)
{
    start();
    list(10, "first");
    run(20, 3);
    replay_round(30);
    emit(2);
    run(40, 2);
    replay_round(50);
    list(500, "second");
    expect("jit;[truncated];first_[j] 3\njit;[truncated];second_[j] 2\n");
}

TEST(samples_among_lines_that_were_noticed_together_get_no_name)
{
    start();
    list(10, "first");
    run(20, 3);
    replay_round(100);
    list_unnoticed(100, "missed");
    run(101, 4);
    list_unnoticed(110, "last");
    replay_round(110);
    run(120, 2);
    expect(
        "jit;[truncated];[jit]_[j] 4\njit;[truncated];first_[j] 3\njit;[truncated];last_[j] 2\n");
}

// ---- A long run ----

enum {
    STEP = 20000, // milliseconds
    STEPS = 180,
    CHURNED = 60, // in each step
    FRESH_CODE = 1 << 20,
    BYTECODE = 1 << 30,
};

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*): the sanitizers' own
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_in_use(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
#if __GLIBC_MINOR__ >= 33
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#else
    SKIP("this C library cannot tell how much is allocated");
    return 0;
#endif
}

// The JIT unmaps its functions and makes others at new addresses. It lists each, and its bytecode
// too. Then it runs them, and starts processes that exit at once.
static void churn(int step)
{
    double time = (double)step * STEP;
    uint64_t first = FRESH_CODE + (uint64_t)step * CHURNED * PAGE,
             end = first + (uint64_t)CHURNED * PAGE;
    machine_write_memory(PID, end, "", 1);
    machine_write_proc(PID, "maps", "%x-%x r-xp 0 0:0 0\n%lx-%lx rwxp 0 0:0 0\n", CODE, CODE + PAGE,
                       first, end);
    CLEANUP(buffer_deinit) struct buffer lines = {0};
    for (uint64_t address = first; address < end; address += PAGE) {
        struct event event = {EVENT_MAPPING, .pid = PID, .tid = PID};
        event.mapping = (struct event_mapping){address, PAGE, 0, 0, 0, "//anon", false};
        machine_add_event(time + 10, event);
        buffer_append_format(&lines, "%lx 40 fresh\n%lx 40 bytecode\n", address,
                             BYTECODE + address);
    }
    replay_round(time + 20);
    write_unnoticed(time + 20, buffer_text(&lines));
    for (int i = 0; i < CHURNED; i++) {
        struct event event = {EVENT_SAMPLE, .pid = PID, .tid = PID};
        event.sample = (struct event_sample){
            .user_chain = (uint64_t[]){first + (uint64_t)i * PAGE + 8}, .user_depth = 1};
        machine_add_event(time + 100 + i, event);
        pid_t child = 1000 + step * CHURNED + i;
        replay_fork(time + 100 + i, PID, child, child);
        replay_event(time + 100 + i, EVENT_EXIT, child, child);
    }
    replay_round(time + 1000);
    replay_round(time + STEP);
    replay_settle();
}

TEST(an_hour_of_churn_takes_no_more_memory_than_its_start)
{
    start_with((struct recorder_options){.interval = STEP * MILLISECOND});
    list(6, "lasting");
    size_t peaks[4] = {0}, descriptors[4] = {0}; // for each quarter
    for (int step = 0; step < STEPS; step++) {
        churn(step);
        size_t quarter = 4 * step / STEPS, heap = heap_in_use();
        peaks[quarter] = heap > peaks[quarter] ? heap : peaks[quarter];
        procfs_root = "/proc";
        CLEANUP(id_list_deinit) id_list open = procfs_list(getpid(), "fd");
        procfs_root = "proc";
        descriptors[quarter] = open.count;
    }
    run(STEPS * STEP + 1, 2);
    replay_finish(STEPS * STEP + 10);
    assert_in_range(peaks[3], 1, peaks[1] + (256 << 10));
    assert_in_range(descriptors[3], 1, descriptors[1] + 1); // a sink may have yet to close its file
    for (int step = 0; step < STEPS; step++)
        assert_string_equal(replay_folded(step), "jit;[truncated];fresh_[j] 60\n");
    assert_string_equal(replay_folded(STEPS), "jit;[truncated];lasting_[j] 2\n");
}

// A JVM writes its map anew when asked, and the lines count from the time before.
TEST(a_jvm_has_names_where_its_code_cache_grows_after_a_long_pause)
{
    start_with((struct recorder_options){.interval = 100 * SECOND, .leaves_runtimes_alone = true});
    struct event event = {EVENT_MAPPING, .pid = PID, .tid = PID};
    event.mapping = (struct event_mapping){BYTECODE, PAGE, 0, 1, 1, "/libjvm.so", false};
    machine_add_event(6, event);
    list(7, "old");
    replay_round(100001);
    replay_settle();

    event.mapping = (struct event_mapping){FRESH_CODE, PAGE, 0, 0, 0, "//anon", false};
    machine_add_event(100010, event);
    machine_write_memory(PID, FRESH_CODE + PAGE, "", 1);
    event = (struct event){EVENT_SAMPLE, .pid = PID, .tid = PID};
    event.sample =
        (struct event_sample){.user_chain = (uint64_t[]){FRESH_CODE + 8}, .user_depth = 1};
    machine_add_event(100020, event);
    replay_round(100030);
    run_shell("printf '%x 40 fresh\\n%x 40 old\\n' >proc/100/root/tmp/perf-100.map", FRESH_CODE,
              CODE);
    write_unnoticed(100030, "\n");
    replay_round(100040);
    replay_finish(100050);
    assert_string_equal(replay_folded(1), "jit;[truncated];fresh_[j] 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_line_names_earlier_samples),
        cmocka_unit_test(a_late_line_does_not_name_the_code_before_its_own),
        cmocka_unit_test(a_reused_address_changes_its_name_with_the_line),
        cmocka_unit_test(new_code_at_a_reused_address_gets_its_late_line),
        cmocka_unit_test(samples_among_lines_that_were_noticed_together_get_no_name),
        cmocka_unit_test(an_hour_of_churn_takes_no_more_memory_than_its_start),
        cmocka_unit_test(a_jvm_has_names_where_its_code_cache_grows_after_a_long_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
