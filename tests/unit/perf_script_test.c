#include "base/clock.h"
#include "testing.h"
#include "text_profiles.h"

#define CHAIN "\t            1193 leaf+0x33 (/bin/app)\n\t            1058 main+0x8 (/bin/app)\n\n"

TEST(finds_the_fields_of_any_header)
{
    const char *headers[] = {
        "pool 2 15678  2481.653075:    1001001 cpu-clock:ppp: ",
        "pool 2 15678/15679 [001]  2481.653075123:    1001001 cpu-clock:u: ",
        "pool 2 15678 U      2481.653075: cycles: ",
        "pool 2 15678 [000]  2481.653075: sched:sched_switch: prev_comm=a prev_pid=1",
        "pool 2 15678/15679    1001001 task-clock: ",
        "pool 2    -1/-1     2481.653075: ",
        "pool 2 15678 ",
    };
    array_for_each (header, headers) {
        AUTO_FREE char *text = must_format("# header\n%s\n" CHAIN "%s\n" CHAIN, *header, *header);
        assert_reads_as(text, "pool_2;main;leaf 2\n");
    }
    assert_reads_as("\n" CHAIN CHAIN, "[unknown];main;leaf 2\n");
    assert_reads_as(
        "app 1 2.5: cycles:\r\n\r\n    1193 leaf (/bin/app)\r\n    1058 main (/bin/app)",
        "app;main;leaf 1\n");
}

TEST(reads_samples_without_chains)
{
    assert_reads_as(
        "             cc1 15681  2482.8218:    1000 cpu-clock:            401193 leaf+0x3 (/cc1)\n"
        "  w.c:3\n"
        "             cc1 15681  2482.8228:    1000 cpu-clock:  ffffffff81000000 read "
        "([kernel.kallsyms])\n",
        "cc1;leaf 1\ncc1;read_[k] 1\n");
    assert_reads_as("     55a3c2f6c193 leaf\n     55a3c2f6c185 leaf\n", "[unknown];leaf 2\n");
    assert_reads_as("              dd        700           401193 leaf\n", "dd;leaf 700\n");
}

TEST(tells_kinds_of_frames_apart)
{
    assert_reads_as("app 7 1.0: cycles:\n"
                    "\tffffffffc0001000 ext4_read+0x1 (/lib/modules/ext4.ko)\n"
                    "\t    7f0000001000 JS:*run /a b.js:1:2+0x10 (/tmp/perf-7.map)\n"
                    "\t    7f0000002000 [unknown] (//anon)\n"
                    "\t            2000 [unknown] (/lib/libz.so)\n"
                    "\t            1193 small+0x3 (inlined)\n"
                    "\t            1193 ns::f(int (*)()) const+0x3 (/bin/app (deleted))\n"
                    "\t           27304 alias+0x84 (inlined)\n"
                    "\t               0 [unknown] ([unknown])\n",
                    "app;[unknown];alias;ns::f(int (*)()) const;small_[i];[libz.so];[jit]_[j];"
                    "JS:*run /a b.js:1:2_[j];ext4_read_[k] 1\n");
}

TEST(marks_a_walk_that_perf_gave_up)
{
    assert_reads_as("app 7 1.0: cycles:\n\t 1193 leaf (/bin/app)\n"
                    "\tffffffffffffffff [unknown] ([unknown])\n",
                    "app;[truncated];leaf 1\n");
}

TEST(keeps_source_lines)
{
    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, "app 7 1.0: cycles:\n\t 1193 small+0x3\n  a.h:3 (inlined)\n"
                                "\t 1193 leaf+0x3 (/bin/app)\n  a.c:40\n");
    assert_folded(&profile, "app;leaf;small_[i] 1\n");
    const struct profile_place *place = &profile.places.items[vector_last(&profile.frames).place];
    assert_string_equal(profile_string(&profile, place->file), "a.h");
    assert_int_equal(place->line, 3);
    assert_int_equal(profile.places.items[place->caller].line, 40);
}

TEST(names_a_process_after_its_main_thread)
{
    assert_reads_as("worker 7/8 1.0: cycles:\n" CHAIN "app 7/7 1.1: cycles:\n" CHAIN,
                    "app;main;leaf 2\n");
}

TEST(weighs_samples_by_their_periods)
{
    CLEANUP(profile_deinit) struct profile cycles, clock;
    text_profile_init(&cycles, "a 7 1.0: 300 cpu_core/cycles/P:\n" CHAIN
                               "a 7 1.1: 45 cpu_atom/cycles/P:\n" CHAIN);
    assert_folded(&cycles, "a;main;leaf 345\n");
    assert_string_equal(profile_unit(&cycles), "cycles");

    text_profile_init(&clock, "a 7 1.0: 1000000 cpu-clock:\n" CHAIN);
    const char *slower[] = {"b 7 1.0: 4000000 cpu-clock:\n" CHAIN, NULL};
    assert_true(text_profile_import(&clock, slower, NULL, &(struct error){0}));
    assert_folded(&clock, "a;main;leaf 1\nb;main;leaf 4\n");
    assert_int_equal(clock.info.period, MILLISECOND);
}

