#include "testing.h"

#include "base/clock.h"
#include "example_profiles.h"
#include "profile/tier.h"
#include "view/diff.h"

struct runs {
    struct profile profile;
    struct diff diff;
};

static void runs_init(struct runs *runs)
{
    profile_init(&runs->profile);
    diff_init(&runs->diff, &runs->profile);
}

static void runs_deinit(struct runs *runs)
{
    diff_deinit(&runs->diff);
    profile_deinit(&runs->profile);
}

static void end_run(struct runs *runs, int side)
{
    struct error error;
    assert_true(diff_take_side(&runs->diff, side, "run", &error));
    if (side == DIFF_AFTER)
        diff_match(&runs->diff, &(struct tree_options){.by_process = true, .by_thread = true});
}

static struct diff_weights weights_of(const struct runs *runs, const char *name)
{
    for (uint32_t label = 1; label < runs->diff.tree.labels.count; label++)
        if (!strcmp(tree_label_name(&runs->diff.tree, label), name))
            return runs->diff.labels[label];
    return (struct diff_weights){0};
}

static void expect_totals(const struct runs *runs, const char *name, uint64_t before,
                          uint64_t after)
{
    assert_int_equal(weights_of(runs, name).total.weight[DIFF_BEFORE], before);
    assert_int_equal(weights_of(runs, name).total.weight[DIFF_AFTER], after);
}

TEST(recursion_counts_once)
{
    CLEANUP(runs_deinit) struct runs runs;
    runs_init(&runs);
    example_add(&runs.profile, "app", "walk|step|walk", 10);
    example_add(&runs.profile, "app", "zip|walk|step", 5);
    end_run(&runs, DIFF_BEFORE);
    example_add(&runs.profile, "app", "walk|walk|walk", 7);
    end_run(&runs, DIFF_AFTER);
    expect_totals(&runs, "walk", 15, 7);
    expect_totals(&runs, "step", 15, 0);
    assert_int_equal(weights_of(&runs, "walk").self.weight[DIFF_BEFORE], 10);
}

TEST(a_renamed_program_and_its_jit_tiers_match)
{
    CLEANUP(runs_deinit) struct runs runs;
    runs_init(&runs);
    example_add(&runs.profile, "old", "JS:~hot a.js:1_[j]", 10);
    example_add(&runs.profile, "old", "JS:^hot a.js:1_[j]", 20);
    example_add(&runs.profile, "helper", "main", 1);
    end_run(&runs, DIFF_BEFORE);
    example_add(&runs.profile, "new", "JS:*hot a.js:1_[j]", 40);
    end_run(&runs, DIFF_AFTER);
    expect_totals(&runs, "JS:hot a.js:1", 30, 40);
    expect_totals(&runs, "old → new", 30, 40);
    expect_totals(&runs, "helper", 1, 0);
}

static void add_nameless(struct profile *profile, const char *path, const char *build_id,
                         uint64_t address)
{
    struct profile_object object = {.path = profile_add_string(profile, path)};
    object.build_id = profile_add_string(profile, build_id);
    struct profile_frame frame = {address, .object = profile_add_object(profile, object)};
    frame.place = profile_add_nameless_place(profile, frame.object, address, 0);
    example_add(profile, "app", "main", 1);
    vector_last(&profile->samples).stack =
        profile_add_stack(profile, 0, profile_add_frame(profile, frame));
}

TEST(addresses_match_only_within_one_build)
{
    CLEANUP(runs_deinit) struct runs runs;
    runs_init(&runs);
    add_nameless(&runs.profile, "/old/rebuilt.so", "aa", 0x10);
    add_nameless(&runs.profile, "/lib/same.so", "cc", 0x10);
    end_run(&runs, DIFF_BEFORE);
    add_nameless(&runs.profile, "/new/rebuilt.so", "bb", 0x20);
    add_nameless(&runs.profile, "/lib/same.so", "cc", 0x10);
    end_run(&runs, DIFF_AFTER);
    expect_totals(&runs, "[rebuilt.so]", 1, 1);
    expect_totals(&runs, "[same.so+0x10]", 1, 1);
}

