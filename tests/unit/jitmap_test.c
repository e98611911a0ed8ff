// The two file formats as runtimes write them, and as they get damaged.
#include "jitmap/jitmap.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "jitdump_writer.h"
#include "testing.h"

static uint64_t rejected;

// The allocation that brings this to zero fails.
static long allocations_left;

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size)
{
    return --allocations_left ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return --allocations_left ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *old, size_t size)
{
    return --allocations_left ? __real_realloc(old, size) : NULL;
}

static struct jitmap *map;
static struct jitmap_parser *lines, *records;
static struct buffer dump;

static int set_up(void **state __attribute__((unused)))
{
    map = jitmap_create();
    lines = jitmap_parser_create(map, &jitmap_perf_map, &rejected);
    records = jitmap_parser_create(map, &jitmap_jitdump, &rejected);
    dump = (struct buffer){0};
    rejected = 0;
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    jitmap_parser_destroy(lines);
    jitmap_parser_destroy(records);
    jitmap_destroy(map);
    buffer_deinit(&dump);
    return 0;
}

static void list(uint64_t time, const char *text)
{
    assert_int_equal(jitmap_parse(lines, text, strlen(text), time), 0);
}

static void read_dump(uint64_t time)
{
    assert_int_equal(jitmap_parse(records, dump.bytes, dump.size, time), 0);
    dump.size = 0;
}

static const struct jitmap_function *find(uint64_t address, uint64_t time)
{
    uint64_t until;
    return jitmap_find(map, address, time, &until);
}

static const char *name_at(uint64_t address, uint64_t time)
{
    return find(address, time) ? find(address, time)->name : "(none)";
}

TEST(lines_come_in_many_spellings)
{
    list(1, "\xef\xbb\xbf"
            "100 10 plain name; with spaces\n"
            "0x200 0X1A prefixed\r\n"
            "\n"
            "  0000000000000300\t10   f \n"
            "400 0 empty\n"
            "500 10 add 1 2\n");
    assert_string_equal(name_at(0x10f, 1), "plain name; with spaces");
    assert_string_equal(name_at(0x110, 1), "(none)");
    assert_string_equal(name_at(0x219, 1), "prefixed");
    assert_string_equal(name_at(0x300, 1), "f");
    assert_string_equal(name_at(0x400, 1), "(none)");
    assert_string_equal(name_at(0x500, 1), "add 1 2");
    assert_int_equal(rejected, 0);
}

TEST(bad_lines_are_counted)
{
    list(1, "junk\n100 10\n100 10 \n100 -1 negative\n100x 10 stuck\n"
            "10000000000000100 10 too many digits\nffffffffffffff00 200 wraps\n");
    assert_int_equal(jitmap_parse(lines, "100 10 a\0b\n", 11, 1), 0);
    assert_int_equal(rejected, 8);
    assert_true(jitmap_is_empty(map));
}

TEST(a_line_past_the_limit_is_skipped_whole)
{
    list(1, "100 10 ");
    for (size_t i = 0; i < JITMAP_MAX_LINE_SIZE; i++)
        list(1, "abc");
    list(1, " 200 10 tail\n300 10 next\n");
    assert_string_equal(name_at(0x100, 1), "(none)");
    assert_string_equal(name_at(0x200, 1), "(none)");
    assert_string_equal(name_at(0x300, 1), "next");
    assert_int_equal(rejected, 1);
}

TEST(names_from_v8_keep_their_line_breaks)
{
    list(1, "100 10 JS:*two\nlines a.js:1:1\n200 10 other\njunk\n");
    assert_string_equal(name_at(0x100, 1), "JS:*two\nlines a.js:1:1");
    assert_string_equal(name_at(0x200, 1), "other");
    assert_int_equal(rejected, 1);
}

TEST(a_half_written_line_waits_and_keeps_its_time)
{
    list(1, "100 10 old\n");
    list(5, "100 10 ne");
    assert_string_equal(name_at(0x100, 6), "old");
    list(9, "w\n200 10 last");
    assert_string_equal(name_at(0x100, 6), "new");
    assert_int_equal(jitmap_parse_end(lines), 0);
    assert_string_equal(name_at(0x200, 9), "last");
}

