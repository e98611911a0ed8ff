#include "testing.h"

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
    assert_int_equal(weights_of(runs, name).total[DIFF_BEFORE], before);
    assert_int_equal(weights_of(runs, name).total[DIFF_AFTER], after);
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
    assert_int_equal(weights_of(&runs, "walk").self[DIFF_BEFORE], 10);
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

static bool is_noise(uint64_t count, uint64_t weight, uint64_t before, uint64_t after)
{
    struct diff_side side = {.count = count, .weight = weight};
    struct diff diff = {.sides = {side, side}};
    return diff_compare(&diff, (uint64_t[]){before, after}).is_noise;
}

TEST(noise_depends_on_the_samples_taken)
{
    // From 100 in 1,000, 143 is 2.94 standard errors away, and 144 is 3.01.
    assert_true(is_noise(1000, 1000, 100, 143));
    assert_false(is_noise(1000, 1000, 100, 144));
    assert_true(is_noise(1000, 1000000, 100000, 143000));
    assert_true(is_noise(1000, 1000, 1000, 1000));
    assert_true(is_noise(1000, 1000, 0, 0));

    struct diff unequal = {
        .sides = {{.count = 1000, .weight = 1000}, {.count = 20000, .weight = 20000}}};
    assert_true(diff_compare(&unequal, (uint64_t[]){1, 0}).is_noise);
    assert_false(diff_compare(&unequal, (uint64_t[]){10, 0}).is_noise);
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
        cmocka_unit_test(different_events_are_refused),
        cmocka_unit_test(names_lose_their_tiers_and_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
