// When a reading may be believed, and what is read of a stack.

#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "record/stack_reach.h"
#include "runtime/demand.h"
#include "runtime/remote.h"
#include "sample/hold_proof.h"
#include "testing.h"

static const struct hold_evidence still = {.cpu = 3,
                                           .is_prompt = true,
                                           .has_stayed_off = true,
                                           .is_brief = true,
                                           .stack_agrees = true,
                                           .thread = {.state = 'R', .cpu = 3}};

#define DECIDE(...)                      \
    ({                                   \
        struct hold_evidence it = still; \
        __VA_ARGS__;                     \
        hold_proof_decide(&it);          \
    })

TEST(any_sign_that_the_thread_ran_refuses_a_reading)
{
    assert_true(DECIDE());
    assert_false(DECIDE(it.is_prompt = false));
    assert_false(DECIDE(it.has_stayed_off = false));
    assert_false(DECIDE(it.stack_agrees = false));
    assert_false(DECIDE(it.thread.cpu = 2));
    assert_false(DECIDE(it.thread.state = 'S'));
}

TEST(a_real_time_holder_may_be_slow_unless_the_thread_is_real_time_too)
{
    assert_true(DECIDE(it.has_preempted = true, it.is_prompt = false));
    assert_false(DECIDE(it.has_preempted = it.thread.is_real_time = true, it.is_prompt = false));
    assert_false(DECIDE(it.has_preempted = true, it.stack_agrees = false));
}

TEST(a_system_call_may_block_or_write_to_the_stack_but_not_both)
{
    assert_true(DECIDE(it.is_in_kernel = true, it.thread.state = 'S'));
    assert_true(DECIDE(it.is_in_kernel = it.has_preempted = true, it.stack_agrees = false));
    assert_false(DECIDE(it.is_in_kernel = it.has_preempted = true, it.stack_agrees = false,
                        it.thread.state = 'S'));
    assert_false(
        DECIDE(it.is_in_kernel = it.has_preempted = true, it.stack_agrees = it.is_brief = false));
}

TEST(after_a_wait_for_the_memory_the_stack_must_agree)
{
    assert_true(DECIDE(it.is_in_kernel = it.has_preempted = it.has_waited = true));
    assert_false(
        DECIDE(it.is_in_kernel = it.has_preempted = it.has_waited = true, it.stack_agrees = false));
    assert_false(DECIDE(it.is_in_kernel = it.has_preempted = it.has_waited = true,
                        it.has_stayed_off = false));
}

TEST(holding_lasts_while_one_sample_in_a_hundred_needs_it)
{
    struct demand demand = {0};
    struct demand_rule rule = {.needs_to_start = 2, .most_credit = 500};
    demand_note(&demand, rule, 1);
    assert_false(demand.is_on);
    for (int i = 0; i < 10000; i++) {
        demand_note(&demand, rule, i % 90 == 0);
        assert_true(demand.is_on);
    }
    for (int i = 0; i < 500; i++)
        demand_note(&demand, rule, 0);
    assert_false(demand.is_on);

    rule.needs_to_start = 3;
    for (int needs = 1; needs <= 3; needs++) {
        demand_note(&demand, rule, 1);
        assert_int_equal(demand.is_on, needs == 3);
    }
}

TEST(only_the_sampled_threads_switches_count)
{
    struct event sample = {EVENT_SAMPLE, .tid = 7, .time = 100};
    struct hold_switches switches = {0};
    hold_switches_note(&switches, &sample,
                       &(struct event){EVENT_SWITCH_OUT, .tid = 7, .time = 110});
    hold_switches_note(&switches, &sample, &(struct event){EVENT_SWITCH_IN, .tid = 8, .time = 111});
    assert_int_equal(switches.left, 110);
    assert_int_equal(switches.last_active, 0);
    hold_switches_note(&switches, &sample, &(struct event){EVENT_SWITCH_IN, .tid = 7, .time = 120});
    hold_switches_note(&switches, &sample,
                       &(struct event){EVENT_SWITCH_OUT, .tid = 7, .time = 130});
    assert_int_equal(switches.left, 110);
    assert_int_equal(switches.last_active, 120);
}

