// The riscv64 unwinder on made-up code and stacks, on any host.
#include <dwarf.h>

#include "hidden_cfi.h"
#include "made_up.h"
#include "testing.h"
#include "unwind/riscv64_decode.h"

#define FULL(word) (word) & 0xffff, (word) >> 16

static const uint16_t last[] = {
    0x9502, // jalr a0
    0x9002, // ebreak
};

static const uint16_t leaf[] = {
    0x157d, // 1: addi a0, a0, -1
    0xfd7d, // bnez a0, 1b
    0x8082, // ret
};

// As GCC may order it: the frame pointer is set before the record is whole, and restored first.
static const uint16_t framed[] = {
    0x7179, // addi sp, sp, -48
    0xf022, // sd s0, 32(sp)
    0x1800, // addi s0, sp, 48
    0xf406, // sd ra, 40(sp)
    0x9502, // jalr a0
    0x7402, // ld s0, 32(sp)
    0x70a2, // ld ra, 40(sp)
    0x6145, // addi sp, sp, 48
    0x8082, // ret
};

// Its saves look like a record, but the frame pointer does not lead to them.
static const uint16_t frameless[] = {
    0x1101, // addi sp, sp, -32
    0xec06, // sd ra, 24(sp)
    0xe822, // sd s0, 16(sp)
    0x9502, // jalr a0
    0x60e2, // ld ra, 24(sp)
    0x6442, // ld s0, 16(sp)
    0x6105, // addi sp, sp, 32
    0x8082, // ret
};

// Can be left only by its frame pointer.
static const uint16_t endless[] = {
    0x9502, // jalr a0
    0xa001, // 1: j 1b
};

// Where `framed` and `frameless` are returned to.
enum {
    IN_FRAMED = 10,
    IN_FRAMELESS = 8
};

static uint64_t *const registers = made_up.sample.registers, *const stack = made_up.stack;
static uint64_t end;

static int set_up(void **state __attribute__((unused)))
{
    made_up_reset(EM_RISCV);
    registers[SP] = SLOT(0);
    end = MADE_UP_FUNCTION(last) + 2;
    return 0;
}

static const uint8_t common[] = {2, 0x78, RA, DW_CFA_def_cfa, SP, 0};

static uint64_t add_framed(void)
{
    enum {
        STEP = DW_CFA_advance_loc | 1
    };
    // clang-format off
    static const uint8_t rows[] = {
        STEP, DW_CFA_def_cfa_offset, 48,
        STEP, DW_CFA_offset | S0, 2,
        STEP, DW_CFA_def_cfa, S0, 0,
        STEP, DW_CFA_offset | RA, 1,
        STEP,
        STEP, DW_CFA_restore | S0, DW_CFA_def_cfa, SP, 48,
        STEP, DW_CFA_restore | RA,
        STEP, DW_CFA_def_cfa_offset, 0,
    };
    // clang-format on
    uint64_t function = MADE_UP_FUNCTION(framed);
    made_up_tables(common, sizeof common, rows, sizeof rows);
    return function;
}

static uint64_t add_frameless(void)
{
    static const uint8_t rows[] = {DW_CFA_def_cfa_offset, 32, DW_CFA_offset | RA, 1,
                                   DW_CFA_offset | S0,    2};
    uint64_t function = MADE_UP_FUNCTION(frameless);
    made_up_tables(common, sizeof common, rows, sizeof rows);
    return function;
}

// Sets the registers and the stack as they are in `framed` once it has run so many instructions.
// Its caller is at `caller`, in a frame like its own that was called from `end`.
static void run_framed(uint64_t function, size_t count, uint64_t caller)
{
    registers[SP] = SLOT(count % 8 ? 0 : 6);
    registers[RA] = count == 5 || count == 6 ? function + IN_FRAMED : caller;
    registers[S0] = SLOT(count >= 3 && count <= 5 ? 6 : 12);
    stack[4] = count >= 2 ? SLOT(12) : 0;
    stack[5] = count >= 4 ? caller : end; // or left over
    stack[11] = end;
    made_up.sample.stack = &stack[count % 8 ? 0 : 6];
    made_up.sample.stack_size = 256;
}

TEST(tables_and_code_give_the_caller_at_every_instruction)
{
    uint64_t with_tables = add_framed(), without = MADE_UP_FUNCTION(framed),
             caller = add_framed() + IN_FRAMED;
    for (size_t count = 0; count < 9; count++) {
        run_framed(with_tables, count, caller);
        EXPECT_CALLERS(UNWIND_MODE_CFI, with_tables + 2 * count, caller, end);
        run_framed(without, count, caller);
        EXPECT_CALLERS(UNWIND_MODE_AUTO, without + 2 * count, caller, end);
        assert_int_equal(made_up.frames[1].method, UNWIND_BY_CODE);
    }
}

