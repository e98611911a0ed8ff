#include "runtime/onednn/onednn.h"

#include "base/clock.h"
#include "made_up_jit.h"
#include "runtime/onednn/generator.h"
#include "testing.h"

#define LIBRARY TARGET_START
#define LIBRARY_END (TARGET_START + 0x10000)
#define PRIMITIVE (TARGET_START + 0x20000)
#define GENERATOR (TARGET_START + 0x30000)
#define PC (TARGET_CODE + 0x40)

// As in oneDNN 3, the CodeArray is not the generator's first base.
#define ARRAY_OFFSET 0x60

static void *onednn;
static uint64_t next_free, code_array_type, code_array_table;

static uint64_t keep(const void *bytes, size_t size)
{
    uint64_t address = next_free;
    memcpy(target_at(address), bytes, size);
    next_free += (size + 15) / 8 * 8;
    return address;
}

#define KEEP_WORDS(...) keep((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t keep_text(const char *text)
{
    return keep(text, strlen(text) + 1);
}

// The virtual table of one of the ABI's kinds of type_info.
static uint64_t keep_kind(const char *name)
{
    return KEEP_WORDS(0, KEEP_WORDS(0, keep_text(name))) + 16;
}

// endbr64; lea rax, [rip + text]; ret
static uint64_t keep_method(const char *text)
{
    uint8_t code[12] = {0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x8d, 0x05, [11] = 0xc3};
    uint64_t address = keep_text(text);
    int32_t distance = (int32_t)(address - (next_free + 11));
    memcpy(code + 7, &distance, sizeof distance);
    return keep(code, sizeof code);
}

static void generate(const char *name, uint8_t filler)
{
    uint64_t allocator = KEEP_WORDS(0, keep_text("N5Xbyak13MmapAllocatorE"));
    uint64_t base =
        KEEP_WORDS(keep_kind("N10__cxxabiv121__vmi_class_type_infoE"), keep_text("13jit_generator"),
                   UINT64_C(2) << 32, allocator, 2, code_array_type, ARRAY_OFFSET << 8 | 2);
    uint64_t type =
        KEEP_WORDS(keep_kind("N10__cxxabiv120__si_class_type_infoE"), keep_text("5class"), base);
    uint64_t primary = KEEP_WORDS(0, type, keep("\xc3", 1), keep_method("not the name"),
                                  keep_method(name), keep_method("src/kernel.hpp"));
    PUT_WORDS(GENERATOR, primary + 16);
    PUT_WORDS(GENERATOR + ARRAY_OFFSET, KEEP_WORDS(-ARRAY_OFFSET, type) + 16, 0, 0, 0, GENERATOR,
              0x40000, TARGET_CODE, 0x100);
    memset(target_at(TARGET_CODE), filler, 0x100);
}

static int attach(void **state)
{
    (void)state;
    target_reset();
    next_free = LIBRARY + 0x100;
    code_array_type = KEEP_WORDS(0, keep_text("N5Xbyak9CodeArrayE"));
    code_array_table = KEEP_WORDS(0, code_array_type) + 16;
    PUT_WORDS(PRIMITIVE, PRIMITIVE, 7, PRIMITIVE + 0x1000);
    PUT_WORDS(PRIMITIVE + 0x1000, 0, 0, GENERATOR);
    onednn = onednn_runtime.attach(
        &(struct generator_library){LIBRARY, LIBRARY_END, LIBRARY, LIBRARY_END, 0, 0}, 0);
    return 0;
}

static int detach(void **state)
{
    (void)state;
    onednn_runtime.detach(onednn);
    return 0;
}

struct sample {
    uint64_t time;
    struct script_stack stack;
};

// Far enough apart for a search to be tried again.
static struct sample take(bool is_held)
{
    usleep(3000);
    struct sample sample = {.time = clock_now()};
    if (is_held)
        assert_true(onednn_runtime.read(onednn, target_memory(), &(struct runtime_thread){.pc = PC},
                                        &sample.stack));
    return sample;
}

static const char *name_of(struct sample sample)
{
    return target_name(&onednn_runtime, onednn, sample.time, PC, LIBRARY + 1, &sample.stack,
                       PRIMITIVE);
}

TEST(kernel_has_its_generators_name)
{
    generate("jit_first", 1);
    struct sample sample = take(true);
    assert_string_equal(name_of(sample), "jit_first");
    assert_string_equal(target_name(&onednn_runtime, onednn, sample.time, TARGET_CODE + 0x100,
                                    LIBRARY + 1, &sample.stack, PRIMITIVE),
                        "");
    target_exit();
    assert_string_equal(name_of(sample), "jit_first");
}

TEST(destroyed_generator_gives_no_name)
{
    generate("jit_first", 1);
    PUT_WORDS(GENERATOR + ARRAY_OFFSET, code_array_table);
    assert_string_equal(name_of(take(true)), "");
}

TEST(kernel_that_was_replaced_before_the_search_has_no_name)
{
    generate("jit_first", 1);
    struct sample first = take(true), unheld = take(false);
    generate("jit_second", 2);
    assert_string_equal(name_of(first), "");
    assert_string_equal(name_of(unheld), "");
    assert_string_equal(name_of(take(true)), "jit_second");
}

TEST(sample_that_was_not_held_is_named_only_while_nothing_changes)
{
    generate("jit_first", 1);
    assert_string_equal(name_of(take(true)), "jit_first");
    assert_string_equal(name_of(take(false)), "jit_first");
    struct sample held = take(true), unheld = take(false);
    generate("jit_second", 2);
    assert_string_equal(name_of(held), "jit_first");
    assert_string_equal(name_of(unheld), "");
}

#define ATTACHED(test) cmocka_unit_test_setup_teardown(test, attach, detach)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ATTACHED(kernel_has_its_generators_name),
        ATTACHED(destroyed_generator_gives_no_name),
        ATTACHED(kernel_that_was_replaced_before_the_search_has_no_name),
        ATTACHED(sample_that_was_not_held_is_named_only_while_nothing_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
