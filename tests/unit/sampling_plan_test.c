// The period, the PMU and the budget for stacks at switches.

#include <math.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sample/period.h"
#include "sample/pmu.h"
#include "sample/switch_budget.h"
#include "testing.h"

// The most that the first half of a loop gets of 1,500 samples, wherever they start.
static int most_in_one_half(uint64_t period, double loop)
{
    int most = 0;
    for (int start = 0; start < 40; start++) {
        int count = 0;
        for (int i = 0; i < 1500; i++)
            count += fmod(loop * start / 40 + (double)i * period, loop) < loop / 2;
        most = count > most ? count : most;
    }
    return most;
}

TEST(round_loops_get_their_true_shares)
{
    assert_true(most_in_one_half(SECOND / 999, MILLISECOND) > 950);
    const uint64_t frequencies[] = {49, 99, 100, 250, 999, 1000, 4000, 10000};
    const double loops[] = {0.5e6, 1e6, 2e6, 10e6, 1e9 / 60};
    array_for_each (frequency, frequencies) {
        uint64_t period = period_choose(*frequency, 100000);
        assert_in_range(period * *frequency, 0.96 * SECOND, 1.04 * SECOND);
        array_for_each (loop, loops)
            if (*loop < 40.0 * period) // else a part of one turn weighs more than this allows
                assert_in_range(most_in_one_half(period, *loop), 750, 768);
    }
}

TEST(period_respects_the_kernels_limit)
{
    for (uint64_t limit = 250; limit <= 1000; limit += 250)
        assert_true(period_choose(limit, limit) >= SECOND / limit);
}

static void write_pmu(const char *name, const char *type, const char *cpus)
{
    AUTO_FREE char *directory = must_format("devices/%s", name);
    mkdir("devices", 0777);
    mkdir(directory, 0777);
    const char *files[][2] = {{"type", type}, {"cpus", cpus}};
    array_for_each (file, files) {
        AUTO_FREE char *path = must_format("%s/%s", directory, (*file)[0]);
        AUTO_FCLOSE FILE *stream = fopen(path, "we");
        fprintf(stream, "%s\n", (*file)[1]);
    }
}

TEST(each_kind_of_core_has_its_pmu)
{
    write_pmu("cpu_core", "4", "0-3,12");
    assert_int_equal(pmu_config_for("devices", 1), 0);
    write_pmu("cpu_atom", "10", "4-11");
    assert_int_equal(pmu_config_for("devices", 3), UINT64_C(4) << 32);
    assert_int_equal(pmu_config_for("devices", 4), UINT64_C(10) << 32);
    assert_int_equal(pmu_config_for("devices", 12), UINT64_C(4) << 32);
    assert_int_equal(pmu_config_for("devices", 13), 0);
}

TEST(stacks_at_switches_thin_out_and_come_back)
{
    struct switch_budget budget = {.cpu_count = 2};
    switch_budget_spend(&budget, 400, 400, 20 * MILLISECOND);
    assert_false(budget.is_sparse);
    switch_budget_spend(&budget, 400, 400, 20 * MILLISECOND);
    assert_true(budget.is_sparse);
    assert_true(budget.is_paused);
    switch_budget_spend(&budget, 5000, 0, SECOND);
    assert_true(budget.is_sparse);
    assert_false(budget.is_paused);
    switch_budget_spend(&budget, 1000, 16, SECOND);
    assert_false(budget.is_sparse);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(round_loops_get_their_true_shares),
        cmocka_unit_test(period_respects_the_kernels_limit),
        cmocka_unit_test(each_kind_of_core_has_its_pmu),
        cmocka_unit_test(stacks_at_switches_thin_out_and_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