// Makes the chain as `arch_stack_walk_user` in Linux does.
static void follow_chain(uint64_t pc)
{
    static uint64_t chain[16];
    size_t length = 0;
    chain[length++] = pc;
    for (uint64_t fp = registers[S0]; fp; fp = stack[(fp - SLOT(2)) / 8], length++)
        chain[length] = length == 1 ? registers[RA] : stack[(fp - SLOT(1)) / 8];
    made_up.sample.chain = chain;
    made_up.sample.chain_length = length;
}

TEST(the_chain_has_each_caller_once_at_every_instruction)
{
    const uint64_t functions[] = {add_framed(), MADE_UP_FUNCTION(framed)};
    uint64_t caller = add_framed() + IN_FRAMED;
    for (size_t turn = 0; turn < 18; turn++) {
        uint64_t function = functions[turn % 2], count = turn / 2;
        run_framed(function, count, caller);
        follow_chain(function + 2 * count);
        EXPECT_CALLERS(UNWIND_MODE_CHAIN, function + 2 * count, caller, end);
    }
}

TEST(the_chain_stops_if_its_first_record_is_not_known)
{
    uint64_t function = add_framed(), caller = add_framed() + IN_FRAMED;
    run_framed(function, 4, caller);
    made_up.sample.stack_size = 8;
    follow_chain(function + 8);
    EXPECT_CALLERS(UNWIND_MODE_CHAIN, function + 8, caller, end);

    registers[RA] = function + IN_FRAMED;
    follow_chain(registers[RA]);
    EXPECT_CALLERS(UNWIND_MODE_CHAIN, registers[RA], 0);
    assert_int_equal(made_up.result.end, UNWIND_END_STACK_COPY);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, registers[RA], 0);
    assert_int_equal(made_up.result.end, UNWIND_END_STACK_COPY);
}

TEST(the_chain_stops_where_it_would_skip_a_caller)
{
    uint64_t pc = MADE_UP_FUNCTION(leaf);
    registers[RA] = add_frameless() + IN_FRAMELESS;
    registers[S0] = SLOT(12);
    stack[11] = end;
    follow_chain(pc);
    EXPECT_CALLERS(UNWIND_MODE_CHAIN, pc, registers[RA]);
    assert_int_equal(made_up.result.end, UNWIND_END_NO_RULE);
}

TEST(the_chain_carries_on_past_the_copy)
{
    uint64_t function = add_framed(), caller = add_framed() + IN_FRAMED;
    run_framed(function, 5, caller);
    made_up.sample.stack_size = 48;
    follow_chain(function + IN_FRAMED);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, function + IN_FRAMED, caller, end);
    assert_int_equal(made_up.frames[2].method, UNWIND_BY_CHAIN);
}

TEST(a_step_by_frame_pointer_finds_the_callers_stack_pointer)
{
    uint64_t pc = MADE_UP_FUNCTION(endless) + 2, caller = add_frameless() + IN_FRAMELESS;
    registers[S0] = SLOT(4);
    stack[3] = caller;
    stack[7] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, pc, caller, end);
    assert_int_equal(made_up.frames[1].method, UNWIND_BY_FRAME_POINTER);
}

TEST(a_link_register_that_follows_no_call_is_refused)
{
    registers[RA] = MADE_UP_FUNCTION(frameless) + 2;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(leaf), 0);
    assert_int_equal(made_up.result.end, UNWIND_END_BAD_FRAME);
}

static const uint16_t large[] = {
    0x6285,           // lui t0, 1
    FULL(0xfa02829b), // addiw t0, t0, -96
    0x9116,           // add sp, sp, t0
    FULL(0x25813083), // ld ra, 600(sp)
    FULL(0x26010113), // addi sp, sp, 608
    0x8082,           // ret
};

static const uint16_t realigned[] = {
    0x848a,           // mv s1, sp
    FULL(0xfc017113), // andi sp, sp, -64
    0xe026,           // sd s1, 0(sp)
    0x6102,           // ld sp, 0(sp)
    0x8082,           // ret
};

// Touches each page of its frame.
static const uint16_t probed[] = {
    0x6285,           // lui t0, 1
    0x630d,           // lui t1, 3
    FULL(0x40610333), // sub t1, sp, t1
    FULL(0x40510133), // 1: sub sp, sp, t0
    FULL(0x40013023), // sd zero, 1024(sp)
    FULL(0xfe611ce3), // bne sp, t1, 1b
    0x628d,           // lui t0, 3
    0x9116,           // add sp, sp, t0
    0x8082,           // ret
};