TEST(a_line_cut_by_a_buffer_is_not_trusted)
{
    for (int i = 0; i < 4096 - 10; i++)
        list(1, "\n");
    list(1, "100 10 cut");
    assert_int_equal(jitmap_parse_end(lines), 0);
    assert_string_equal(name_at(0x100, 1), "(none)");
    assert_int_equal(rejected, 1);
}

TEST(a_late_line_does_not_reach_back_past_an_end)
{
    assert_int_equal(jitmap_end_range(map, 0, UINT64_MAX, 5), 0);
    list(9, "100 10 late\n");
    assert_string_equal(name_at(0x100, 4), "(none)");
    assert_string_equal(name_at(0x100, 5), "late");
    assert_int_equal(find(0x100, 5)->time, 9);
}

TEST(a_line_noticed_just_after_a_fork_beats_a_later_one_of_the_child)
{
    struct jitmap *child = jitmap_fork(map, SECOND);
    struct jitmap_parser *parser = jitmap_parser_create(child, &jitmap_perf_map, &rejected);
    list(SECOND + MILLISECOND, "100 10 parent\n");
    list(2 * SECOND, "200 10 parent\n");
    assert_int_equal(jitmap_parse(parser, "0 900 child\n", 12, 3 * SECOND), 0);
    uint64_t until;
    assert_string_equal(jitmap_find(child, 0x100, SECOND, &until)->name, "parent");
    assert_int_equal(until, 3 * SECOND);
    assert_string_equal(jitmap_find(child, 0x200, SECOND, &until)->name, "child");
    jitmap_parser_destroy(parser);
    jitmap_destroy(child);
}

static void write_described_function(void)
{
    struct __attribute__((packed)) {
        uint64_t start, count;
        struct __attribute__((packed)) {
            uint64_t address;
            uint32_t line, discriminator;
            char file[2];
        } rows[3];
    } table = {0x100, 3, {{0x108, 8, 0, "b"}, {0x10c, 9, 0, "\xff"}, {0x102, 7, 0, "a"}}};
    uint64_t unwind[] = {24, 8, 24, 1, 2, 3};
    jitdump_write_header(&dump, 0);
    jitdump_write_record(&dump, JITDUMP_LINES, 1, &table, sizeof table);
    jitdump_write_record(&dump, JITDUMP_UNWIND, 1, unwind, sizeof unwind);
    jitdump_write_load(&dump, 2, 0x100, 0x13, "described");
    jitdump_write_load(&dump, 3, 0x200, 0x10, "bare");
}

static void assert_line(uint64_t address, uint64_t time, const char *file, uint32_t line)
{
    const char *found_file = "";
    uint32_t found_line = 0;
    jitmap_find_line(find(address, time), address, &found_file, &found_line);
    assert_string_equal(found_file, file);
    assert_int_equal(found_line, line);
}

TEST(lines_and_unwind_data_belong_to_the_next_load)
{
    write_described_function();
    for (size_t i = 0; i < dump.size; i++)
        assert_int_equal(jitmap_parse(records, dump.bytes + i, 1, 9), 0);
    assert_null(find(0x100, 1));
    const struct jitmap_function *function = find(0x100, 2);
    assert_true(function->has_exact_time);
    assert_int_equal(((const uint8_t *)function->code)[0x12], JITDUMP_CODE_BYTE);
    assert_int_equal(function->eh_frame_size, 16);
    assert_memory_equal(function->eh_frame, ((uint64_t[]){1, 2}), 16);
    assert_int_equal(function->eh_frame_address, 0x118);
    assert_line(0x101, 2, "", 0);
    assert_line(0x107, 2, "a", 7);
    assert_line(0x112, 2, "b", 9);
    assert_null(find(0x200, 3)->eh_frame);
    assert_line(0x208, 3, "", 0);
    assert_int_equal(rejected, 0);
}

// A function of 0x100 bytes, with lines 1 and 2 at those offsets from its start.
static void write_two_lines(uint64_t start, uint64_t first, uint64_t second)
{
    struct __attribute__((packed)) {
        uint64_t start, count;
        struct __attribute__((packed)) {
            uint64_t address;
            uint32_t line, discriminator;
            char file[2];
        } rows[2];
    } table = {start, 2, {{start + first, 1, 0, "a"}, {start + second, 2, 0, "a"}}};
    jitdump_write_record(&dump, JITDUMP_LINES, 1, &table, sizeof table);
    jitdump_write_load(&dump, 1, start, 0x100, "two lines");
    read_dump(2);
}