// ---- A stack in this process's own memory ----

enum {
    STACK_SIZE = 1 << 20,
    KIB = 1024
};

static uint8_t *map_stack(void)
{
    uint8_t *stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(stack, STACK_SIZE, MADV_NOHUGEPAGE);
    return stack;
}

// As "START+SIZE " for each run of bytes that is read, in KiB from the stack pointer.
static void expect_pieces(const struct stack_reach *reach, uint8_t *stack, size_t copied,
                          const char *expected)
{
    struct target_memory memory = {.tid = getpid()};
    CLEANUP(buffer_deinit) struct buffer out = {0}, text = {0};
    assert_true(stack_reach_read(reach, &memory, (uint64_t)stack, copied, UINT64_MAX, &out));
    for (struct cursor cursor = cursor_over(out.bytes, out.size); cursor.left;) {
        uint64_t start = cursor_u64(&cursor), size = cursor_u64(&cursor);
        assert_memory_equal(cursor_bytes(&cursor, size), (void *)start, size);
        buffer_append_format(&text, "%g+%g ", (double)(start - (uint64_t)stack) / KIB,
                             (double)size / KIB);
    }
    assert_string_equal(buffer_text(&text), expected);
    target_memory_close(&memory);
}

static struct unwind_frame frame_at(uint8_t *stack, size_t kib)
{
    return (struct unwind_frame){
        .pc = 0x1000 + kib, .sp = (uint64_t)stack + kib * KIB, .is_return_address = kib};
}

TEST(reading_goes_from_the_copy_to_the_root_and_skips_untouched_pages)
{
    uint8_t *stack = map_stack();
    memset(stack, 1, 64 * KIB);
    memset(stack + 128 * KIB, 2, 128 * KIB);
    struct stack_reach reach = {.root = (uint64_t)stack + 200 * KIB, .depth = 200 * KIB};
    expect_pieces(&reach, stack, 16 * KIB, "16+48 128+72.5 ");
    unsigned char is_present;
    mincore(stack + 64 * KIB, 1, &is_present);
    assert_false(is_present & 1);
    munmap(stack, STACK_SIZE);
}

// A digit for each 8 KiB of the first 80: whether its first page is mapped.
static void expect_mapped(uint8_t *stack, const char *expected)
{
    char digits[11] = "";
    for (size_t i = 0; i < sizeof digits - 1; i++) {
        unsigned char state;
        assert_int_equal(mincore(stack + i * 8 * KIB, 1, &state), 0);
        digits[i] = '0' + (state & 1);
    }
    assert_string_equal(digits, expected);
}

TEST(a_gap_is_bridged_only_within_a_frame_that_a_copy_can_get_past)
{
    if (getpagesize() != 4 * KIB)
        SKIP("needs pages of 4 KiB");
    uint8_t *stack = map_stack();
    memset(stack, 1, 8 * KIB);
    struct target_memory memory = {.tid = getpid()};
    struct unwind_frame frames[] = {frame_at(stack, 0), frame_at(stack, 4), frame_at(stack, 70),
                                    frame_at(stack, 78)};
    stack_reach_bridge_gap(&memory, frames, ARRAY_LENGTH(frames), 8 * KIB);
    expect_mapped(stack, "1000000000");

    frames[2] = frame_at(stack, 36);
    frames[2].is_return_address = false; // a signal's handler may have a stack of its own
    stack_reach_bridge_gap(&memory, frames, ARRAY_LENGTH(frames), 8 * KIB);
    expect_mapped(stack, "1000000000");

    frames[2].is_return_address = true;
    stack_reach_bridge_gap(&memory, frames, ARRAY_LENGTH(frames), 8 * KIB);
    expect_mapped(stack, "1111100000");
    target_memory_close(&memory);
    munmap(stack, STACK_SIZE);
}

