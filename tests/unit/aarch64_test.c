// The aarch64 unwinder on made-up code and stacks, on any host.
#include <dwarf.h>

#include "hidden_cfi.h"
#include "made_up.h"
#include "testing.h"
#include "unwind/aarch64_decode.h"

#define SIGNATURE_BITS UINT64_C(0x007f000000000000)
#define SIGNED(address) ((address) | UINT64_C(0x0035000000000000))
#define AFTER(function, count) ((function) + UINT64_C(4) * (count))

static const uint32_t last[] = {
    0xd63f0000, // blr x0
    0xd4200000, // brk #0
};

static const uint32_t leaf[] = {
    0xf1000400, // 1: subs x0, x0, #1
    0x54ffffe1, // b.ne 1b
    0xd65f03c0, // ret
};

// As GCC builds a frame: the record is below the locals, and the tables go by the stack pointer.
static const uint32_t framed[] = {
    0xd503233f, // paciasp
    0xa9bd7bfd, // stp x29, x30, [sp, #-48]!
    0x910003fd, // mov x29, sp
    0xd63f0000, // blr x0
    0xa8c37bfd, // ldp x29, x30, [sp], #48
    0xd50323bf, // autiasp
    0xd65f03c0, // ret
};

static const uint32_t frameless[] = {
    0xf81e0ffe, // str x30, [sp, #-32]!
    0xd63f0000, // blr x0
    0xf84207fe, // ldr x30, [sp], #32
    0xd65f03c0, // ret
};

// Can be left only by its frame pointer.
static const uint32_t endless[] = {
    0xd63f0000, // blr x0
    0x14000000, // 1: b 1b
};

static uint64_t *const registers = made_up.sample.registers, *const stack = made_up.stack;
static uint64_t end;

static int set_up(void **state __attribute__((unused)))
{
    made_up_reset(EM_AARCH64);
    made_up.sample.signature_bits = SIGNATURE_BITS;
    registers[SP] = SLOT(0);
    end = AFTER(MADE_UP_FUNCTION(last), 1);
    return 0;
}

static uint64_t add_framed(void)
{
    enum {
        STEP = DW_CFA_advance_loc | 1,
        TOGGLE_SIGNATURE = DW_CFA_AARCH64_negate_ra_state
    };
    static const uint8_t common[] = {4, 0x78, X30, DW_CFA_def_cfa, SP, 0};
    static const uint8_t rows[] = {
        STEP,
        TOGGLE_SIGNATURE, //
        STEP,
        DW_CFA_def_cfa_offset,
        48,
        DW_CFA_offset | X29,
        6,
        DW_CFA_offset | X30,
        5, //
        STEP,
        STEP,
        STEP,
        DW_CFA_restore | X30,
        DW_CFA_restore | X29,
        DW_CFA_def_cfa_offset,
        0, //
        STEP,
        TOGGLE_SIGNATURE,
    };
    uint64_t function = MADE_UP_FUNCTION(framed);
    made_up_tables(common, sizeof common, rows, sizeof rows);
    return function;
}

// Sets the registers and the stack as they are in `framed`, called from `end`, once it has run so
// many instructions.
static void run_framed(uint64_t function, size_t count)
{
    bool has_frame = count >= 2 && count <= 4;
    registers[X30] = count == 4 ? AFTER(function, 4) : count % 6 ? SIGNED(end) : end;
    registers[X29] = count == 3 || count == 4 ? SLOT(0) : 0;
    stack[1] = has_frame ? SIGNED(end) : 0;
}

TEST(tables_and_code_give_the_caller_at_every_instruction)
{
    uint64_t with_tables = add_framed(), without = MADE_UP_FUNCTION(framed);
    for (size_t count = 0; count < 7; count++) {
        run_framed(with_tables, count);
        EXPECT_CALLERS(UNWIND_MODE_CFI, AFTER(with_tables, count), end);
        run_framed(without, count);
        EXPECT_CALLERS(UNWIND_MODE_AUTO, AFTER(without, count), end);
        assert_int_equal(made_up.frames[1].method, UNWIND_BY_CODE);
    }
}