static void assert_second_line_starts(uint64_t address)
{
    assert_line(address - 1, 2, "a", 1);
    assert_line(address, 2, "a", 2);
}

TEST(lines_from_v8_are_shifted_back)
{
    jitdump_write_header(&dump, 0);
    memcpy(dump.bytes + 16, &(uint32_t){0xdeadbeef}, sizeof(uint32_t));
    write_two_lines(0x1000, 0x48, 0x60);
    assert_line(0x1007, 2, "", 0);
    assert_second_line_starts(0x1020);
}

TEST(lines_from_llvm_are_shifted_back)
{
    jitdump_write_header(&dump, 0);
    write_two_lines(0x1000, 0x40, 0x60);
    assert_second_line_starts(0x1020);
    write_two_lines(0x2000, 0x48, 0x130);
    assert_second_line_starts(0x20f0);
    write_two_lines(0x3000, 0x48, 0x60);
    assert_second_line_starts(0x3020);
}

TEST(lines_from_other_writers_stay)
{
    jitdump_write_header(&dump, 0);
    write_two_lines(0x1000, 0x48, 0x60);
    assert_second_line_starts(0x1060);
    write_two_lines(0x2000, 0x08, 0x60);
    assert_second_line_starts(0x2060);
    write_two_lines(0x3000, 0x40, 0x60);
    assert_second_line_starts(0x3060);
}

TEST(a_move_takes_everything_along)
{
    write_described_function();
    uint64_t move[] = {0, 0x900, 0x100, 0x900, 0x13, 0};
    jitdump_write_record(&dump, JITDUMP_MOVE, 5, move, sizeof move);
    read_dump(9);
    assert_string_equal(name_at(0x100, 4), "described");
    assert_string_equal(name_at(0x100, 5), "(none)");
    assert_string_equal(name_at(0x900, 4), "(none)");
    assert_int_equal(find(0x900, 5)->eh_frame_address, 0x918);
    assert_line(0x908, 5, "b", 8);
}

TEST(the_clock_is_told_by_its_values)
{
    struct jitmap_clock clock = {10 * SECOND, 20 * SECOND, 80 * SECOND, 0.25, 0};
    jitmap_parser_set_clock(records, &clock);
    jitdump_write_header(&dump, 1);
    jitdump_write_load(&dump, 44 * SECOND, 0x100, 1, "cycles");
    jitdump_write_load(&dump, 12 * SECOND, 0x200, 1, "nanoseconds, despite the flag");
    jitdump_write_load(&dump, UINT64_MAX, 0x300, 1, "damaged");
    jitdump_write_load(&dump, 52 * SECOND, 0x400, 1, "cycles again");
    read_dump(19 * SECOND);
    assert_int_equal(find(0x100, 20 * SECOND)->time, 11 * SECOND);
    assert_int_equal(find(0x200, 20 * SECOND)->time, 12 * SECOND);
    assert_false(find(0x300, 20 * SECOND)->has_exact_time);
    assert_int_equal(find(0x400, 20 * SECOND)->time, 13 * SECOND);
}

TEST(the_map_fills_in_until_the_dump_catches_up)
{
    jitdump_write_header(&dump, 0);
    jitdump_write_load(&dump, 1, 0x100, 0x10, "first dumped");
    read_dump(2);
    list(2, "100 10 first listed\n");
    list(6, "100 10 second listed\n");
    assert_string_equal(name_at(0x100, 5), "first dumped");
    assert_string_equal(name_at(0x100, 7), "second listed");
    uint64_t revision = jitmap_revision(map);
    jitdump_write_load(&dump, 5, 0x100, 0x10, "second dumped");
    read_dump(9);
    assert_int_not_equal(jitmap_revision(map), revision);
    assert_string_equal(name_at(0x100, 5), "second dumped");
    assert_string_equal(name_at(0x100, 7), "second dumped");
}

TEST(a_dump_cut_anywhere_gives_what_is_whole)
{
    write_described_function();
    for (size_t cut = 1; cut < 70; cut++) {
        struct jitmap *other = jitmap_create();
        struct jitmap_parser *parser = jitmap_parser_create(other, &jitmap_jitdump, &rejected);
        assert_int_equal(jitmap_parse(parser, dump.bytes, dump.size - cut, 9), 0);
        assert_int_equal(jitmap_parse_end(parser), 0);
        uint64_t until;
        assert_non_null(jitmap_find(other, 0x100, 9, &until));
        assert_null(jitmap_find(other, 0x200, 9, &until));
        assert_int_equal(rejected, cut);
        jitmap_parser_destroy(parser);
        jitmap_destroy(other);
    }
}

