// What glibc's assembly does on riscv64, in a library that is built on any host.
#include "named_binary.h"
#include "own_process.h"
#include "testing.h"
#include "unwind/riscv64_decode.h"

static const char source[] =
    "leaf: .cfi_startproc; nop; ret; .cfi_endproc\n"
    "outer: .cfi_startproc; addi sp, sp, -16; .cfi_def_cfa_offset 16; sd ra, 8(sp)\n"
    ".cfi_offset ra, -8; jalr a0; in_outer: ebreak; .cfi_endproc\n"
    "blank: .cfi_startproc; addi sp, sp, -32; in_prologue: sd ra, 0(sp); jalr a2\n"
    "in_blank: ld ra, 0(sp); addi sp, sp, 32; in_epilogue: jr t1; .cfi_endproc\n"
    "context: .cfi_startproc; .cfi_register ra, s0; jalr s1\n"
    "in_context: .half 0x854a; .word 0x00090463; jal leaf; j leaf; .cfi_endproc\n"
    "endless: .cfi_startproc; addi sp, sp, -16; .cfi_def_cfa_offset 16; sd ra, 8(sp)\n"
    "sd s0, 0(sp); addi s0, sp, 16; .cfi_def_cfa s0, 0; .cfi_offset ra, -8; .cfi_offset s0, -16\n"
    "jal leaf; in_endless: ebreak; .cfi_endproc\n";

enum {
    STACK = 0x7000000
};

static struct own_process *process;
static uint64_t bias;

static uint64_t at(const char *symbol)
{
    return bias + address_of_symbol("code.so", symbol);
}

static void build(void)
{
    need_shell("command -v clang >/dev/null && command -v ld.lld >/dev/null");
    if (process)
        return;
    run_shell("echo '%s' | clang --target=riscv64-linux-gnu -mno-relax -fuse-ld=lld -nostdlib "
              "-shared -x assembler - -o code.so",
              source);
    process = own_process_create();
    bias = own_process_add_file(process, "code.so")->code.bias;
}

// The walk must reach the root, with `last` as its outermost frame.
static void expect(enum unwind_mode mode, struct unwind_sample sample, size_t depth,
                   const char *last)
{
    struct unwinder *unwinder = unwinder_create(EM_RISCV, &process->target);
    struct unwind_frame frames[8];
    sample.registers[SP] = STACK;
    struct unwind_result result =
        unwind_walk(unwinder, mode, &sample, frames, ARRAY_LENGTH(frames));
    assert_int_equal(result.depth, depth);
    assert_int_equal(frames[depth - 1].pc, at(last));
    assert_int_equal(result.end, UNWIND_END_ROOT);
    unwinder_destroy(unwinder);
}

TEST(tables_that_leave_out_a_frame_are_not_believed)
{
    build();
    const uint64_t stack[] = {at("in_outer"), 1, 1, 1, 1, 0};
    struct unwind_sample sample = {.pc = at("leaf"),
                                   .registers[RA] = at("in_blank"),
                                   .stack = stack,
                                   .stack_size = sizeof stack};
    expect(UNWIND_MODE_AUTO, sample, 3, "in_outer");
    sample.pc = at("in_prologue");
    sample.registers[RA] = at("in_outer");
    expect(UNWIND_MODE_AUTO, sample, 2, "in_outer");
    sample.pc = at("in_epilogue");
    sample.stack = &stack[4];
    sample.stack_size = 16;
    expect(UNWIND_MODE_AUTO, sample, 2, "in_outer");
}

TEST(a_context_starts_at_its_own_function)
{
    build();
    expect(UNWIND_MODE_AUTO,
           (struct unwind_sample){.pc = at("leaf"), .registers[RA] = at("in_context")}, 1, "leaf");
}

TEST(a_null_that_the_chain_leaves_out_marks_the_bottom)
{
    build();
    const uint64_t stack[] = {0, 0}, chain[] = {at("leaf")};
    struct unwind_sample sample = {.pc = chain[0],
                                   .registers = {[RA] = at("in_endless"), [S0] = STACK + 16},
                                   .stack = stack,
                                   .stack_size = sizeof stack,
                                   .chain = chain,
                                   .chain_length = 1};
    expect(UNWIND_MODE_CHAIN, sample, 2, "in_endless");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_that_leave_out_a_frame_are_not_believed),
        cmocka_unit_test(a_context_starts_at_its_own_function),
        cmocka_unit_test(a_null_that_the_chain_leaves_out_marks_the_bottom),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (process)
        own_process_destroy(process);
    return failures;
}
