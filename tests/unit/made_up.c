#include "made_up.h"

#include <string.h>
#include <sys/param.h>

#include "testing.h"

enum {
    FIRST_FUNCTION = 0x400000
};

struct made_up made_up;

static int processor;
static size_t function_count;
static struct function {
    const uint8_t *code;
    size_t size, tables_size;
    uint8_t tables[256];
} functions[8];

static const struct function *function_at(uint64_t address)
{
    uint64_t index = (address - FIRST_FUNCTION) / MADE_UP_SPACING;
    return index < function_count && address % MADE_UP_SPACING < functions[index].size
               ? &functions[index]
               : NULL;
}

static bool find_code(void *context __attribute__((unused)), uint64_t address,
                      struct unwind_code *code)
{
    const struct function *function = function_at(address);
    uint64_t start = address - address % MADE_UP_SPACING;
    if (function)
        *code = (struct unwind_code){.is_generated = true,
                                     .function_start = start,
                                     .function_end = start + function->size,
                                     .eh_frame = function->tables,
                                     .eh_frame_size = function->tables_size};
    return function;
}

static size_t read_code(void *context __attribute__((unused)), uint64_t address, void *bytes,
                        size_t size)
{
    const struct function *function = function_at(address);
    if (!function)
        return 0;
    size = MIN(size, function->size - address % MADE_UP_SPACING);
    memcpy(bytes, function->code + address % MADE_UP_SPACING, size);
    return size;
}

void made_up_reset(int machine)
{
    processor = machine;
    function_count = 0;
    made_up = (struct made_up){0};
}

uint64_t made_up_function(const void *code, size_t size)
{
    functions[function_count] = (struct function){.code = code, .size = size};
    return FIRST_FUNCTION + MADE_UP_SPACING * function_count++;
}

static void append(struct function *function, const void *bytes, size_t size)
{
    memcpy(function->tables + function->tables_size, bytes, size);
    function->tables_size += size;
}

void made_up_tables(const uint8_t *common, size_t common_size, const uint8_t *rows, size_t size)
{
    struct function *function = &functions[function_count - 1];
    uint64_t extent[] = {FIRST_FUNCTION + MADE_UP_SPACING * (function_count - 1), function->size};
    append(function, (uint32_t[]){6 + common_size, 0}, 8);
    append(function, "\1", 2); // version 1, and no augmentation
    append(function, common, common_size);
    append(function, (uint32_t[]){4 + sizeof extent + size, function->tables_size + 4}, 8);
    append(function, extent, sizeof extent);
    append(function, rows, size);
    append(function, &(uint32_t){0}, 4);
}

void made_up_expect(enum unwind_mode mode, uint64_t pc, const uint64_t *expected)
{
    struct unwinder *unwinder =
        unwinder_create(processor, &(struct unwind_target){find_code, read_code, .context = NULL});
    made_up.sample.pc = pc;
    if (!made_up.sample.stack) {
        made_up.sample.stack = made_up.stack;
        made_up.sample.stack_size = sizeof made_up.stack;
    }
    // The second walk is from the cache.
    for (int turn = 0; turn < 2; turn++) {
        made_up.result = unwind_walk(unwinder, mode, &made_up.sample, made_up.frames,
                                     sizeof made_up.frames / sizeof *made_up.frames);
        size_t depth = 1;
        for (; depth < made_up.result.depth; depth++)
            assert_int_equal(made_up.frames[depth].pc, expected[depth - 1]);
        assert_int_equal(expected[depth - 1], 0);
    }
    unwinder_destroy(unwinder);
}
