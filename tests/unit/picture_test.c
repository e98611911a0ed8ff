// The SVG, and what can be checked of the page without a browser.

#include "testing.h"

#include "example_profiles.h"
#include "view/export/svg.h"
#include "view/page/html.h"

// `fill` may be null, for an empty profile.
static char *draw(void (*fill)(struct profile *profile),
                  void (*writer)(struct profile *, const struct view_options *, FILE *))
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    if (fill)
        fill(&profile);
    char *text;
    size_t size;
    FILE *stream = must_have(open_memstream(&text, &size));
    writer(&profile, &(struct view_options){0}, stream);
    fclose(stream);
    return text;
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *end = text + strlen(text);
         (text = memmem(text, end - text, part, strlen(part))); text++)
        count++;
    return count;
}

static void expect_once(const char *text, const char *part)
{
    if (occurrences(text, part) != 1)
        fail_msg("'%s' is there %zu times", part, occurrences(text, part));
}

TEST(frames_are_as_wide_as_their_shares)
{
    AUTO_FREE char *svg = draw(example_service, svg_write);
    // The graph is 1,176 wide and starts at 12. Each frame leaves a gap of 0.7.
    expect_once(
        svg, "<title>main (750 samples, 75.0%)</title><rect x=\"70.8\" y=\"150\" width=\"881.3\"");
    expect_once(
        svg, "<title>run (350 samples, 35.0%)</title><rect x=\"541.2\" y=\"133\" width=\"410.9\"");
    expect_once(svg, ">[trunc…</text>");
    expect_once(svg, "95.0% of stacks complete");
    expect_once(svg, "A note from the recorder.");
    expect_once(svg, ">kernel</text>");
    assert_int_equal(occurrences(svg, "cut at the top"), 0);
    assert_int_equal(occurrences(svg, ">runnable</text>"), 0);
}

static void fill_long_names(struct profile *profile)
{
    example_add(profile, "app", "int java.util.concurrent.Phaser.arrive(java.lang.Object)_[j]", 10);
    example_add(profile, "app", "v8::internal::compiler::Graph::Trim", 10);
    example_add(profile, "app", "rest", 80);
}

TEST(long_names_keep_their_ends)
{
    AUTO_FREE char *svg = draw(fill_long_names, svg_write);
    expect_once(svg, ">Phaser.arrive</text>");
    expect_once(svg, ">Graph::Trim</text>");
}

TEST(an_empty_picture_says_so)
{
    AUTO_FREE char *svg = draw(NULL, svg_write);
    expect_once(svg, "This profile has no samples.");
    expect_once(svg, "</svg>");
}

static void fill_deepest(struct profile *profile)
{
    example_deep(profile, PROFILE_MAX_DEPTH);
}

TEST(the_deepest_stack_is_drawn)
{
    AUTO_FREE char *svg = draw(fill_deepest, svg_write);
    // The last 163 frames are each under 1%, and eight of them are drawn.
    expect_once(svg, "cut at the top");
    assert_int_equal(occurrences(svg, "<title>recurse"), PROFILE_MAX_DEPTH - 163 + 8);
    AUTO_FREE char *html = draw(fill_deepest, html_write);
    expect_once(html, "\"stacks\":{\"count\":16384,");
}

TEST(awkward_names_add_no_markup)
{
    AUTO_FREE char *svg = draw(example_awkward, svg_write);
    AUTO_FREE char *html = draw(example_awkward, html_write);
    static const char *const forbidden[] = {"<img", "<!--", "<script>",
                                            "\033", "\xff", "two\nlines"};
    array_for_each (part, forbidden)
        assert_int_equal(occurrences(svg, *part) + occurrences(html, *part), 0);
    assert_int_equal(occurrences(html, "</script>"), 2);
    expect_once(html, "</title>\n");
}

TEST(code_that_vanished_is_drawn)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    CLEANUP(diff_deinit) struct diff diff;
    diff_init(&diff, &profile);
    struct error error;
    example_add(&profile, "app", "removed", 500);
    example_add(&profile, "app", "steady", 500);
    assert_true(diff_take_side(&diff, DIFF_BEFORE, "a", &error));
    example_add(&profile, "app", "steady", 51);
    example_add(&profile, "app", "written", 49);
    assert_true(diff_take_side(&diff, DIFF_AFTER, "b", &error));
    diff_match(&diff, &(struct tree_options){0});

    AUTO_FREE char *svg = NULL;
    size_t size;
    FILE *stream = must_have(open_memstream(&svg, &size));
    svg_write_diff(&diff, &(struct view_options){0}, stream);
    fclose(stream);
    expect_once(svg,
                "removed (50.0% → 0.0%, gone)</title><rect x=\"12.0\" y=\"99\" width=\"293.3\"");
    expect_once(svg, "line-through\">removed<");
    expect_once(svg, "steady (50.0% → 51.0%) within noise");
    expect_once(svg, "written (0.0% → 49.0%, new)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_as_wide_as_their_shares),
        cmocka_unit_test(long_names_keep_their_ends),
        cmocka_unit_test(an_empty_picture_says_so),
        cmocka_unit_test(the_deepest_stack_is_drawn),
        cmocka_unit_test(awkward_names_add_no_markup),
        cmocka_unit_test(code_that_vanished_is_drawn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
