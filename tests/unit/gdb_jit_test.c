#include "runtime/gdb_jit/gdb_jit.h"

#include "base/clock.h"
#include "made_up_jit.h"
#include "testing.h"

#define DESCRIPTOR TARGET_START
#define ENTRY(index) (TARGET_START + 0x100 + (index)*UINT64_C(0x800))
#define CODE(index) (TARGET_CODE + (index)*UINT64_C(0x100))
#define REGISTERED (UINT64_C(1) << 32 | 1)
#define UNREGISTERED (UINT64_C(2) << 32 | 1)

static void *jit;

static int attach(void **state)
{
    (void)state;
    target_reset();
    PUT_WORDS(DESCRIPTOR, 1);
    jit = gdb_jit_runtime.attach(&(uint64_t){DESCRIPTOR - 0x1000}, 0x1000);
    return 0;
}

static int detach(void **state)
{
    (void)state;
    gdb_jit_runtime.detach(jit);
    return 0;
}

static uint64_t *words(uint64_t address)
{
    return target_at(address);
}

static void load(size_t index, const char *name, uint64_t code)
{
    uint64_t entry = ENTRY(index), first = words(DESCRIPTOR)[2];
    size_t size = target_put_object(entry + 32, name, code);
    PUT_WORDS(entry, first, 0, entry + 32, size);
    if (first)
        words(first)[1] = entry;
    PUT_WORDS(DESCRIPTOR, REGISTERED, entry, entry);
}

// As free does, it leaves the entry and the object as they were.
static void unload(size_t index)
{
    uint64_t next = words(ENTRY(index))[0], previous = words(ENTRY(index))[1];
    if (next)
        words(next)[1] = previous;
    *words(previous ?: DESCRIPTOR + 16) = next;
    PUT_WORDS(DESCRIPTOR, UNREGISTERED, ENTRY(index));
}

struct sample {
    uint64_t time;
    struct script_stack stack;
};

static struct sample take(bool is_held)
{
    usleep(1);
    struct sample sample = {.time = clock_now()};
    usleep(1);
    if (is_held)
        assert_true(gdb_jit_runtime.read(jit, target_memory(), NULL, &sample.stack));
    return sample;
}

static const char *name_at(struct sample sample, uint64_t code)
{
    return target_name(&gdb_jit_runtime, jit, sample.time, code + 20, 0, &sample.stack, 0);
}

TEST(function_has_its_name_extent_and_relocated_tables)
{
    load(0, "hot", CODE(0));
    struct sample sample = take(true);
    assert_string_equal(name_at(sample, CODE(0)), "hot");
    assert_string_equal(name_at(sample, CODE(0) - 5), "");
    assert_string_equal(name_at(sample, CODE(0) + OBJECT_CODE_SIZE), "");

    struct unwind_code code = {0};
    assert_true(gdb_jit_runtime.find_code(jit, target_memory(), CODE(0) + 20, &code));
    assert_int_equal(code.function_start, CODE(0) + 16);
    assert_int_equal(code.function_end, CODE(0) + 16 + OBJECT_CODE_SIZE);
    assert_int_equal(code.eh_frame_size, 8);
    assert_int_equal(code.eh_frame_address + *(const uint64_t *)code.eh_frame, CODE(0) + 16);
}

TEST(held_samples_keep_the_names_of_their_time)
{
    load(0, "first", CODE(0));
    struct sample first = take(true);
    unload(0);
    load(0, "other", CODE(0));
    struct sample second = take(true);
    unload(0);
    struct sample third = take(true);
    target_exit();
    assert_string_equal(name_at(first, CODE(0)), "first");
    assert_string_equal(name_at(second, CODE(0)), "other");
    assert_string_equal(name_at(third, CODE(0)), "");
}

TEST(sample_that_was_not_held_needs_a_look_on_each_side)
{
    load(0, "first", CODE(0));
    struct sample before = take(false);
    assert_string_equal(name_at(before, CODE(0)), "");
    assert_string_equal(name_at(take(false), CODE(0)), "first");

    struct sample doubtful = take(false);
    unload(0);
    load(0, "other", CODE(0));
    assert_string_equal(name_at(doubtful, CODE(0)), "");
}

TEST(older_object_lasts_through_changes_until_it_leaves)
{
    load(0, "old", CODE(0));
    take(true);
    load(1, "new", CODE(1));
    assert_string_equal(name_at(take(true), CODE(0)), "old");
    unload(0);
    struct sample sample = take(true);
    assert_string_equal(name_at(sample, CODE(0)), "");
    assert_string_equal(name_at(sample, CODE(1)), "new");
}

TEST(long_list_is_read_later_for_the_first_sample)
{
    for (size_t i = 0; i < 100; i++)
        load(i, i ? "filler" : "oldest", CODE(i));
    assert_string_equal(name_at(take(true), CODE(0)), "oldest");
}

TEST(damaged_list_ends)
{
    load(0, "huge", CODE(0));
    words(ENTRY(0))[3] = UINT64_MAX;
    load(1, "looped", CODE(1));
    load(2, "good", CODE(2));
    words(ENTRY(1))[0] = ENTRY(2);
    struct sample sample = take(true);
    assert_string_equal(name_at(sample, CODE(0)), "");
    assert_string_equal(name_at(sample, CODE(2)), "good");
}

TEST(only_an_elf_object_is_worth_holding_for)
{
    assert_false(gdb_jit_runtime.wants_holding(jit, target_memory()));
    load(0, "hot", CODE(0));
    uint64_t magic = words(ENTRY(0) + 32)[0];
    words(ENTRY(0) + 32)[0] = 0;
    assert_false(gdb_jit_runtime.wants_holding(jit, target_memory()));
    words(ENTRY(0) + 32)[0] = magic;
    assert_true(gdb_jit_runtime.wants_holding(jit, target_memory()));
}

#define ATTACHED(test) cmocka_unit_test_setup_teardown(test, attach, detach)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ATTACHED(function_has_its_name_extent_and_relocated_tables),
        ATTACHED(held_samples_keep_the_names_of_their_time),
        ATTACHED(sample_that_was_not_held_needs_a_look_on_each_side),
        ATTACHED(older_object_lasts_through_changes_until_it_leaves),
        ATTACHED(long_list_is_read_later_for_the_first_sample),
        ATTACHED(damaged_list_ends),
        ATTACHED(only_an_elf_object_is_worth_holding_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
