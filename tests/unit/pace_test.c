// Which events may wait at a low rate.

#include "testing.h"

#include "base/clock.h"
#include "sample/pace.h"

static struct pace pace;

static int set_up(void **state __attribute__((unused)))
{
    pace = (struct pace){.delay = 200 * MILLISECOND};
    return 0;
}

// Each returns whether the event is urgent.

static bool exec(uint64_t second)
{
    return pace_note_event(&pace, &(struct event){EVENT_EXEC, .time = second * SECOND});
}

static bool map(uint64_t second, const char *path, ino_t inode)
{
    return pace_note_event(&pace, &(struct event){EVENT_MAPPING, .time = second * SECOND,
                                                  .mapping = {.inode = inode, .path = path}});
}

static bool first_sample(uint64_t second, uint64_t cgroup)
{
    return pace_note_thread(&pace,
                            &(struct event){.time = second * SECOND, .sample.cgroup = cgroup});
}

TEST(only_a_file_that_may_not_be_open_is_urgent)
{
    assert_false(exec(1));
    assert_true(map(1, "/bin/cc", 5));
    assert_true(map(1, "[vdso]", 0));
    assert_false(map(1, "[vdso]", 0));
    assert_false(map(10, "/bin/cc", 5));
    assert_false(map(19, "/bin/cc", 5));
    assert_true(map(19, "/bin/cc", 6));
    assert_true(map(29, "/bin/cc", 5));
    assert_false(exec(29));
}

TEST(nothing_waits_soon_after_generated_code_or_a_script)
{
    assert_true(map(1, "//anon", 0));
    assert_true(exec(10));
    assert_false(exec(11));
    assert_true(map(20, "/memfd:jit (deleted)", 7));
    assert_int_equal(pace_delay(&pace, 29 * SECOND), 0);
    assert_int_equal(pace_delay(&pace, 30 * SECOND), 200 * MILLISECOND);
    pace_note_inspected(&pace, 40 * SECOND);
    assert_true(exec(49));
    assert_false(exec(50));
}

TEST(a_new_thread_waits_only_in_a_cgroup_that_is_known)
{
    for (int i = 0; i < 10; i++) {
        assert_int_equal(first_sample(1, 77), i == 0);
        assert_true(first_sample(1, 0));
    }
    assert_true(first_sample(1, 78));
    assert_true(first_sample(11, 77));
}

TEST(without_a_delay_all_is_urgent)
{
    pace.delay = 0;
    assert_true(exec(1) && map(1, "/bin/cc", 5) && map(1, "/bin/cc", 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(only_a_file_that_may_not_be_open_is_urgent, set_up),
        cmocka_unit_test_setup(nothing_waits_soon_after_generated_code_or_a_script, set_up),
        cmocka_unit_test_setup(a_new_thread_waits_only_in_a_cgroup_that_is_known, set_up),
        cmocka_unit_test_setup(without_a_delay_all_is_urgent, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