TEST(the_middle_of_a_large_frame_is_left_out_while_that_frame_is_there)
{
    uint8_t *stack = map_stack();
    memset(stack, 1, 256 * KIB);
    struct unwind_frame frames[] = {frame_at(stack, 0), frame_at(stack, 8), frame_at(stack, 208)};
    struct stack_reach reach = {0};
    stack_reach_learn(&reach, frames, ARRAY_LENGTH(frames), UNWIND_END_ROOT, true);
    expect_pieces(&reach, stack, 4 * KIB, "4+204.5 ");
    memcpy(stack + 8 * KIB - sizeof frames[1].pc, &frames[1].pc, sizeof frames[1].pc);
    expect_pieces(&reach, stack, 4 * KIB, "4+6 206+2.5 ");
    munmap(stack, STACK_SIZE);
}

TEST(a_guessed_root_is_dropped_once_a_walk_runs_past_what_was_read)
{
    uint8_t *stack = map_stack();
    memset(stack, 1, 512 * KIB);
    struct unwind_frame frames[] = {frame_at(stack, 0), frame_at(stack, 8)};
    struct stack_reach reach = {0};
    stack_reach_learn(&reach, frames, ARRAY_LENGTH(frames), UNWIND_END_NO_RULE, false);
    stack_reach_learn(&reach, frames, ARRAY_LENGTH(frames), UNWIND_END_STACK_COPY, false);
    expect_pieces(&reach, stack, 4 * KIB, "4+132.5 ");
    stack_reach_learn(&reach, frames, ARRAY_LENGTH(frames), UNWIND_END_STACK_COPY, true);
    assert_int_equal(reach.root, 0);
    assert_int_equal(reach.depth, 0);
    munmap(stack, STACK_SIZE);
}

// ---- The cache of a runtime's reader ----

// Each byte is the low one of its address over 8, up to a hole at 1 MiB.
static size_t read_pattern(void *calls, uint64_t address, void *bytes, size_t size)
{
    ++*(int *)calls;
    size_t done = 0;
    for (; done < size && address + done < 1 << 20; done++)
        ((uint8_t *)bytes)[done] = (address + done) / 8;
    return done;
}

TEST(walking_an_array_reads_it_by_pages)
{
    int calls = 0;
    static struct remote remote = {.read = read_pattern};
    remote.context = &calls;
    remote_reset(&remote, UINT64_MAX);
    for (uint64_t address = 0x20000; (address -= 8) >= 0x10000;)
        assert_int_equal(remote_number(&remote, address, 1), address / 8 % 256);
    assert_int_equal(calls, 1 + 16);
    assert_false(remote.failed);
    assert_int_equal(remote_u64(&remote, (1 << 20) - 4), 0);
    assert_true(remote.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_sign_that_the_thread_ran_refuses_a_reading),
        cmocka_unit_test(a_real_time_holder_may_be_slow_unless_the_thread_is_real_time_too),
        cmocka_unit_test(a_system_call_may_block_or_write_to_the_stack_but_not_both),
        cmocka_unit_test(after_a_wait_for_the_memory_the_stack_must_agree),
        cmocka_unit_test(holding_lasts_while_one_sample_in_a_hundred_needs_it),
        cmocka_unit_test(only_the_sampled_threads_switches_count),
        cmocka_unit_test(reading_goes_from_the_copy_to_the_root_and_skips_untouched_pages),
        cmocka_unit_test(a_gap_is_bridged_only_within_a_frame_that_a_copy_can_get_past),
        cmocka_unit_test(the_middle_of_a_large_frame_is_left_out_while_that_frame_is_there),
        cmocka_unit_test(a_guessed_root_is_dropped_once_a_walk_runs_past_what_was_read),
        cmocka_unit_test(walking_an_array_reads_it_by_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
