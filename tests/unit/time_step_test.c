// How much of time a reading keeps.

#include "base/clock.h"
#include "example_profiles.h"
#include "profile/recording.h"
#include "testing.h"
#include "text_profiles.h"

static void assert_step(uint32_t samples, uint64_t expected)
{
    CLEANUP(profile_deinit) struct profile written, read;
    profile_init(&written);
    example_long(&written, 1, samples);
    size_t size;
    AUTO_FREE char *bytes = text_profile_write(&written, "recording", &size);

    profile_init(&read);
    struct error error;
    assert_true(recording_read(&read, bytes, size, "input",
                               &(struct read_request){.time_slices = 400}, &error));
    assert_int_equal(read.time_step, expected);
    uint64_t weight = 0;
    vector_for_each (sample, &read.samples)
        weight += sample->weight;
    assert_int_equal(weight, samples);
}

TEST(times_are_exact_until_the_samples_are_too_many)
{
    assert_step(10000, 0);
    // Each thread has a sample a millisecond, so a step of 1 ms merges none.
    assert_step(READ_MOST_SAMPLES + 1000, 2 * MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_exact_until_the_samples_are_too_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
