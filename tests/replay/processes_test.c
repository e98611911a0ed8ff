// Processes, their mappings, lost records and intervals, on scripted events.

#include <sys/inotify.h>
#include <sys/stat.h>

#include "../unit/named_binary.h"
#include "base/clock.h"
#include "base/hash.h"
#include "replay.h"

static void start(void)
{
    machine_reset();
    replay_start((struct recorder_options){0}, 0);
}

TEST(a_child_has_its_parents_mappings)
{
    start();
    replay_exec(1, 100, "one");
    replay_sample(2, 100, "012");
    replay_fork(3, 100, 101, 101);
    replay_sample(4, 101, "012");
    replay_sample(5, 101, "03");
    replay_finish(10);
    assert_string_equal(replay_folded(0), "one;_start;a;b 2\none;_start;c 1\n");
}

// The recorder is behind: /proc shows that the parent has unmapped what it still had at the fork.
TEST(a_child_keeps_what_its_parent_unmaps_later)
{
    start();
    replay_exec(1, 100, "one");
    struct event event = {EVENT_MAPPING, .pid = 100, .tid = 100};
    for (uint64_t page = 1; page <= 40; page++) { // enough to have /proc read
        event.mapping = (struct event_mapping){page << 32, 0x1000, 0, 0, 0, "//anon", false};
        machine_add_event(2, event);
    }
    machine_show_process(100, "one", 'R');
    machine_write_proc(100, "maps", "1000-2000 r-xp 0 0:0 0\n");
    replay_round(1000);
    replay_fork(1000, 100, 101, 101);
    replay_round(2000);
    replay_sample(2001, 101, "012");
    replay_finish(2010);
    assert_string_equal(replay_folded(0), "one;_start;a;b 1\n");
}

TEST(a_pid_is_used_again)
{
    start();
    replay_exec(1, 100, "one");
    replay_exec(1, 200, "two");
    replay_fork(2, 100, 101, 101);
    replay_sample(3, 101, "01");
    replay_event(4, EVENT_EXIT, 101, 101);
    replay_fork(5, 200, 101, 101);
    replay_sample(6, 101, "01");
    replay_finish(10);
    assert_string_equal(replay_folded(0), "one;_start;a 1\ntwo;_start;x 1\n");
}

TEST(a_sample_during_an_exec_has_no_user_stack)
{
    start();
    replay_exec(1, 100, "one");
    replay_sample(2, 100, "01");
    machine_add_event(3, (struct event){EVENT_EXEC, .pid = 100, .tid = 100, .name = "two"});
    struct event inside = replay_stack(EVENT_SAMPLE, 100, 100, "01");
    inside.sample.kernel_chain = (uint64_t[]){16};
    inside.sample.kernel_depth = 1;
    machine_add_event(4, inside);
    replay_map(5, 100, "two");
    replay_sample(6, 100, "01");
    replay_finish(10);
    assert_string_equal(replay_folded(0), "one;_start;a 1\ntwo;[kernel]_[k] 1\ntwo;_start;x 1\n");
}

TEST(another_binary_takes_an_address)
{
    start();
    replay_exec(1, 100, "one");
    replay_sample(2, 100, "012");
    replay_map(3, 100, "two");
    replay_sample(4, 100, "012");
    replay_finish(10);
    assert_string_equal(replay_folded(0), "one;_start;a;b 1\none;_start;x;y 1\n");
}

TEST(a_lost_mapping_is_read_from_proc)
{
    start();
    replay_exec(1, 100, "one");
    replay_sample(2, 100, "01");
    replay_round(10);
    machine_show_process(100, "one", 'R');
    replay_show_maps(100, "two");
    machine_lose_records(7);
    replay_sample(12, 100, "01");
    replay_finish(20);
    assert_string_equal(replay_folded(0), "one;_start;a 1\none;_start;x 1\n");
    assert_int_equal(replay_info(0)->lost_samples, 7);
}

TEST(proc_is_not_believed_over_complete_records)
{
    start();
    replay_exec(1, 100, "one");
    machine_show_process(100, "one", 'R');
    replay_show_maps(100, "two");
    replay_sample(2, 100, "01");
    replay_finish(10);
    assert_string_equal(replay_folded(0), "one;_start;a 1\n");
}

TEST(maps_that_could_not_be_read_are_tried_again)
{
    start();
    replay_exec(1, 100, "one");
    replay_round(10);
    machine_lose_records(1);
    replay_sample(12, 100, "01");
    replay_round(20);
    machine_show_process(100, "one", 'R');
    replay_show_maps(100, "two");
    replay_sample(100, 100, "01");
    replay_finish(110);
    assert_string_equal(replay_folded(0), "one;_start;a 1\none;_start;x 1\n");
}

