#include "testing.h"
#include "text_profiles.h"

static const char CLEAN[] = "app;main;parse 12\napp;main;write_[k] 3\n";

TEST(reads_files_as_people_save_them)
{
    const char *variants[] = {
        CLEAN,
        "app;main;parse 12\r\napp;main;write_[k] 3\r\n",
        "app;main;parse 12\rapp;main;write_[k] 3\r",
        "\357\273\277app;main;parse 12\n\357\273\277app;main;write_[k] 3\n",
        "\n# a comment\napp;main;parse 12\n \t\n  # another 5\napp;main;write_[k] 3\n\n",
        "app;main;parse\t12\n\tapp;main;write_[k] \t 3  \n",
        "app;main;parse                        12\napp;main;write_[k] 3",
        "app;main;parse 1.2e1\napp;main;write_[k] 3.000\napp;idle 0\n",
        "app;main;parse 11.5\napp;main;write_[k] 3\napp;main;parse .5\n",
    };
    array_for_each (variant, variants) {
        assert_reads_as(*variant, CLEAN);
        assert_string_equal(text_profile_warning, "");
    }
}

TEST(keeps_suffixes_and_markers)
{
    const char *text = "app 1\n"
                       "app;[truncated] 2\n"
                       "app;[truncated];f;[runnable] 3\n"
                       "app;a b;c_[i];d_[i];e_[j];f_[i];g_[k];[sleeping] 9007199254740993\n"
                       "app;orphan_[i] 5\n";
    assert_reads_as(text, text);

    CLEANUP(profile_deinit) struct profile profile;
    text_profile_init(&profile, "app;[truncated];f;g_[i];[sleeping] 3\n");
    const struct profile_sample *sample = &profile.samples.items[0];
    assert_int_equal(sample->state, PROFILE_SLEEPING);
    assert_true(profile_is_truncated(sample));
    assert_int_equal(profile.stacks.items[sample->stack].caller, 0); // g shares f's frame
}

TEST(shares_only_whole_frames_with_the_line_before)
{
    const char *text = "p;a;b;c 1\n"
                       "p;a;b;c;d 2\n"
                       "p;a;b;c_[i];d 3\n"
                       "p;a;b;c_[i];d_[i] 4\n"
                       "p;a;bb;c 5\n"
                       "q;a;bb 6\n";
    assert_reads_as(text, text);
}

TEST(scales_fractions_that_rounding_would_distort)
{
    assert_reads_as("p;a 0.25\np;b 0.5\np;c 1\n", "p;a 25\np;b 50\np;c 100\n");
    assert_non_null(strstr(text_profile_warning, "multiplied by 100 "));
    assert_reads_as("p;a 1200.3\np;b 799.9\n", "p;a 1200\np;b 800\n");

    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    const char *texts[] = {"p;a 2\n", "p;b 0.5\n", "p;c 1\n", NULL};
    assert_true(text_profile_import(&profile, texts, NULL, &(struct error){0}));
    assert_folded(&profile, "p;a 20\np;b 5\np;c 10\n");
}

TEST(never_scales_measured_samples)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    const char *texts[] = {"app 7 1.0: 1000 cpu-clock:\n\t10 f (/app)\n", "p;a 1.75\n", NULL};
    assert_true(text_profile_import(&profile, texts, NULL, &(struct error){0}));
    assert_folded(&profile, "app;f 1\np;a 2\n");
    assert_non_null(strstr(text_profile_warning, "rounded"));
}

TEST(refuses_a_differential_file)
{
    assert_refused("p;a 1 2\np;b 3 0\n", "input is a differential folded file");
    assert_reads_as("p;a 1 2\np;a -1 3\np;b 4\n", "p;a_-1 3\np;a_1 2\np;b 4\n");
}

TEST(names_the_bad_line)
{
    assert_refused("# title\n\np;a 1\np;b\n", "input, line 4: it ends in 'p;b'");
    assert_refused("p;a\np;b 1\n", "line 1:");
    assert_refused("p;a 1\np;b 1,234\n", "line 2: it ends in '1,234'");
    assert_refused("p;a 1\np;b nan\n", "line 2:");
    assert_refused("p;a 1\np;b -4\n", "line 2: its count, -4, is negative");
    assert_refused("p;a 1e18\np;b 1e18\n", "line 2: its count takes the total past");
}

TEST(refuses_what_is_past_the_limits)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append_text(&text, "p");
    for (size_t i = 0; i < PROFILE_MAX_DEPTH; i++)
        buffer_append_text(&text, ";f");
    AUTO_FREE char *deepest = must_format("%s 1\n", buffer_text(&text));
    assert_reads_as(deepest, deepest);
    buffer_append_text(&text, ";f 1\n");
    assert_refused(buffer_text(&text), "line 1: its stack is past the limit of 16,384 frames");

    text.size = 0;
    buffer_append_text(&text, "p;a 1\n");
    memset(buffer_reserve(&text, LINES_MAX_LENGTH + 1), 'x', LINES_MAX_LENGTH + 1);
    text.size += LINES_MAX_LENGTH + 1;
    assert_refused(buffer_text(&text), "line 2: it is past the limit of 16.0 MiB");
}

