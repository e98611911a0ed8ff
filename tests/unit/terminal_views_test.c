// Rankings, the call tree and the summary, and how they fit a terminal.

#include <inttypes.h>

#include "base/clock.h"
#include "testing.h"
#include "text_profiles.h"
#include "view/abbreviation.h"
#include "view/caption.h"
#include "view/lookup.h"
#include "view/terminal/ranking_table.h"
#include "view/terminal/summary.h"
#include "view/terminal/tree_text.h"

static const char TEXT[] = "main;fib;fib;fib 50\n"
                           "main;fib;add 10\n"
                           "main;parse;add_[i] 20\n"
                           "main;parse;main;read_[k];[sleeping] 19\n"
                           "main 1\n";

static char *printed;
static size_t printed_size;

static struct terminal begin_printing(size_t width)
{
    free(printed);
    return (struct terminal){open_memstream(&printed, &printed_size), width, false};
}

static void assert_printed(const struct terminal *terminal, const char *expected)
{
    fclose(terminal->stream);
    assert_string_equal(printed, expected);
}

static void assert_ranks(struct ranking_request request, const char *function, const char *expected)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, TEXT);
    request.function = profile_add_string(&profile, function);
    CLEANUP(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, &profile, profile.samples.items, profile.samples.count, &request);
    CLEANUP(buffer_deinit) struct buffer rows = {0};
    vector_for_each (row, &ranking.rows)
        buffer_append_format(&rows, "%s %" PRIu64 "/%" PRIu64 ", ",
                             profile_string(&profile, row->name), row->self, row->total);
    assert_string_equal(buffer_text(&rows), expected);
}

TEST(counts_recursion_once)
{
    assert_ranks((struct ranking_request){0}, NULL,
                 "fib 50/60, add 30/30, [sleeping] 19/19, main 1/100, parse 0/39, read 0/19, ");
    assert_ranks((struct ranking_request){.by_total = true}, NULL,
                 "main 1/100, fib 50/60, parse 0/39, add 30/30, [sleeping] 19/19, read 0/19, ");
}

TEST(merges_one_name_in_several_objects)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, "p 1 1.0: c:\n\t 10 now ([vdso])\n\t 20 now (/lib/libc.so)\n");
    CLEANUP(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, &profile, profile.samples.items, 1, &(struct ranking_request){0});
    assert_int_equal(ranking.rows.count, 1);
    assert_int_equal(ranking.rows.items[0].total, 1);
    assert_string_equal(profile_string(&profile, ranking.rows.items[0].detail), "[vdso], libc.so");
}

TEST(finds_callers_and_callees)
{
    struct ranking_request callers = {.scope = RANKING_CALLERS, .by_total = true};
    struct ranking_request callees = {.scope = RANKING_CALLEES, .by_total = true};
    assert_ranks(callers, "add", "parse 20/20, fib 10/10, ");
    assert_ranks(callers, "fib", "main 50/60, ");
    assert_ranks(callees, "fib", "fib 0/50, add 10/10, ");
    assert_ranks(callees, "main", "fib 0/60, parse 0/39, ");
}

TEST(looks_functions_up_by_part_of_a_name)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, "p;read 1\np;read_line_[j] 5\np;reader 2\n");
    struct error error;
    assert_string_equal(profile_string(&profile, lookup_function(&profile, "read", &error)),
                        "read");
    assert_string_equal(profile_string(&profile, lookup_function(&profile, "line_[j]", &error)),
                        "read_line");
    assert_int_equal(lookup_function(&profile, "rea", &error), 0);
    assert_string_equal(error.fix, "choose one: 'read_line', 'reader', 'read'");
    assert_int_equal(lookup_function(&profile, "write", &error), 0);
}

TEST(indents_the_tree_only_where_it_branches)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, TEXT);
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, &profile, &(struct tree_options){0});
    struct terminal terminal = begin_printing(TERMINAL_UNLIMITED);
    tree_text_write(&tree, 0.15, &terminal);
    assert_printed(&terminal, "    Self   Total  Calls\n"
                              "    1.0%  100.0%  main\n"
                              "   50.0%   60.0%  ├─ fib (3 deep)\n"
                              "           39.0%  └─ parse\n"
                              "   20.0%   20.0%     ├─ add (inlined)\n"
                              "           19.0%     └─ main\n"
                              "           19.0%        read (kernel)\n"
                              "   19.0%   19.0%        [sleeping]\n");
}

static void assert_fits(const char *text, size_t columns, const char *expected)
{
    struct terminal terminal = begin_printing(80);
    size_t used = terminal_write_fitted(&terminal, text, columns);
    assert_printed(&terminal, expected);
    assert_int_equal(used, terminal_text_width(expected));
}

TEST(fits_names_by_their_columns)
{
    assert_int_equal(terminal_text_width("a\u00e9e\u0301漢"), 5);
    assert_fits("std::vector::push", 17, "std::vector::push");
    assert_fits("std::vector::push", 11, "std::…:push");
    assert_fits("漢字漢字漢字", 8, "漢字…字");
    assert_fits("abc", 1, "…");
}