TEST(a_lost_exec_is_found_by_the_new_name)
{
    start();
    machine_add_event(1, (struct event){EVENT_EXEC, .pid = 100, .tid = 100, .name = "one"});
    replay_round(10);
    machine_show_process(100, "two", 'R');
    replay_show_maps(100, "two");
    machine_lose_records(1);
    replay_sample(12, 100, "02");
    replay_finish(20);
    assert_string_equal(replay_folded(0), "two;_start;y 1\n");
}

// The recorder is behind: /proc shows the new program before the old one's last sample is handled.
static void lose_an_exec_after_a_sample(uint64_t new_base)
{
    start();
    replay_exec(1, 100, "one");
    replay_round(10);
    machine_lose_records(1);
    replay_sample(12, 100, "01");
    replay_base = new_base;
    machine_show_process(100, "two", 'R');
    replay_show_maps(100, "two");
}

TEST(a_lost_exec_is_found_after_a_sample_from_before_it)
{
    lose_an_exec_after_a_sample(2 * REPLAY_BASE);
    replay_sample(14, 100, "02");
    replay_round(20);
    replay_sample(100, 100, "03");
    replay_finish(110);
    assert_string_equal(replay_folded(0), "one;_start;a 1\ntwo;_start;y 1\ntwo;_start;z 1\n");
}

TEST(a_lost_exec_is_found_though_the_addresses_stay)
{
    lose_an_exec_after_a_sample(REPLAY_BASE);
    replay_round(20);
    replay_sample(21, 100, "02");
    replay_finish(30);
    assert_string_equal(replay_folded(0), "one;_start;a 1\ntwo;_start;y 1\n");
}

TEST(an_exec_that_was_not_lost_keeps_its_time)
{
    lose_an_exec_after_a_sample(REPLAY_BASE);
    replay_sample(13, 100, "03");
    replay_exec(14, 100, "two");
    replay_sample(15, 100, "02");
    replay_finish(20);
    assert_string_equal(replay_folded(0), "one;_start;a 1\none;_start;c 1\ntwo;_start;y 1\n");
}

TEST(a_known_program_is_run_without_a_look_at_proc)
{
    start();
    replay_exec(1, 100, "one");
    replay_round(10);
    machine_show_process(101, "one", 'R');
    run_shell("mkdir proc/101/root");
    AUTO_CLOSE int opened = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    assert_true(inotify_add_watch(opened, "proc/101", IN_OPEN) >= 0);
    replay_fork(11, 100, 101, 101);
    replay_exec(12, 101, "one");
    replay_sample(13, 101, "01");
    replay_round(1000);
    char events[1024];
    assert_int_equal(read(opened, events, sizeof events), -1);
    replay_map(1001, 101, "two");
    replay_finish(1010);
    assert_true(read(opened, events, sizeof events) > 0);
    assert_string_equal(replay_folded(0), "one;_start;a 1\n");
}

TEST(a_program_that_has_exited_is_found_in_its_parents_root)
{
    start();
    replay_exec(1, 100, "one");
    replay_round(10);
    machine_show_process(101, "one", 'S');
    run_shell("mkdir proc/101/root && cp two proc/101/root/inside");
    replay_fork(11, 100, 101, 101);
    replay_exec(12, 101, "one");
    replay_fork(13, 101, 102, 102);
    replay_fork(14, 102, 103, 103);
    machine_add_event(15, (struct event){EVENT_EXEC, .pid = 103, .tid = 103, .name = "inside"});
    struct stat file;
    assert_int_equal(stat("proc/101/root/inside", &file), 0);
    struct event event = {EVENT_MAPPING, .pid = 103, .tid = 103};
    event.mapping = (struct event_mapping){REPLAY_BASE + 0x1000, 0x1000,    0x1000, file.st_dev,
                                           file.st_ino,          "/inside", false};
    machine_add_event(15, event);
    replay_sample(16, 103, "01");
    replay_finish(20);
    assert_string_equal(replay_folded(0), "inside;_start;x 1\n");
}

TEST(a_process_outlives_its_first_thread)
{
    start();
    replay_exec(1, 100, "one");
    replay_fork(2, 100, 100, 101);
    replay_event(3, EVENT_EXIT, 100, 100);
    machine_add_event(4, replay_stack(EVENT_SAMPLE, 100, 101, "03"));
    replay_finish(10);
    assert_string_equal(replay_folded(0), "one;_start;c 1\n");
}

TEST(only_a_title_renames_a_process)
{
    start();
    replay_exec(1, 100, "one");
    replay_exec(1, 200, "two");
    replay_sample(2, 100, "01");
    replay_sample(2, 200, "01");
    machine_add_event(3,
                      (struct event){EVENT_RENAME, .pid = 100, .tid = 100, .name = "MainThread"});
    machine_add_event(3, (struct event){EVENT_RENAME, .pid = 200, .tid = 200, .name = "worker"});
    replay_finish(10);
    assert_string_equal(replay_folded(0), "one;_start;a 1\nworker;_start;x 1\n");
}