TEST(reads_long_text_plain_and_compressed)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (unsigned i = 0; i < 60000; i++)
        buffer_append_format(&text, "process;main;function_%05u %u\n", i, i + 1);
    CLEANUP(profile_deinit) struct profile plain, whole, cut;
    text_profile_init(&plain, buffer_text(&text));
    assert_folded(&plain, buffer_text(&text));

    size_t size;
    AUTO_FREE char *compressed = text_profile_write(&plain, "folded-zstd", &size);
    struct error error;
    profile_init(&whole);
    assert_true(text_profile_import_bytes(&whole, compressed, size, &error));
    assert_folded(&whole, buffer_text(&text));
    profile_init(&cut);
    assert_false(text_profile_import_bytes(&cut, compressed, size / 2, &error));
    assert_string_equal(error.message, "cannot decompress input: it is cut short");
}

TEST(says_what_a_foreign_file_is)
{
    assert_refused("PERFILE2h", "perf's binary data");
    assert_refused("<!DOCTYPE html>\n<html>\n", "a web page");
    assert_refused("<svg style='a:1;b:2'>\n</svg>\n", "a web page or a picture");
    assert_refused("{\"meta\": {}}\n", "JSON");
    assert_refused("Dear reader,\nhello.\n", "not a recording, folded text or perf script text");
}

TEST(is_not_misled_by_names)
{
    const char *texts[] = {"<module>;f 1\n", "app;step 7 1.5: load: all 3\n", "step 1.5: load 3\n"};
    array_for_each (text, texts)
        assert_reads_as(*text, *text);
    assert_reads_as("   dd 7 [0] 1.5: raw_syscalls:sys_exit: NR 0 = 512\n", "dd 1\n");
    assert_reads_as(" \357\273\277#p;f 1\n", "\\xef\\xbb\\xbf#p;f 1\n");
}

TEST(decodes_the_names_of_other_tools)
{
    const char *cases[][2] = {
        {"_$LT$a..B$u20$as$u20$a..C$GT$::add::h0123456789abcdef", "<a::B as a::C>::add"},
        {"a::f::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef.llvm.12", "a::f::{{closure}}"},
        {"drop$LT$$LP$$RF$u8$C$$BP$mut$u20$T$RP$$GT$", "drop<(&u8,*mut T)>"},
        {"a::caf$ue9$::h0123456789abcdef", "a::caf\303\251"},
        {"La/B;::f->La/C;::<init>->LD;::g", "a.B.f;a.C.<init>_[i];D.g_[i]"},
        {"La/B:::f(I)V->a/C:::g(La/D:)V", "a.B.f;a.C.g_[i]"},
        {"a.B::f->a.C::g", "a.B::f;a.C::g_[i]"},
        {"La/B$$Lambda$1/0x10;::run", "a.B$$Lambda$1/0x10.run"},
        {"a.B$C$D.run"},
        {"a::hash"},
        {"Lock::operator->() const"},
        {"a::f<b->c::d>"},
    };
    array_for_each (pair, cases) {
        AUTO_FREE char *expected = must_format("p;%s 1\n", (*pair)[1] ?: (*pair)[0]);
        AUTO_FREE char *folded = must_format("p;%s 1\n", (*pair)[0]);
        AUTO_FREE char *perf = must_format("p 1 1.0: c:\n\t10 %s+0x4 (/app)\n", (*pair)[0]);
        assert_reads_as(folded, expected);
        assert_reads_as(perf, expected);
    }
    assert_reads_as("p;La/B;::f->La/C;::g_[j];h 1\n", "p;a.B.f_[j];a.C.g_[i];h 1\n");
    assert_reads_as("La/B;::f->La/C;::g;h 1\n", "a.B.f;a.C.g;h 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_files_as_people_save_them),
        cmocka_unit_test(keeps_suffixes_and_markers),
        cmocka_unit_test(shares_only_whole_frames_with_the_line_before),
        cmocka_unit_test(scales_fractions_that_rounding_would_distort),
        cmocka_unit_test(never_scales_measured_samples),
        cmocka_unit_test(refuses_a_differential_file),
        cmocka_unit_test(names_the_bad_line),
        cmocka_unit_test(refuses_what_is_past_the_limits),
        cmocka_unit_test(reads_long_text_plain_and_compressed),
        cmocka_unit_test(says_what_a_foreign_file_is),
        cmocka_unit_test(is_not_misled_by_names),
        cmocka_unit_test(decodes_the_names_of_other_tools),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