// Each run is a total and a part of it, both made of samples that weigh `step`.
static bool is_noise(enum diff_measure measure, uint64_t step, uint64_t before,
                     uint64_t first_total, uint64_t after, uint64_t second_total)
{
    struct diff diff = {.sides = {{.weight = first_total, .squares = first_total * step},
                                  {.weight = second_total, .squares = second_total * step}},
                        .measure = measure};
    return diff_compare(&diff,
                        &(struct diff_amount){{before, after}, {before * step, after * step}})
        .is_noise;
}

TEST(noise_depends_on_the_samples_taken)
{
    // From 100 in 1,000, 143 is 2.94 standard errors away, and 144 is 3.01.
    assert_true(is_noise(DIFF_SHARE, 1, 100, 1000, 143, 1000));
    assert_false(is_noise(DIFF_SHARE, 1, 100, 1000, 144, 1000));
    assert_true(is_noise(DIFF_SHARE, 1000, 100000, 1000000, 143000, 1000000));
    assert_true(is_noise(DIFF_SHARE, 1, 1000, 1000, 1000, 1000));
    assert_true(is_noise(DIFF_SHARE, 1, 0, 1000, 0, 1000));
    assert_true(is_noise(DIFF_SHARE, 1, 1, 1000, 0, 20000));
    assert_true(is_noise(DIFF_SHARE, 1, 0, 1000, 20, 20000));
    assert_false(is_noise(DIFF_SHARE, 1, 10, 1000, 0, 20000));

    // As counts, 147 is 2.99 standard errors from 100, and 148 is 3.05, whatever the totals.
    assert_true(is_noise(DIFF_TIME, 1, 100, 1000, 147, 5000));
    assert_false(is_noise(DIFF_TIME, 1, 100, 1000, 148, 5000));
}

static void set_clock(struct runs *runs, uint64_t period, uint64_t duration, bool ran_to_end)
{
    runs->profile.info =
        (struct profile_info){.period = period, .duration = duration, .ran_to_end = ran_to_end};
}

static struct diff_change change_of(struct runs *runs, const char *name)
{
    struct error error;
    assert_true(diff_set_measure(&runs->diff, diff_choose_measure(&runs->diff), &error));
    struct diff_amount total = weights_of(runs, name).total;
    return diff_compare(&runs->diff, &total);
}

TEST(whole_commands_compare_by_time_and_others_by_rate)
{
    for (int ran_to_end = 0; ran_to_end < 2; ran_to_end++) {
        CLEANUP(runs_deinit) struct runs runs;
        runs_init(&runs);
        set_clock(&runs, MILLISECOND, SECOND, true);
        example_add(&runs.profile, "app", "work", 500);
        example_add(&runs.profile, "app", "bystander", 500);
        end_run(&runs, DIFF_BEFORE);
        set_clock(&runs, 2 * MILLISECOND, 2 * SECOND, ran_to_end);
        example_add(&runs.profile, "app", "work", 500);
        example_add(&runs.profile, "app", "bystander", 250);
        end_run(&runs, DIFF_AFTER);

        struct diff_change work = change_of(&runs, "work"), other = change_of(&runs, "bystander");
        assert_int_equal(runs.diff.measure, ran_to_end ? DIFF_TIME : DIFF_RATE);
        assert_float_equal(work.difference, (ran_to_end ? 0.5 : 0), 1e-6);
        assert_float_equal(other.difference, (ran_to_end ? 0 : -0.25), 1e-6);
        assert_int_equal(work.is_noise, !ran_to_end);
        assert_int_equal(other.is_noise, ran_to_end);
    }
}

// A second of waiting in `reply`, as 100 samples that start `spacing` apart.
static bool is_waiting_noise(uint64_t spacing)
{
    CLEANUP(runs_deinit) struct runs runs;
    runs_init(&runs);
    for (int side = 0; side < DIFF_SIDES; side++) {
        set_clock(&runs, MILLISECOND, 10 * SECOND, true);
        example_add(&runs.profile, "app", "reply", 100);
        struct profile_sample wait = vector_last(&runs.profile.samples);
        wait.state = PROFILE_SLEEPING;
        wait.count = wait.weight = 10;
        for (int i = 0; side == DIFF_AFTER && i < 100; i++, wait.time += spacing)
            profile_add_sample(&runs.profile, wait);
        end_run(&runs, side);
    }
    return change_of(&runs, "reply").is_noise;
}

