#include "profile/filter.h"

#include "testing.h"
#include "text_profiles.h"

static const char TEXT[] = "app;[truncated];operator[];[jit]_[j] 1\n"
                           "app;main;parse;next_[i] 2\n"
                           "app;main;parse;read_[k] 4\n"
                           "db;main;wait;[sleeping] 8\n";

static void assert_leaves(struct filter filter, uint64_t weight)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, TEXT);
    filter_apply(&profile, 1, &filter, &(struct tree_options){0});
    uint64_t left = 0;
    vector_for_each (sample, &profile.samples)
        left += sample->weight;
    assert_int_equal(left, weight);
}

TEST(chooses_stacks_by_their_names)
{
    assert_leaves((struct filter){.focus = {{"^par"}, 1}}, 6);
    assert_leaves((struct filter){.focus = {{"next", "wait"}, 2}}, 10);
    assert_leaves((struct filter){.focus = {{"main"}, 1}, .ignore = {{"read|wait"}, 1}}, 2);
    assert_leaves((struct filter){.focus = {{"^db$"}, 1}}, 8);
    assert_leaves((struct filter){.ignore = {{"truncated", "sleeping"}, 2}}, 6);
}

TEST(takes_a_bracketed_pattern_for_a_name)
{
    assert_leaves((struct filter){.focus = {{"[jit]"}, 1}}, 1);
    assert_leaves((struct filter){.focus = {{"[pw]a[ri]"}, 1}}, 14);
    assert_false(filter_check_pattern("f(", &(struct error){0}));
}

TEST(chooses_processes_and_states)
{
    assert_leaves((struct filter){.processes = {{"a*"}, 1}}, 7);
    assert_leaves((struct filter){.processes = {{"ap"}, 1}}, 0);
    assert_leaves((struct filter){.state = FILTER_WAITING}, 8);
    assert_leaves((struct filter){.state = FILTER_RUNNING}, 7);
}

TEST(hides_frames_and_spares_earlier_samples)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, "before;f;g_[k] 5\n");
    uint32_t first_thread = profile.threads.count;
    assert_true(
        text_profile_import(&profile, (const char *[]){TEXT, NULL}, NULL, &(struct error){0}));
    filter_apply(&profile, first_thread, &(struct filter){.focus = {{"next|read"}, 1}},
                 &(struct tree_options){.no_inlined = true, .no_kernel = true});
    assert_folded(&profile, "app;main;parse 6\nbefore;f;g_[k] 5\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chooses_stacks_by_their_names),
        cmocka_unit_test(takes_a_bracketed_pattern_for_a_name),
        cmocka_unit_test(chooses_processes_and_states),
        cmocka_unit_test(hides_frames_and_spares_earlier_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
