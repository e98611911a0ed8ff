// perf_event records, made up.

#include "testing.h"

#include <string.h>

#include "base/memory.h"
#include "sample/decode.h"
#include "sample/machine.h"

struct record {
    uint64_t words[96];
    size_t count;
};

#define ADD(record, ...)                                              \
    do {                                                              \
        const uint64_t added[] = {__VA_ARGS__};                       \
        memcpy((record).words + (record).count, added, sizeof added); \
        (record).count += ARRAY_LENGTH(added);                        \
    } while (0)

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

static const struct perf_event_attr attributes = {
    .sample_period = 1000,
    .sample_type = DECODE_COMMON_FIELDS | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                   PERF_SAMPLE_STACK_USER,
    .sample_max_stack = 4,
};

static struct event_registers registers;

static bool decode(const struct record *record, size_t size, struct event *event)
{
    return decode_record(&attributes, record->words, size, event, &registers);
}

// Each register holds 100 plus its DWARF number, so the program counter holds 99.
static struct record make_sample(void)
{
    struct record record = {0};
    ADD(record, PERF_RECORD_SAMPLE, 77, PAIR(10, 11), 123456);
    ADD(record, 6, PERF_CONTEXT_KERNEL, 0xffff1, PERF_CONTEXT_USER, 99, PERF_CONTEXT_KERNEL, 0x41);
    ADD(record, PERF_SAMPLE_REGS_ABI_64);
    for (int i = 0; i < __builtin_popcountll(sample_machine.register_mask); i++)
        ADD(record, 100 + sample_machine.dwarf_numbers[i]);
    ADD(record, 32, 0xa, 0xb, 0xdead, 0xdead, 16);
    return record;
}

TEST(a_sample_keeps_only_the_stack_that_was_copied)
{
    struct record record = make_sample();
    struct event event;
    assert_true(decode(&record, record.count * 8, &event));
    CLEANUP(arena_deinit) struct arena storage = {0};
    decode_detach(&event, &storage);
    assert_int_equal(storage.size, sizeof registers + 8 + 3 * 8 + 16);
    memset(&record, 0, sizeof record);

    const struct event_sample *sample = &event.sample;
    assert_true(event.kind == EVENT_SAMPLE && event.pid == 10 && event.tid == 11);
    assert_true(event.time == 123456 && event.source == 77 && sample->period == 1000);
    assert_true(sample->kernel_depth == 1 && sample->kernel_chain[0] == 0xffff1);
    // What looks like a marker in the user's chain is just a bad return address.
    assert_true(sample->user_depth == 3 && sample->user_chain[2] == 0x41);
    assert_true(sample->is_chain_full);
    assert_int_equal(sample->registers->pc, 99);
    assert_int_equal(sample->registers->general[3], 103);
    assert_int_equal(sample->registers->stack_pointer, 100 + sample_machine.stack_pointer);
    assert_memory_equal(sample->stack, ((uint64_t[]){0xa, 0xb}), 16);
    assert_true(sample->stack_size == 16 && sample->is_stack_short);
}

TEST(a_cut_sample_is_refused)
{
    struct record record = make_sample();
    for (size_t size = 0; size < record.count * 8; size++)
        assert_false(decode(&record, size, &(struct event){0}));
}

TEST(a_mapping_needs_its_whole_path)
{
    struct record record = {0};
    ADD(record, PERF_RECORD_MMAP2, PAIR(10, 11), 0x4000, 0x2000, 0x1000, PAIR(8, 1), 42, 0, 7);
    size_t path_at = record.count;
    ADD(record, 0, PAIR(10, 11), 555, 77);
    memcpy(&record.words[path_at], "/bin/sh", 8);
    struct event event;
    assert_true(decode(&record, record.count * 8, &event));
    assert_true(event.kind == EVENT_MAPPING && event.time == 555 && event.mapping.inode == 42);
    assert_true(event.mapping.start == 0x4000 && event.mapping.offset == 0x1000);
    assert_string_equal(event.mapping.path, "/bin/sh");

    memset(&record.words[path_at], 'x', 8);
    assert_false(decode(&record, record.count * 8, &event));
}

TEST(a_fork_is_about_the_child)
{
    struct record record = {0};
    ADD(record, PERF_RECORD_FORK, PAIR(20, 10), PAIR(21, 11), 555, PAIR(10, 11), 555, 77);
    struct event event;
    assert_true(decode(&record, record.count * 8, &event));
    assert_true(event.kind == EVENT_FORK && event.pid == 20 && event.tid == 21);
    assert_true(event.parent.pid == 10 && event.parent.tid == 11);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_keeps_only_the_stack_that_was_copied),
        cmocka_unit_test(a_cut_sample_is_refused),
        cmocka_unit_test(a_mapping_needs_its_whole_path),
        cmocka_unit_test(a_fork_is_about_the_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
