// Hiding a runtime's frames.

#include "profile/shape.h"

#include "example_profiles.h"
#include "profile/quality.h"
#include "testing.h"
#include "text_profiles.h"
#include "view/terminal/summary.h"

static void assert_hides_as(const char *stack, const char *expected)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    example_add(&profile, "p", stack, 1);
    shape_apply(&profile, 0, &(struct shape){.no_runtime = true});
    assert_folded(&profile, expected);
}

TEST(runtime_frames_go_only_from_stacks_with_a_script)
{
    assert_hides_as("eval_[r]|f@1@|eval_[r]|g@2@|add_[r]|fast_[r]_[i]", "p;f_[j];g_[j] 1\n");
    assert_hides_as("eval_[r]|f@1@|call_[r]|deflate|read_[k]", "p;f_[j];deflate;read_[k] 1\n");
    assert_hides_as("eval_[r]|py::f_[j]|eval_[r]", "p;py::f_[j] 1\n");
    assert_hides_as("start_[r]|collect_[r]", "p;start;collect 1\n");
}

TEST(nameless_generated_code_is_no_script)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    example_add(&profile, "p", "eval_[r]|[jit]_[j]", 1);
    vector_last(&profile.functions).is_unnamed = true;
    assert_int_equal(shape_apply(&profile, 0, &(struct shape){.no_runtime = true}), 0);
}

TEST(the_summary_names_the_script_first_and_changes_no_sample)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    example_add(&profile, "p", "hot@1@|eval_[r]", 9);
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = must_have(open_memstream(&text, &size));
    summary_write(&profile, stream);
    fclose(stream);
    assert_non_null(strstr(text, "Object\n  100.0% 9  100.0% 9  hot       HotSpot\n"));
    assert_folded(&profile, "p;hot_[j];eval 9\n");
}

TEST(hidden_frames_need_no_names)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    example_add(&profile, "p", "nameless_[r]", 10);
    vector_last(&profile.functions).is_unnamed = true;
    vector_last(&profile.objects).build_id = profile_add_string(&profile, "01");
    profile_add_sample(&profile,
                       (struct profile_sample){
                           .thread = 1,
                           .count = 100,
                           .weight = 100,
                           .stack = profile_add_stack(&profile, example_stack(&profile, "hot@1@"),
                                                      profile.stacks.items[1].frame)});
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, &profile);
    assert_int_equal(quality.frames, 110);
    assert_int_equal(quality.named_frames, 100);
    assert_int_equal(quality.remarks.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runtime_frames_go_only_from_stacks_with_a_script),
        cmocka_unit_test(nameless_generated_code_is_no_script),
        cmocka_unit_test(hidden_frames_need_no_names),
        cmocka_unit_test(the_summary_names_the_script_first_and_changes_no_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
