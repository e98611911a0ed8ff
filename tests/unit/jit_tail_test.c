// Telling a file's history from looks at it.
#include "jit/tail.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "testing.h"

static void write_and_look(struct jit_tail *tail, const char *text)
{
    size_t size = strlen(text);
    assert_int_equal(pwrite(tail->descriptor, text, size, lseek(tail->descriptor, 0, SEEK_END)),
                     size);
    jit_tail_look(tail, (struct jit_write_time){0});
}

static struct jit_tail start(const char *text)
{
    struct jit_tail tail = {.descriptor = memfd_create("map", MFD_CLOEXEC)};
    write_and_look(&tail, text);
    return tail;
}

// `text` is null for a piece that is left in the file. Returns its time.
static uint64_t assert_next(struct jit_tail *tail, uint64_t offset, size_t size, const char *text)
{
    struct jit_piece piece;
    assert_true(jit_tail_take(tail, &piece));
    assert_int_equal(piece.offset, offset);
    assert_int_equal(piece.size, size);
    assert_int_equal(!piece.bytes, !text);
    if (text)
        assert_memory_equal(piece.bytes, text, size);
    free(piece.bytes);
    return piece.time;
}

TEST(appended_pieces_have_the_times_of_their_writes)
{
    CLEANUP(jit_tail_deinit) struct jit_tail tail = start("one\n");
    uint64_t before = clock_now();
    write_and_look(&tail, "two\n");
    uint64_t after = clock_now();
    jit_tail_look(&tail, (struct jit_write_time){0});
    assert_true(assert_next(&tail, 0, 4, "one\n") <= before);
    assert_in_range(assert_next(&tail, 4, 4, "two\n"), before - MILLISECOND, after);
    assert_false(jit_tail_take(&tail, &(struct jit_piece){0}));
}

TEST(a_late_look_takes_the_time_from_the_file)
{
    CLEANUP(jit_tail_deinit) struct jit_tail tail = start("");
    assert_int_equal(write(tail.descriptor, "x", 1), 1);
    uint64_t written = clock_now();
    usleep(60000);
    jit_tail_look(&tail, (struct jit_write_time){0});
    assert_true(assert_next(&tail, 0, 1, "x") < written + 30 * MILLISECOND);
}

TEST(rewriting_shows_even_if_the_file_has_grown)
{
    CLEANUP(jit_tail_deinit) struct jit_tail tail = start("old\n");
    assert_int_equal(ftruncate(tail.descriptor, 0), 0);
    write_and_look(&tail, "new and longer\n");
    assert_next(&tail, 0, 4, "old\n");
    assert_next(&tail, 0, 15, "new and longer\n");
}

TEST(rewinding_leaves_later_pieces_for_the_next_program)
{
    CLEANUP(jit_tail_deinit) struct jit_tail tail = start("one\n");
    usleep(1000);
    write_and_look(&tail, "two\n");
    uint64_t time = assert_next(&tail, 0, 4, "one\n");
    assert_next(&tail, 4, 4, "two\n");
    jit_tail_rewind(&tail, time);
    assert_next(&tail, 4, 4, NULL);
}

TEST(closing_keeps_the_boundary)
{
    CLEANUP(jit_tail_deinit) struct jit_tail tail = start("one\n");
    write_and_look(&tail, "two\n");
    int descriptor = fcntl(tail.descriptor, F_DUPFD_CLOEXEC, 0);
    jit_tail_close(&tail);
    tail.descriptor = descriptor;
    write_and_look(&tail, "three\n");
    assert_next(&tail, 0, 8, NULL);
    assert_next(&tail, 8, 6, "three\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(appended_pieces_have_the_times_of_their_writes),
        cmocka_unit_test(a_late_look_takes_the_time_from_the_file),
        cmocka_unit_test(rewriting_shows_even_if_the_file_has_grown),
        cmocka_unit_test(rewinding_leaves_later_pieces_for_the_next_program),
        cmocka_unit_test(closing_keeps_the_boundary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