TEST(damaged_records_are_counted)
{
    jitdump_write_header(&dump, 0);
    jitdump_write_record(&dump, JITDUMP_LOAD, 1, "short", 5);
    jitdump_write_record(&dump, 99, 1, "unknown", 7);
    jitdump_write_load(&dump, 2, 0x100, 0x10, "sound");
    buffer_append(&dump, (uint32_t[]){JITDUMP_LOAD, JITMAP_MAX_RECORD_SIZE + 1, 0, 0}, 16);
    jitdump_write_load(&dump, 3, 0x200, 0x10, "out of step");
    read_dump(9);
    assert_string_equal(name_at(0x100, 9), "sound");
    assert_string_equal(name_at(0x200, 9), "(none)");
    assert_int_equal(rejected, 3);
}

TEST(forgetting_keeps_up_with_churn)
{
    for (uint64_t time = 1; time <= 1000; time++) {
        list(time, time % 2 ? "100 10 odd\n" : "100 10 even\n");
        jitmap_forget_before(map, time);
    }
    assert_string_equal(name_at(0x100, 1000), "even");
    assert_in_range(find(0x100, 0)->time, 900, 1000);
}

TEST(an_end_is_forgotten_only_with_all_that_it_ends)
{
    list(1, "100 100 half\n");
    assert_int_equal(jitmap_end_range(map, 0x180, 0x1000, 2), 0);
    for (uint64_t time = 3; time < 1000; time++)
        assert_int_equal(jitmap_end_range(map, time << 12, (time + 1) << 12, time), 0);
    jitmap_forget_before(map, 1000);
    assert_string_equal(name_at(0x17f, 1000), "half");
    assert_string_equal(name_at(0x180, 1000), "(none)");
    uint64_t until;
    assert_null(jitmap_find(map, 500 << 12, 0, &until));
    assert_int_equal(until, UINT64_MAX);
}

TEST(each_allocation_may_fail)
{
    for (long failing = 1, left = 0; left <= 0; failing++) {
        tear_down(NULL);
        set_up(NULL);
        write_described_function();
        allocations_left = failing;
        int failures = jitmap_parse(records, dump.bytes, 50, 9) == -ENOMEM;
        failures += jitmap_parse(records, dump.bytes + 50, dump.size - 50, 9) == -ENOMEM;
        failures += jitmap_parse(lines, "300 8 JS:a\nb\n300 8 c\n30", 23, 9) == -ENOMEM;
        failures += jitmap_parse(lines, "8 8 d\n", 6, 9) == -ENOMEM;
        failures += jitmap_end_range(map, 0x400, 0x500, 9) == -ENOMEM;
        left = allocations_left;
        allocations_left = 0;
        assert_int_equal(failures, left <= 0);
        assert_true(find(0x100, 9) || find(0x300, 9));
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(lines_come_in_many_spellings),
        CASE(bad_lines_are_counted),
        CASE(a_line_past_the_limit_is_skipped_whole),
        CASE(names_from_v8_keep_their_line_breaks),
        CASE(a_half_written_line_waits_and_keeps_its_time),
        CASE(a_line_cut_by_a_buffer_is_not_trusted),
        CASE(a_late_line_does_not_reach_back_past_an_end),
        CASE(a_line_noticed_just_after_a_fork_beats_a_later_one_of_the_child),
        CASE(lines_and_unwind_data_belong_to_the_next_load),
        CASE(lines_from_v8_are_shifted_back),
        CASE(lines_from_llvm_are_shifted_back),
        CASE(lines_from_other_writers_stay),
        CASE(a_move_takes_everything_along),
        CASE(the_clock_is_told_by_its_values),
        CASE(the_map_fills_in_until_the_dump_catches_up),
        CASE(a_dump_cut_anywhere_gives_what_is_whole),
        CASE(damaged_records_are_counted),
        CASE(forgetting_keeps_up_with_churn),
        CASE(an_end_is_forgotten_only_with_all_that_it_ends),
        CASE(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