TEST(each_interval_has_its_own_samples_names_and_losses)
{
    machine_reset();
    replay_start((struct recorder_options){.interval = 100 * MILLISECOND}, 0);
    replay_exec(1, 100, "one");
    replay_sample(99, 100, "01");
    machine_lose_records(3);
    replay_round(100);
    replay_sample(101, 100, "01");
    replay_sample(102, 100, "02");
    replay_finish(150);
    assert_string_equal(replay_folded(0), "one;_start;a 1\n");
    assert_string_equal(replay_folded(1), "one;_start;a 1\none;_start;b 1\n");
    assert_null(replay_folded(2));
    assert_int_equal(replay_info(0)->duration, 100 * MILLISECOND);
    assert_int_equal(replay_info(1)->duration, 50 * MILLISECOND);
    assert_int_equal(replay_info(0)->lost_samples, 3);
    assert_int_equal(replay_info(1)->lost_samples, 0);
}

// ---- Any legal events ----

enum {
    PIDS = 5,
    STACKS = 6, // a function of either program
};

struct model {
    uint64_t random;
    int programs[PIDS]; // 1 or 2; 0 if the pid is free
    uint64_t samples[STACKS];
};

static unsigned choose(struct model *model, unsigned count)
{
    return hash_number(model->random++) % count;
}

static void act(struct model *model, double time)
{
    static const char *const names[] = {NULL, "one", "two"}, *const stacks[] = {"01", "02", "03"};
    unsigned slot = choose(model, PIDS), other = choose(model, PIDS), action = choose(model, 12);
    int *program = &model->programs[slot];
    pid_t pid = 100 + slot;
    if (!*program && model->programs[other]) {
        replay_fork(time, 100 + other, pid, pid);
        *program = model->programs[other];
    } else if (!*program || action == 0) {
        *program = 1 + choose(model, 2);
        replay_exec(time, pid, names[*program]);
    } else if (action == 1) {
        replay_event(time, EVENT_EXIT, pid, pid);
        *program = 0;
    } else if (action == 2) {
        replay_round(time);
    } else if (action == 3) {
        machine_lose_records(0);
    } else {
        unsigned stack = choose(model, 3);
        replay_sample(time, pid, stacks[stack]);
        model->samples[3 * (*program - 1) + stack]++;
    }
}

TEST(no_sample_is_lost_or_counted_twice)
{
    static const char *const lines[STACKS] = {"one;_start;a ", "one;_start;b ", "one;_start;c ",
                                              "two;_start;x ", "two;_start;y ", "two;_start;z "};
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct model model = {.random = seed << 32};
        machine_reset();
        for (pid_t pid = 100; pid < 100 + PIDS; pid++)
            machine_show_process(pid, "one", 'Z');
        replay_start((struct recorder_options){.interval = seed % 3 * 700 * MILLISECOND}, 0);
        double time = 0;
        for (int step = 0; step < 600; step++)
            act(&model, time += choose(&model, 20));
        replay_finish(time);

        for (size_t stack = 0; stack < STACKS; stack++) {
            uint64_t found = 0;
            for (size_t i = 0; replay_folded(i); i++) {
                const char *line = strstr(replay_folded(i), lines[stack]);
                found += line ? strtoull(line + strlen(lines[stack]), NULL, 10) : 0;
            }
            if (found != model.samples[stack])
                fail_msg("seed %lu: %s%lu, not %lu", seed, lines[stack], found,
                         model.samples[stack]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_has_its_parents_mappings),
        cmocka_unit_test(a_child_keeps_what_its_parent_unmaps_later),
        cmocka_unit_test(a_pid_is_used_again),
        cmocka_unit_test(a_sample_during_an_exec_has_no_user_stack),
        cmocka_unit_test(another_binary_takes_an_address),
        cmocka_unit_test(a_lost_mapping_is_read_from_proc),
        cmocka_unit_test(proc_is_not_believed_over_complete_records),
        cmocka_unit_test(maps_that_could_not_be_read_are_tried_again),
        cmocka_unit_test(a_lost_exec_is_found_by_the_new_name),
        cmocka_unit_test(a_lost_exec_is_found_after_a_sample_from_before_it),
        cmocka_unit_test(a_lost_exec_is_found_though_the_addresses_stay),
        cmocka_unit_test(an_exec_that_was_not_lost_keeps_its_time),
        cmocka_unit_test(a_known_program_is_run_without_a_look_at_proc),
        cmocka_unit_test(a_program_that_has_exited_is_found_in_its_parents_root),
        cmocka_unit_test(a_process_outlives_its_first_thread),
        cmocka_unit_test(only_a_title_renames_a_process),
        cmocka_unit_test(each_interval_has_its_own_samples_names_and_losses),
        cmocka_unit_test(no_sample_is_lost_or_counted_twice),
    };
    return cmocka_run_group_tests(tests, replay_setup, NULL);
}
