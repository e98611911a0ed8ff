// The shared utilities.

#include "testing.h"

#include "base/map.h"
#include "base/text.h"
#include "profile/profile.h"

TEST(a_map_agrees_with_an_array)
{
    CLEANUP(map_deinit) struct map map = {0};
    uint64_t model[200] = {0};
    unsigned seed = 1;
    for (uint64_t step = 1; step < 20000; step++) {
        size_t key = rand_r(&seed) % ARRAY_LENGTH(model), count = 0;
        model[key] = rand_r(&seed) % 2 ? step : 0;
        if (model[key])
            map_put(&map, key, step);
        else
            map_remove(&map, key);
        for (key = 0; key < ARRAY_LENGTH(model); key++) {
            assert_int_equal(map_get(&map, key), model[key]);
            count += model[key] != 0;
        }
        assert_int_equal(map.count, count);
    }
}

TEST(text_is_cleaned_once_and_for_all)
{
    static const char *const cases[][2] = {
        {"plain <&> ünï 日本 🔥", "plain <&> ünï 日本 🔥"},
        {"a\nb\r\tc", "a b  c"},
        {"\033[31m\x7f", "\\x1b[31m\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                            // a terminal's one-character escape
        {"\xff\xc0\xaf\xe2\x82", "\\xff\\xc0\\xaf\\xe2\\x82"}, // invalid, overlong and cut
        {"\xed\xa0\x80\xef\xbf\xbf", "\\xed\\xa0\\x80\\xef\\xbf\\xbf"}, // not characters
    };
    array_for_each (pair, cases) {
        for (int i = 0; i < 2; i++) {
            CLEANUP(buffer_deinit) struct buffer clean = {0};
            text_clean(&clean, (*pair)[i], strlen((*pair)[i]));
            assert_string_equal(buffer_text(&clean), (*pair)[1]);
        }
    }
}

TEST(a_long_string_is_cut_between_characters)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    while (text.size < 2 * PROFILE_MAX_STRING)
        buffer_append_text(&text, "é");
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    const char *kept = profile_string(&profile, profile_add_string(&profile, buffer_text(&text)));
    assert_int_equal(strlen(kept), PROFILE_MAX_STRING - 1);
    assert_true(text_ends_with(kept, "é..."));
}

TEST(quantities_are_parsed_strictly)
{
    uint64_t value;
    assert_true(text_parse_duration("1.5", &value) && value == 1500000000);
    assert_true(text_parse_duration("200ms", &value) && value == 200000000);
    assert_true(text_parse_duration("2m", &value) && value == 120000000000);
    assert_true(text_parse_size("16k", &value) && value == 16384);
    const char *bad[] = {"", "-1", "1x", " 1", "1e9", "0x10", "inf", "99999999999999999999999"};
    array_for_each (text, bad) {
        assert_false(text_parse_duration(*text, &value));
        assert_false(text_parse_count(*text, &value));
    }
}

TEST(shares_are_never_rounded_to_all_or_nothing)
{
    assert_string_equal(text_percent(99999, 100000).text, "99.9%");
    assert_string_equal(text_percent(1, 100000).text, "<0.1%");
    assert_string_equal(text_percent(3, 3).text, "100.0%");
    assert_string_equal(text_percent(0, 0).text, "0.0%");
    assert_string_equal(text_count(1234567).text, "1,234,567");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(text_is_cleaned_once_and_for_all),
        cmocka_unit_test(a_long_string_is_cut_between_characters),
        cmocka_unit_test(quantities_are_parsed_strictly),
        cmocka_unit_test(shares_are_never_rounded_to_all_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
