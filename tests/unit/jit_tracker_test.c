// The history of a perf map in our own /tmp.
#include <fcntl.h>

#include "base/text.h"
#include "jit/tracker.h"
#include "testing.h"

// Lines that are seen together cannot be told apart in time, and a short program writes all of its
// own before a recorder at a low rate hears of it.
TEST(at_a_low_rate_a_new_map_is_seen_before_it_is_claimed)
{
    struct jit_tracker *tracker = jit_tracker_create(true, &(struct error){0});
    AUTO_FREE char *path = must_format("/tmp/perf-%d.map", getpid());
    unlink(path);
    AUTO_CLOSE int map = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    AUTO_CLOSE int directory = open("/tmp", O_PATH);
    dprintf(map, "1000 10 first\n");
    jit_tracker_update(tracker);
    dprintf(map, "1000 10 second\n");

    struct jit_file *file = jit_tracker_claim(tracker, directory, getpid(), NULL);
    size_t pieces = 0;
    for (struct jit_piece piece; jit_file_take(file, true, &piece); free(piece.bytes))
        pieces += piece.size > 0;
    jit_file_release(file, UINT64_MAX, JIT_DELETE);
    jit_tracker_destroy(tracker);
    assert_int_equal(pieces, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(at_a_low_rate_a_new_map_is_seen_before_it_is_claimed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
