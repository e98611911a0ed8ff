// The unwinder's side of the steps that a runtime takes.
#include <elf.h>
#include <string.h>

#include "testing.h"
#include "unwind/unwind.h"

enum {
    CODE = 0x400000,
    STACK = 0x7000000,
};

static uint64_t stack[8];
static struct unwind_frame frames[8];
static enum unwind_verdict verdict; // on the leaf; no other frame has a caller
static uint64_t return_slot;
static uint32_t frame_size;
static uint64_t linked_from;

static bool find_code(void *context __attribute__((unused)), uint64_t address,
                      struct unwind_code *code)
{
    code->is_generated = code->is_returned_to = true;
    code->is_provisional = !frame_size;
    code->frame_size = frame_size;
    code->linked_from = linked_from;
    code->function_end = linked_from ? CODE + 0x1000 : 0;
    return address - CODE < 0x1000;
}

static size_t read_code(void *context __attribute__((unused)), uint64_t address, void *bytes,
                        size_t size)
{
    memset(bytes, 0x06, size); // no instruction
    if (linked_from && address == CODE + 0x10)
        memcpy(bytes, "\x50\xff\xd0", 3); // push rax; call rax
    return size;
}

static enum unwind_verdict find_caller(void *context __attribute__((unused)),
                                       const struct unwind_query *query,
                                       struct unwind_frame *caller)
{
    if (query->frame->is_return_address)
        return UNWIND_CALLER_LOST;
    *caller = (struct unwind_frame){0};
    assert_true(query->read_register(query->context, 13, &caller->sp));
    query->read_stack(query->context, return_slot, &caller->pc);
    return verdict;
}

static struct unwind_sample make_sample(void)
{
    return (struct unwind_sample){.pc = CODE + 0x10,
                                  .registers = {[6] = STACK + 16, [7] = STACK, [13] = STACK + 40},
                                  .stack = stack,
                                  .stack_size = sizeof stack};
}

// The frame pointer leads to CODE + 0x20, and the runtime's rule to CODE + 0x30.
static struct unwind_result walk(enum unwind_verdict given, uint64_t slot)
{
    verdict = given;
    return_slot = slot;
    stack[0] = CODE + 0x30;
    stack[3] = CODE + 0x20;
    struct unwind_sample sample = make_sample();
    struct unwinder *unwinder = unwinder_create(
        EM_X86_64, &(struct unwind_target){find_code, read_code, NULL, find_caller});
    struct unwind_result result = unwind_walk(unwinder, UNWIND_MODE_AUTO, &sample, frames, 8);
    unwinder_destroy(unwinder);
    return result;
}

TEST(a_runtime_gives_the_caller)
{
    assert_int_equal(walk(UNWIND_CALLER_FOUND, STACK).depth, 2);
    assert_int_equal(frames[1].pc, CODE + 0x30);
    assert_int_equal(frames[1].sp, STACK + 40);
    assert_int_equal(frames[1].method, UNWIND_BY_RUNTIME);
}

TEST(a_provisional_rule_gives_way_to_what_the_runtime_learns)
{
    stack[0] = CODE + 0x30;
    stack[3] = CODE + 0x20;
    struct unwind_sample sample = make_sample();
    struct unwinder *unwinder =
        unwinder_create(EM_X86_64, &(struct unwind_target){find_code, read_code, NULL, NULL});
    unwind_walk(unwinder, UNWIND_MODE_AUTO, &sample, frames, 8);
    assert_int_equal(frames[1].pc, CODE + 0x20);
    frame_size = sizeof *stack;
    sample.code_epoch++;
    unwind_walk(unwinder, UNWIND_MODE_AUTO, &sample, frames, 8);
    frame_size = 0;
    assert_int_equal(frames[1].pc, CODE + 0x30);
    unwinder_destroy(unwinder);
}

TEST(a_call_in_a_linked_function_shows_its_frame)
{
#ifndef HAVE_ZYDIS
    SKIP("built without Zydis");
#endif
    memcpy(stack, (uint64_t[]){0, 0, STACK + 32, CODE + 0x20, STACK + 48, CODE + 0x30, 0, 0},
           sizeof stack);
    struct unwind_sample sample = make_sample();
    struct unwinder *unwinder =
        unwinder_create(EM_X86_64, &(struct unwind_target){find_code, read_code, NULL, NULL});
    linked_from = CODE + 0x8;
    size_t depth = unwind_walk(unwinder, UNWIND_MODE_AUTO, &sample, frames, 8).depth;
    linked_from = 0;
    unwinder_destroy(unwinder);
    assert_int_equal(depth, 3);
    assert_int_equal(frames[1].pc, CODE + 0x20);
    assert_int_equal(frames[1].method, UNWIND_BY_CODE);
    assert_int_equal(frames[2].pc, CODE + 0x30);
    assert_int_equal(frames[2].method, UNWIND_BY_CFI);
}

TEST(a_read_past_the_copy_is_the_reason_for_the_end)
{
    struct unwind_result result = walk(UNWIND_CALLER_FOUND, STACK + sizeof stack);
    assert_int_equal(result.depth, 1);
    assert_int_equal(result.end, UNWIND_END_STACK_COPY);
}

TEST(the_frame_pointer_is_a_guess_only_in_code_that_no_runtime_claims)
{
    assert_int_equal(walk(UNWIND_CALLER_NOT_MINE, STACK).depth, 2);
    assert_int_equal(frames[1].pc, CODE + 0x20);
    assert_int_equal(walk(UNWIND_CALLER_BY_CODE, STACK).depth, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_runtime_gives_the_caller),
        cmocka_unit_test(a_provisional_rule_gives_way_to_what_the_runtime_learns),
        cmocka_unit_test(a_call_in_a_linked_function_shows_its_frame),
        cmocka_unit_test(a_read_past_the_copy_is_the_reason_for_the_end),
        cmocka_unit_test(the_frame_pointer_is_a_guess_only_in_code_that_no_runtime_claims),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