TEST(a_long_wait_is_one_observation)
{
    assert_true(is_waiting_noise(10 * MILLISECOND));
    assert_false(is_waiting_noise(20 * MILLISECOND));
}

TEST(functions_that_moved_match)
{
    static const struct {
        const char *before, *after;
    } pairs[] = {
        {"JS:hot /old/app.js:1:13", "JS:hot /new/app.js:7:13"},
        {"JS:init /old/a/index.js:1:1", "JS:init /new/a/index.js:9:1"},
        {"JS:init /old/b/index.js:5:1", "JS:init /new/b/index.js:2:1"},
        {"JS: /old/app.js:10:3", "JS: /new/app.js:12:3"},
        {"JS: /old/app.js:20:3", "JS: /new/app.js:22:3"},
        {"JS: file:///old/lib.js:30:3", "JS: file:///new/lib.js:30:3"},
        {NULL, "JS: file:///new/lib.js:4:3"},
        {"py::A.run:/ci/1/app.py", "py::A.run:/ci/2/app.py"},
        {NULL, "py::A.run:/ci/2/other.py"},
    };
    CLEANUP(runs_deinit) struct runs runs;
    runs_init(&runs);
    for (int side = 0; side < DIFF_SIDES; side++) {
        array_for_each (pair, pairs) {
            const char *name = side == DIFF_AFTER ? pair->after : pair->before;
            AUTO_FREE char *stack = name ? must_format("%s_[j]", name) : NULL;
            if (stack)
                example_add(&runs.profile, "app", stack, 1 + pair - pairs);
        }
        end_run(&runs, side);
    }
    array_for_each (pair, pairs)
        expect_totals(&runs, pair->after, pair->before ? 1 + pair - pairs : 0, 1 + pair - pairs);
}

TEST(different_events_are_refused)
{
    CLEANUP(runs_deinit) struct runs runs;
    runs_init(&runs);
    example_service(&runs.profile);
    end_run(&runs, DIFF_BEFORE);
    example_add(&runs.profile, "app", "main", 1);
    runs.profile.info.event = profile_add_string(&runs.profile, "page-faults");
    struct error error;
    assert_false(diff_take_side(&runs.diff, DIFF_AFTER, "faults", &error));
    assert_string_equal(error.message, "run counts time, and faults counts page-faults");
}

TEST(names_lose_their_tiers_and_addresses)
{
    static const struct {
        const char *name, *plain;
    } cases[] = {
        {"JS:*parse a.js:3:15", "JS:parse a.js:3:15"},
        {"LazyCompile:~parse a.js:3", "JS:parse a.js:3"},
        {"JS:+'parse a.js:3", "JS:parse a.js:3"},
        {"JS:sum-4-turbofan", "JS:sum-4"},
        {"int32 [App] P::Sum()[OptimizedTier1OSR]", "int32 [App] P::Sum()"},
        {"void Main$$Lambda$14/0x0000000800c01000.run()", "void Main$$Lambda.run()"},
        {"void Main$1.run()", "void Main$1.run()"},
        {"RegExp:*a", "RegExp:*a"},
        {"[PreJIT]", "[PreJIT]"},
    };
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    array_for_each (each, cases) {
        uint32_t plain = tier_plain_name(&profile, profile_add_string(&profile, each->name));
        assert_string_equal(profile_string(&profile, plain), each->plain);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_counts_once),
        cmocka_unit_test(a_renamed_program_and_its_jit_tiers_match),
        cmocka_unit_test(addresses_match_only_within_one_build),
        cmocka_unit_test(noise_depends_on_the_samples_taken),
        cmocka_unit_test(whole_commands_compare_by_time_and_others_by_rate),
        cmocka_unit_test(a_long_wait_is_one_observation),
        cmocka_unit_test(functions_that_moved_match),
        cmocka_unit_test(different_events_are_refused),
        cmocka_unit_test(names_lose_their_tiers_and_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