TEST(a_name_keeps_what_tells_it_apart)
{
    static const struct {
        const char *name, *shown;
    } cases[] = {
        {"void java.util.TimSort.mergeHi(int, int, int)", "…TimSort.mergeHi"},
        {"v8::internal::Heap::Sweep", "…Heap::Sweep"},
        {"parse_line (reader.py:12)", "parse_line…er.py:12)"},
        {"node (v20.1 build) (4242)", "node (v20.…d) (4242)"},
        {"/usr/lib/x86_64/libc.so.6", "/usr/lib/x…libc.so.6"},
    };
    array_for_each (each, cases) {
        struct terminal terminal = begin_printing(80);
        abbreviation_write(&terminal, each->name, 20);
        assert_printed(&terminal, each->shown);
    }
}

TEST(wraps_between_words)
{
    struct terminal terminal = begin_printing(16);
    terminal_write_wrapped(&terminal, "one two three four an_unbreakable_word five", 2);
    assert_printed(&terminal, "  one two three\n  four\n  an_unbreakable_word\n  five\n");
}

TEST(keeps_tables_within_the_terminal)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile,
                      "p;a_function_with_a_name_that_goes_on_and_on_and_on_without_end_[j] 123456\n"
                      "p;f;漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字_[i];[sleeping] 1\n");
    CLEANUP(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, &profile, profile.samples.items, profile.samples.count,
                 &(struct ranking_request){0});
    for (size_t width = 56; width < 120; width++) {
        struct terminal terminal = begin_printing(width);
        ranking_write(&ranking, SIZE_MAX, &terminal);
        fclose(terminal.stream);
        for (char *rest = printed, *line; (line = strsep(&rest, "\n"));)
            assert_in_range(terminal_text_width(line), 0, width);
    }
}

TEST(sums_up_a_run)
{
    CLEANUP(profile_deinit) struct profile profile, empty;
    text_profile_init(&profile, "p;main;hot_[j] 90\np;[truncated];[lib.so+0x10] 10\n");
    profile.threads.items[1].pid = 7;
    profile.info = (struct profile_info){.unwind_mode = profile_add_string(&profile, "auto"),
                                         .period = MILLISECOND,
                                         .duration = 2 * SECOND};
    struct terminal terminal = begin_printing(0);
    summary_write(&profile, terminal.stream);
    assert_printed(&terminal,
                   "flamewalk: 100 samples in 2.00 s: 100 ms of CPU time\n"
                   "    Self      Total     Function       Object\n"
                   "   90.0% 90   90.0% 90  hot            [jit]\n"
                   "   10.0% 10   10.0% 10  [lib.so+0x10]\n"
                   "  90.0% of stacks complete, 94.7% of frames named, no samples lost\n");

    profile_init(&empty);
    empty.info.event = profile_add_string(&empty, "cpu-clock");
    terminal = begin_printing(0);
    summary_write(&empty, terminal.stream);
    assert_printed(&terminal, "flamewalk: no samples\n");
}

TEST(only_grave_remarks_look_like_warnings)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, "p;main 1\n");
    profile.info.cut_recordings = 1;
    profile_add_note(&profile, "A note.", false);
    struct terminal terminal = begin_printing(TERMINAL_UNLIMITED);
    terminal.has_color = true;
    summary_write_header(&profile, &terminal);
    fclose(terminal.stream);
    assert_non_null(strstr(printed, "\033[0;33mThe recording was cut"));
    assert_non_null(strstr(printed, "\033[0;2mA note."));

    AUTO_FREE char *svg = text_profile_write(&profile, "svg", NULL);
    assert_non_null(strstr(svg, "\"#8a5300\">The recording was cut"));
    assert_non_null(strstr(svg, "\"#5b6472\">A note."));
    AUTO_FREE char *page = text_profile_write(&profile, "html", NULL);
    assert_non_null(strstr(page, "\"A note.\"],\"graveRemarks\":1}"));
}

TEST(time_without_a_stack_is_not_complete)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, "app;main 10\napp;[sleeping] 30\n");
    profile.info.unwind_mode = profile_add_string(&profile, "auto");
    profile.info.period = MILLISECOND;
    vector_last(&profile.samples).end = PROFILE_END_NOT_CAPTURED;
    vector_last(&profile.samples).count = 1;
    CLEANUP(caption_deinit) struct caption caption;
    caption_init(&caption, &profile, NULL);
    AUTO_FREE char *line = caption_quality_line(&caption);
    assert_string_equal(line, "25.0% of stacks complete, 100.0% of frames named, no samples lost");
    assert_string_equal(caption.details.items[0],
                        "30 of the stacks (75.0%) were waits whose stack was not captured");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_recursion_once),
        cmocka_unit_test(merges_one_name_in_several_objects),
        cmocka_unit_test(finds_callers_and_callees),
        cmocka_unit_test(looks_functions_up_by_part_of_a_name),
        cmocka_unit_test(indents_the_tree_only_where_it_branches),
        cmocka_unit_test(fits_names_by_their_columns),
        cmocka_unit_test(a_name_keeps_what_tells_it_apart),
        cmocka_unit_test(wraps_between_words),
        cmocka_unit_test(keeps_tables_within_the_terminal),
        cmocka_unit_test(sums_up_a_run),
        cmocka_unit_test(only_grave_remarks_look_like_warnings),
        cmocka_unit_test(time_without_a_stack_is_not_complete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
