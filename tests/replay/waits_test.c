// Waiting time, on scripted events. A period is a millisecond.

#include "base/clock.h"
#include "replay.h"

static void start(uint64_t interval)
{
    machine_reset();
    replay_start((struct recorder_options){.is_wall_clock = true, .interval = interval}, 0);
    replay_exec(0, 100, "one");
}

// `stack` may be null.
static void block(double time, const char *stack)
{
    if (stack)
        machine_add_event(time, replay_stack(EVENT_SWITCH_STACK, 100, 100, stack));
    replay_event(time, EVENT_SWITCH_OUT, 100, 100);
}

static void wake(double time)
{
    replay_event(time, EVENT_SWITCH_IN, 100, 100);
}

// The stack is read from outside between `began` and `time`.
static void visit(double began, double time, double interval, const char *stack)
{
    struct event event = replay_stack(EVENT_BLOCKED_STACK, 100, 100, stack);
    event.sample.reading_time = machine_time(time) - machine_time(began);
    event.sample.period = interval * MILLISECOND;
    machine_add_event(time, event);
}

static uint64_t count_of(const char *start)
{
    const char *line = strstr(replay_folded(0), start);
    return line ? strtoull(line + strlen(start), NULL, 10) : 0;
}

TEST(a_wait_is_charged_to_its_stack_and_state)
{
    start(0);
    block(10, "01");
    wake(40);
    machine_add_event(50, replay_stack(EVENT_SWITCH_STACK, 100, 100, "02"));
    machine_add_event(
        50, (struct event){EVENT_SWITCH_OUT, .pid = 100, .tid = 100, .is_preempted = true});
    wake(55);
    replay_finish(60);
    assert_string_equal(replay_folded(0),
                        "one;_start;a;[sleeping] 30\none;_start;b;[runnable] 5\n");
}

TEST(a_pause_leaves_out_its_samples_and_its_part_of_a_wait)
{
    struct pauses pauses = PAUSES_NONE;
    machine_reset();
    replay_start((struct recorder_options){.is_wall_clock = true, .pauses = &pauses}, 0);
    pauses_add(&pauses, true, 0);
    pauses_add(&pauses, false, 30 * MILLISECOND);
    replay_exec(0, 100, "one");
    replay_sample(5, 100, "03");
    block(10, "01");
    wake(50);
    replay_sample(51, 100, "02");
    block(55, "02");
    replay_round(60);
    pauses_add(&pauses, true, 0);
    wake(80);
    replay_sample(81, 100, "03");
    replay_finish(100);
    assert_string_equal(replay_folded(0),
                        "one;_start;a;[sleeping] 20\none;_start;b 1\none;_start;b;[sleeping] 5\n");
    assert_int_equal(replay_info(0)->paused_time, 70 * MILLISECOND);
    pauses_deinit(&pauses);
}

TEST(a_wait_is_split_at_the_end_of_an_interval)
{
    start(100 * MILLISECOND);
    block(70, "012");
    replay_round(100);
    replay_round(200);
    wake(225);
    replay_finish(230);
    assert_string_equal(replay_folded(0), "one;_start;a;b;[sleeping] 30\n");
    assert_string_equal(replay_folded(1), "one;_start;a;b;[sleeping] 100\n");
    assert_string_equal(replay_folded(2), "one;_start;a;b;[sleeping] 25\n");
}

TEST(a_visit_gives_a_wait_its_stack)
{
    start(0);
    block(10, NULL);
    visit(12, 12.1, 2, "01");
    wake(40);
    replay_finish(50);
    assert_string_equal(replay_folded(0), "one;_start;a;[sleeping] 30\n");
}

TEST(a_visit_is_not_believed_if_the_thread_ran_meanwhile)
{
    start(0);
    block(10, NULL);
    wake(20);
    block(20, NULL);
    visit(19.9, 20.1, 2, "01");
    wake(40);
    replay_finish(50);
    assert_string_equal(replay_folded(0), "one;[sleeping] 30\n");
}

TEST(short_waits_take_no_time_from_long_ones)
{
    start(0);
    for (int i = 0; i < 1000; i++) {
        block(i * 0.02, i % 10 ? NULL : "01");
        wake(i * 0.02 + 0.01);
    }
    block(20, NULL);
    wake(50);
    replay_finish(60);
    assert_string_equal(replay_folded(0), "one;[sleeping] 30\none;_start;a;[sleeping] 10\n");
}

TEST(a_very_long_wait_borrows_no_stack)
{
    start(0);
    block(0, NULL);
    wake(500);
    block(500, NULL);
    visit(501, 501, 2, "01");
    wake(1000);
    replay_finish(1010);
    assert_string_equal(replay_folded(0), "one;[sleeping] 500\none;_start;a;[sleeping] 500\n");
}

// Half of the time is in waits of 1 ms, and half in waits of 20 ms.
TEST(rare_visits_give_each_stack_its_share)
{
    start(0);
    const double interval = 47.3;
    double time = 0, next_visit = 0.5;
    for (int i = 0; i < 21 * 500; i++) {
        double end = time + (i % 21 ? 1 : 20);
        block(time, NULL);
        if (next_visit < end) {
            visit(next_visit, next_visit, interval, i % 21 ? "01" : "02");
            next_visit += interval;
        }
        wake(time = end);
    }
    replay_finish(time);
    assert_in_range(count_of("one;_start;a;[sleeping] "), 9800, 10200);
    assert_int_equal(count_of("one;_start;a;[sleeping] ") + count_of("one;_start;b;[sleeping] "),
                     20000);
}

// As many waits of 20 µs as of 60 µs, and every seventh has a stack.
TEST(stacks_by_count_are_weighed_by_length)
{
    start(0);
    double time = 0;
    for (int i = 0; i < 100000; i++) {
        block(time, i % 7 ? NULL : i % 2 ? "01" : "02");
        wake(time += i % 2 ? 0.02 : 0.06);
    }
    replay_finish(time);
    assert_in_range(count_of("one;_start;a;[sleeping] "), 850, 1150);
    assert_in_range(count_of("one;_start;b;[sleeping] "), 2850, 3150);
}

TEST(a_thread_that_was_blocked_already_waits_from_the_start)
{
    machine_reset();
    machine_show_process(100, "one", 'S');
    replay_show_maps(100, "one");
    replay_start((struct recorder_options){.is_wall_clock = true}, 100);
    visit(20, 20, 20, "03");
    replay_finish(90);
    assert_string_equal(replay_folded(0), "one;_start;c;[sleeping] 90\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_is_charged_to_its_stack_and_state),
        cmocka_unit_test(a_pause_leaves_out_its_samples_and_its_part_of_a_wait),
        cmocka_unit_test(a_wait_is_split_at_the_end_of_an_interval),
        cmocka_unit_test(a_visit_gives_a_wait_its_stack),
        cmocka_unit_test(a_visit_is_not_believed_if_the_thread_ran_meanwhile),
        cmocka_unit_test(short_waits_take_no_time_from_long_ones),
        cmocka_unit_test(a_very_long_wait_borrows_no_stack),
        cmocka_unit_test(rare_visits_give_each_stack_its_share),
        cmocka_unit_test(stacks_by_count_are_weighed_by_length),
        cmocka_unit_test(a_thread_that_was_blocked_already_waits_from_the_start),
    };
    return cmocka_run_group_tests(tests, replay_setup, NULL);
}