TEST(takes_a_span_of_time)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    const char *texts[] = {"a 7 50.0: c:\n" CHAIN "b 7 51.5: c:\n" CHAIN "c 7 52.0: c:\n" CHAIN,
                           NULL};
    struct read_request request = {.from = SECOND, .to = 2 * SECOND};
    assert_true(text_profile_import(&profile, texts, &request, &(struct error){0}));
    assert_folded(&profile, "b;main;leaf 1\n");
    assert_int_equal(profile.samples.items[0].time, SECOND / 2);
    assert_int_equal(profile.info.duration, SECOND);
}

TEST(refuses_mixed_events_and_stray_lines)
{
    assert_refused("a 7 1.0: 5 cycles:\n" CHAIN "a 7 1.1: 5 instructions:\n" CHAIN,
                   "input holds several events: cycles, instructions");
    assert_refused("a 7 1.0: 5 cycles:\n" CHAIN "Segmentation fault\n", "line 5: it is neither");
    assert_refused("a 7 1.0: 5 cycles:\n" CHAIN "2 chunks lost\n", "line 5: it is neither");

    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    const char *texts[] = {"a 7 1.0: 5 cycles:\n" CHAIN, "a 7 1.0: 5 cpu-clock:\n" CHAIN, NULL};
    struct error error;
    assert_false(text_profile_import(&profile, texts, NULL, &error));
    assert_string_equal(error.message,
                        "input counts cpu-clock, and the input before it counts cycles");
}

TEST(reads_pasted_text)
{
    const char *headers[] = {"dd 12 1.5: 1 cpu-clock:", "dd 12 1.5:", "dd 12 cycles:", "dd 12"};
    const char *indents[][2] = {{"", ""}, {"", " "}, {"    ", "    \t"}, {"", "        "}};
    const char *gaps[] = {"", "\n", "\r\n\r\n"};
    array_for_each (header, headers) {
        array_for_each (indent, indents) {
            array_for_each (gap, gaps) {
                const char *in = (*indent)[1];
                AUTO_FREE char *one = must_format(
                    "%s%s\n%s1193 add+0x3\n%sa.h:3 (inlined)\n%s1193 Stub: x (/bin/app)\n"
                    "%sapp[1193]\n%sbeef main+0x8 (/bin/app)\n%s",
                    (*indent)[0], *header, in, in, in, in, in, *gap);
                AUTO_FREE char *text = must_format("\357\273\277%s%s", one, one);
                assert_reads_as(text, "dd;main;Stub: x;add_[i] 2\n");
            }
        }
    }
    assert_reads_as("dd\n10 f (/dd)\n20 g (/dd)\n\ncc\n10 f (/cc)\n", "cc;f 1\ndd;g;f 1\n");
    assert_reads_as("\tdd 1 1.5: c:\n\t\t10 f (/dd)\n\tdd 1 1.6: c:\n\t\t10 f (/dd)\n", "dd;f 2\n");
    assert_reads_as("dd 1 1.5: 1 c: 401193 add (/dd)\ndd 1 1.6: 1 c: 7f00 401193 add+0x1 (/dd)\n"
                    "                  dd 1 1.7: 1 c:           401193 add (/dd)\n",
                    "dd;add 3\n");
    assert_reads_as("dd 12 cycles:\n10 f\n20\ndd 12 cycles:\n10 f\n", "dd;[unknown];f 1\ndd;f 1\n");
    assert_refused("1193 leaf (/app)\n1058 main (/app)\n", "line 1: it is a frame, and no");
}

TEST(picks_one_event)
{
    const char *texts[] = {"a 7 1.0: sched:sched_switch: prev_pid=1\n" CHAIN
                           "b 7 1.1: 5 cycles:u:\n" CHAIN "c 7 1.2: 7 cycles:k:\n" CHAIN,
                           NULL};
    const char *cases[][2] = {{"cycles", "b;main;leaf 5\nc;main;leaf 7\n"},
                              {"cycles:k", "c;main;leaf 7\n"},
                              {"sched:sched_switch", "a;main;leaf 1\n"},
                              {"cycle", NULL}};
    array_for_each (pair, cases) {
        CLEANUP(profile_deinit) struct profile profile;
        profile_init(&profile);
        struct error error;
        if (text_profile_import(&profile, texts, &(struct read_request){.event = (*pair)[0]},
                                &error))
            assert_folded(&profile, (*pair)[1] ?: "a refusal");
        else
            assert_string_equal(
                error.message, "input has no samples of cycle, only of sched:sched_switch, cycles");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_fields_of_any_header),
        cmocka_unit_test(reads_samples_without_chains),
        cmocka_unit_test(tells_kinds_of_frames_apart),
        cmocka_unit_test(marks_a_walk_that_perf_gave_up),
        cmocka_unit_test(keeps_source_lines),
        cmocka_unit_test(names_a_process_after_its_main_thread),
        cmocka_unit_test(weighs_samples_by_their_periods),
        cmocka_unit_test(takes_a_span_of_time),
        cmocka_unit_test(refuses_mixed_events_and_stray_lines),
        cmocka_unit_test(reads_pasted_text),
        cmocka_unit_test(picks_one_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