TEST(the_chain_has_the_caller_once_at_every_instruction)
{
    uint64_t function = add_framed();
    for (size_t count = 0; count < 7; count++) {
        run_framed(function, count);
        const uint64_t chain[] = {AFTER(function, count), end};
        made_up.sample.chain = chain;
        made_up.sample.chain_length = registers[X29] ? 2 : 1;
        EXPECT_CALLERS(UNWIND_MODE_CHAIN, chain[0], end);
    }
    made_up.sample.chain = NULL;
}

TEST(a_return_address_above_the_cfa_extends_the_frame)
{
    static const uint8_t common[] = {4, 0x78, X30, DW_CFA_def_cfa, SP, 0};
    static const uint8_t rows[] = {DW_CFA_offset_extended_sf, X30, 0x7f};
    uint64_t caller = AFTER(add_framed(), 4), resolver = MADE_UP_FUNCTION(leaf);
    made_up_tables(common, sizeof common, rows, sizeof rows);
    stack[1] = caller;
    stack[3] = end;
    EXPECT_CALLERS(UNWIND_MODE_CFI, resolver, caller, end);
}

TEST(the_chain_stops_where_it_would_skip_a_caller)
{
    static const uint8_t common[] = {4, 0x78, X30, DW_CFA_def_cfa, SP, 0};
    static const uint8_t rows[] = {DW_CFA_def_cfa_offset, 32, DW_CFA_offset | X30, 4};
    registers[X30] = AFTER(MADE_UP_FUNCTION(frameless), 2);
    made_up_tables(common, sizeof common, rows, sizeof rows);
    const uint64_t chain[] = {MADE_UP_FUNCTION(leaf), end};
    made_up.sample.chain = chain;
    made_up.sample.chain_length = 2;
    EXPECT_CALLERS(UNWIND_MODE_CHAIN, chain[0], registers[X30]);
    assert_int_equal(made_up.result.end, UNWIND_END_NO_RULE);
    made_up.sample.chain = NULL;
}

TEST(the_chain_takes_no_stale_link_register)
{
    uint64_t pc = AFTER(MADE_UP_FUNCTION(frameless), 2);
    registers[X30] = pc;
    EXPECT_CALLERS(UNWIND_MODE_CHAIN, pc, 0);
}

TEST(a_leaf_needs_no_stack)
{
    uint64_t caller = AFTER(MADE_UP_FUNCTION(frameless), 2);
    registers[X30] = caller;
    stack[0] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(leaf), caller, end);
}

TEST(a_link_register_that_follows_no_call_is_refused)
{
    registers[X30] = AFTER(MADE_UP_FUNCTION(frameless), 1);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(leaf), 0);
    assert_int_equal(made_up.result.end, UNWIND_END_BAD_FRAME);
}

static const uint32_t large[] = {
    0xd280020c, // movz x12, #0x10
    0xf2a0002c, // movk x12, #0x1, lsl #16
    0xd1403fed, // sub x13, sp, #0xf, lsl #12
    0x8b2c61bf, // add sp, x13, x12
    0x4cdf2fe8, // ld1 {v8.2d-v11.2d}, [sp], #64
    0xacc127e8, // ldp q8, q9, [sp], #32
    0xf84083fe, // ldur x30, [sp, #8]
    0x910043ff, // add sp, sp, #16
    0xd65f0bff, // retaa
};

static const uint32_t realigned[] = {
    0x910003e9, // mov x9, sp
    0x927ae53f, // and sp, x9, #-64
    0xa9bf27fe, // stp x30, x9, [sp, #-16]!
    0xa94027fe, // ldp x30, x9, [sp]
    0x9100013f, // mov sp, x9
    0xd61f03c0, // br x30
};

static const uint32_t overwritten[] = {
    0x9e66001e, // fmov x30, d0
    0xd65f03c0, // ret
};

TEST(frames_of_other_shapes_are_read)
{
    uint64_t caller = AFTER(MADE_UP_FUNCTION(frameless), 2);
    const size_t top = (0x10010 - 0xf000 + 64 + 32 + 16) / 8;
    stack[top - 1] = SIGNED(caller);
    stack[top] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(large), caller, end);

    uint64_t function = MADE_UP_FUNCTION(realigned);
    stack[0] = caller;
    stack[1] = SLOT(top);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, AFTER(function, 3), caller, end);
    registers[X30] = caller;
    stack[0] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, function, caller, end);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, AFTER(MADE_UP_FUNCTION(overwritten), 1), caller, end);
}

