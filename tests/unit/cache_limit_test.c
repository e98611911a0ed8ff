// When a runtime's cache is emptied, over an hour.

#include "testing.h"

#include "base/clock.h"
#include "runtime/cache_limit.h"

enum {
    HOUR = 3600
};

TEST(a_steady_program_keeps_its_cache)
{
    struct cache_limit limit = {0};
    for (size_t second = 1; second < HOUR; second++)
        assert_false(cache_limit_is_passed(
            &limit, (second < 10 ? second : 10) * 1000000 + second * 1000, second * SECOND));
}

TEST(churn_keeps_about_a_minute_of_it)
{
    struct cache_limit limit = {0};
    size_t size = 0, peak = 0;
    for (size_t second = 1; second < HOUR; second++) {
        size = cache_limit_is_passed(&limit, size, second * SECOND) ? 100000 : size + 100000;
        peak = size > peak ? size : peak;
    }
    assert_int_equal(peak, 61 * 100000);
}

TEST(no_cache_passes_the_most)
{
    struct cache_limit limit = {0};
    assert_false(cache_limit_is_passed(&limit, CACHE_LIMIT_MOST, SECOND));
    assert_true(cache_limit_is_passed(&limit, CACHE_LIMIT_MOST + 1, SECOND));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_program_keeps_its_cache),
        cmocka_unit_test(churn_keeps_about_a_minute_of_it),
        cmocka_unit_test(no_cache_passes_the_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