// As with -msave-restore.
static const uint16_t shared_prologue[] = {
    FULL(0x00a002ef), // jal t0, 1f
    0x60a2,           // ld ra, 8(sp)
    0x0141,           // addi sp, sp, 16
    0x8082,           // ret
    0x1141,           // 1: addi sp, sp, -16
    0xe406,           // sd ra, 8(sp)
    0x8282,           // jr t0
};

static const uint16_t tail_call[] = {
    0x1141, // addi sp, sp, -16
    0xe406, // sd ra, 8(sp)
    0x9502, // jalr a0
    0x60a2, // ld ra, 8(sp)
    0x0141, // addi sp, sp, 16
    0x8502, // jr a0
};

// The end of the head of a procedure linkage table, and its first stub.
static const uint16_t stubs[] = {
    FULL(0x000e0067), // jr t3
    FULL(0x00002e17), // auipc t3, 2
    FULL(0xff0e3e03), // ld t3, -16(t3)
    FULL(0x000e0367), // jalr t1, t3
};

TEST(frames_of_other_shapes_are_read)
{
    uint64_t caller = MADE_UP_FUNCTION(frameless) + IN_FRAMELESS;
    const size_t top = (4096 - 96 + 608) / 8;
    stack[top - 1] = caller;
    stack[top + 3] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(large), caller, end);

    uint64_t function = MADE_UP_FUNCTION(realigned);
    registers[RA] = caller;
    stack[0] = SLOT(top);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, function + sizeof realigned - 4, caller, end);
    stack[3] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, function, caller, end);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(probed), caller, end);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(shared_prologue), caller, end);
}

TEST(a_jump_out_of_a_function_leaves_the_caller_in_the_link_register)
{
    uint64_t caller = add_frameless() + IN_FRAMELESS, table = MADE_UP_FUNCTION(stubs);
    registers[RA] = caller;
    stack[3] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(tail_call) + sizeof tail_call - 2, caller,
                   end);
    for (size_t offset = 0; offset < sizeof stubs; offset += 4)
        EXPECT_CALLERS(UNWIND_MODE_AUTO, table + offset, caller, end);
}

static const uint16_t trampoline[] = {
    0x0001,           // nop
    FULL(0x08b00893), // li a7, 139
    FULL(0x00000073), // ecall
    0x0001,           // nop
};

TEST(a_signal_frame_has_the_link_register_of_an_interrupted_leaf)
{
    enum {
        CONTEXT = 304 / 8
    };
    uint64_t restorer = MADE_UP_FUNCTION(trampoline) + 2, handler = MADE_UP_FUNCTION(leaf),
             interrupted = MADE_UP_FUNCTION(leaf);
    registers[RA] = restorer;
    stack[CONTEXT] = interrupted;
    stack[CONTEXT + RA] = end;
    stack[CONTEXT + SP] = SLOT(600);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, handler, restorer, interrupted, end);
    assert_false(made_up.frames[2].is_return_address);
    EXPECT_CALLERS(UNWIND_MODE_AUTO, restorer + 8, interrupted, end);
}

TEST(the_reader_agrees_with_the_tables_of_a_c_library)
{
    struct hidden_cfi_trial trial = {.library = RISCV64_LIBC, .knows_extents = true, .stride = 11};
    if (!hidden_cfi_run(&trial))
        MISSING("%s is not installed", RISCV64_LIBC);
    const struct verdicts *all = &trial.instructions;
    assert_true(verdicts_percent(all, all->right) >= 98);
    assert_true(verdicts_percent(all, all->wrong) <= 0.2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(tables_and_code_give_the_caller_at_every_instruction, set_up),
        cmocka_unit_test_setup(the_chain_has_each_caller_once_at_every_instruction, set_up),
        cmocka_unit_test_setup(the_chain_stops_if_its_first_record_is_not_known, set_up),
        cmocka_unit_test_setup(the_chain_stops_where_it_would_skip_a_caller, set_up),
        cmocka_unit_test_setup(the_chain_carries_on_past_the_copy, set_up),
        cmocka_unit_test_setup(a_step_by_frame_pointer_finds_the_callers_stack_pointer, set_up),
        cmocka_unit_test_setup(a_link_register_that_follows_no_call_is_refused, set_up),
        cmocka_unit_test_setup(frames_of_other_shapes_are_read, set_up),
        cmocka_unit_test_setup(a_jump_out_of_a_function_leaves_the_caller_in_the_link_register,
                               set_up),
        cmocka_unit_test_setup(a_signal_frame_has_the_link_register_of_an_interrupted_leaf, set_up),
        cmocka_unit_test_setup(the_reader_agrees_with_the_tables_of_a_c_library, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