TEST(a_register_that_a_vector_instruction_wrote_is_unknown)
{
    struct unwind_instruction instruction;
    assert_true(unwind_aarch64_decode((const uint8_t *)overwritten, 4, 0, &instruction));
    assert_int_equal(instruction.clobbered, 1U << X30);
}

// The words where a record at the top of the frame would put the caller's hold a stale address.
TEST(a_step_by_frame_pointer_finds_the_callers_stack_pointer)
{
    uint64_t pc = AFTER(MADE_UP_FUNCTION(endless), 1), with_record = AFTER(add_framed(), 4),
             without = AFTER(MADE_UP_FUNCTION(frameless), 2);
    registers[X29] = SLOT(0);
    stack[0] = SLOT(10);
    stack[1] = with_record;
    stack[2] = stack[3] = without;
    stack[11] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, pc, with_record, end);
    stack[1] = without;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, pc, without);
    assert_int_equal(made_up.result.end, UNWIND_END_NO_RULE);
}

static const uint32_t trampoline[] = {
    0xd503201f, // nop
    0xd2801168, // mov x8, #139
    0xd4000001, // svc #0
    0xd503201f, // nop
};

TEST(a_signal_frame_has_the_link_register_of_an_interrupted_leaf)
{
    enum {
        CONTEXT = 312 / 8
    };
    uint64_t restorer = AFTER(MADE_UP_FUNCTION(trampoline), 1), handler = MADE_UP_FUNCTION(leaf),
             interrupted = MADE_UP_FUNCTION(leaf);
    registers[X30] = restorer;
    stack[CONTEXT + X30] = end;
    stack[CONTEXT + SP] = SLOT(600);
    stack[CONTEXT + 32] = interrupted;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, handler, restorer, interrupted, end);
    assert_false(made_up.frames[2].is_return_address);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, AFTER(restorer, 2), interrupted, end);
}

TEST(the_chain_carries_on_past_signed_records)
{
    uint64_t pc = AFTER(add_framed(), 4);
    const uint64_t chain[] = {pc, pc, pc, end};
    made_up.sample.chain = chain;
    made_up.sample.chain_length = 4;
    made_up.sample.stack = stack;
    made_up.sample.stack_size = 48;
    registers[X29] = SLOT(0);
    stack[0] = SLOT(6);
    stack[1] = SIGNED(pc);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, pc, pc, pc, end);
    made_up.sample.chain = NULL;
}

TEST(the_reader_agrees_with_the_tables_of_a_c_library)
{
    struct hidden_cfi_trial trial = {.library = AARCH64_LIBC, .knows_extents = true, .stride = 29};
    if (!hidden_cfi_run(&trial))
        MISSING("%s is not installed", AARCH64_LIBC);
    const struct verdicts *all = &trial.instructions;
    assert_true(verdicts_percent(all, all->right) >= 99);
    assert_true(verdicts_percent(all, all->wrong) <= 0.2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(tables_and_code_give_the_caller_at_every_instruction, set_up),
        cmocka_unit_test_setup(the_chain_has_the_caller_once_at_every_instruction, set_up),
        cmocka_unit_test_setup(a_return_address_above_the_cfa_extends_the_frame, set_up),
        cmocka_unit_test_setup(the_chain_stops_where_it_would_skip_a_caller, set_up),
        cmocka_unit_test_setup(the_chain_takes_no_stale_link_register, set_up),
        cmocka_unit_test_setup(a_leaf_needs_no_stack, set_up),
        cmocka_unit_test_setup(a_link_register_that_follows_no_call_is_refused, set_up),
        cmocka_unit_test_setup(frames_of_other_shapes_are_read, set_up),
        cmocka_unit_test_setup(a_register_that_a_vector_instruction_wrote_is_unknown, set_up),
        cmocka_unit_test_setup(a_step_by_frame_pointer_finds_the_callers_stack_pointer, set_up),
        cmocka_unit_test_setup(a_signal_frame_has_the_link_register_of_an_interrupted_leaf, set_up),
        cmocka_unit_test_setup(the_chain_carries_on_past_signed_records, set_up),
        cmocka_unit_test_setup(the_reader_agrees_with_the_tables_of_a_c_library, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
