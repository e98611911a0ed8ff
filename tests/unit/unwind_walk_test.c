// Walks over made-up stacks, through functions whose call-frame information is written out here.
#include <malloc.h>
#include <string.h>

#include "own_process.h"
#include "testing.h"
#include "unwind/x86_decode.h"

// None of these is ever run. `name` is the return address of the function's one call.
#define FUNCTION(name, before, call, after)                                                     \
    extern const char(name)[] __attribute__((visibility("hidden")));                            \
    __asm__(".pushsection .text\n" #name "_start: .cfi_startproc\n" before "\n" call "\n" #name \
            ": " after "\n.cfi_endproc\n.popsection")
#define CALLER(name, cfi) FUNCTION(name, cfi, "call *%rax", "nop; .cfi_def_cfa rsp, 8; ret")

CALLER(root, ".cfi_undefined rip");
CALLER(root_with_frame, ".cfi_undefined rip; .cfi_def_cfa_offset 16");
CALLER(frameless, ".cfi_def_cfa_offset 16");
CALLER(framed, ".cfi_def_cfa rbp, 16; .cfi_offset rbp, -16");
CALLER(saves_rbx, ".cfi_def_cfa_offset 16; .cfi_offset rbx, -16");
CALLER(cfa_in_rbx, ".cfi_def_cfa rbx, 8");
CALLER(return_in_rdi, ".cfi_def_cfa_offset 0; .cfi_register rip, rdi");
CALLER(has_popped_rbp, ".cfi_offset rbp, -16");
// CFA = *(rbp - 8), and rbp is saved at *rbp: how GCC realigns a frame of varying size.
CALLER(realigned, ".cfi_escape 0x0f, 3, 0x76, 0x78, 0x06; .cfi_escape 0x10, 6, 2, 0x76, 0");
// CFA = rsp + (rax ? 24 : 8)
CALLER(branching,
       ".cfi_escape 0x0f, 13, 0x77, 0, 0x70, 0, 0x28, 4, 0, 0x38, 0x2f, 1, 0, 0x48, 0x22");
CALLER(endless_expression, ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
// An early return, after which the first row holds again.
FUNCTION(returns_early, ".cfi_def_cfa_offset 24; nop; .cfi_remember_state; .cfi_def_cfa_offset 8",
         "ret; nop; .cfi_restore_state; call *%rax", "nop");
FUNCTION(never_returns, ".cfi_def_cfa_offset 16", "call *%rax", "");
CALLER(next_function, ".cfi_def_cfa_offset 64");
FUNCTION(calls_main, "push %rax; .cfi_def_cfa_offset 16", "call *%rax",
         "mov %eax, %edi; call root");
FUNCTION(passes_result_on, "push %rax; .cfi_def_cfa_offset 16", "call *%rax",
         "mov %eax, %edi; call root; pop %rax; .cfi_def_cfa_offset 8; ret");
FUNCTION(calls_directly, ".cfi_def_cfa_offset 16", "call framed_start", "nop");
__asm__(".pushsection .text\n"
        "nop; restorer: mov $15, %rax; syscall\n"
        "in_gap: jmp in_gap\n"
        ".popsection");
extern const char restorer[] __attribute__((visibility("hidden")));
extern const char in_gap[] __attribute__((visibility("hidden")));

enum {
    WORDS = 8192,
    CAPACITY = 5000,
    STACK = 0x10000000
};

#define AT(index) (STACK + 8 * (uint64_t)(index))
#define PC(label) ((uint64_t)(label))
#define LIST(...) (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8

static struct own_process *process;
static struct unwinder *unwinder;
static struct unwind_sample sample;
static uint64_t words[WORDS];
static struct unwind_frame frames[CAPACITY];

static int set_up(void **state __attribute__((unused)))
{
    process = own_process_create();
    unwinder = unwinder_create(EM_X86_64, &process->target);
    sample = (struct unwind_sample){.stack = words, .registers[RSP] = STACK};
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    unwinder_destroy(unwinder);
    own_process_destroy(process);
    return 0;
}

// The leaf is in the call before `label`.
static void set_stack(const char *label, const uint64_t *contents, size_t count)
{
    sample.pc = PC(label) - 2;
    sample.stack_size = 8 * count;
    memcpy(words, contents, sample.stack_size);
}

static void set_chain(const uint64_t *callers, size_t count)
{
    static uint64_t chain[16];
    chain[0] = sample.pc;
    memcpy(chain + 1, callers, 8 * count);
    sample.chain = chain;
    sample.chain_length = count + 1;
}

// The second walk has a warm cache, which takes another way.
static void expect_in(enum unwind_mode mode, enum unwind_end end, const uint64_t *callers,
                      size_t count)
{
    for (int turn = 0; turn < 2; turn++) {
        struct unwind_result result = unwind_walk(unwinder, mode, &sample, frames, CAPACITY);
        assert_int_equal(result.depth, count + 1);
        assert_int_equal(result.end, end);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(frames[i + 1].pc, callers[i]);
    }
}

static void expect(enum unwind_end end, const uint64_t *callers, size_t count)
{
    expect_in(UNWIND_MODE_AUTO, end, callers, count);
}

TEST(frames_with_and_without_frame_pointers)
{
    sample.registers[RBP] = AT(3);
    set_stack(frameless, LIST(0, PC(framed), 0, AT(5), PC(framed), 0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(framed), PC(framed), PC(root)));
    assert_int_equal(frames[1].method, UNWIND_BY_CFI);
    assert_int_equal(unwind_frame_address(&frames[1]), PC(framed) - 1);
    expect_in(UNWIND_MODE_CFI, UNWIND_END_ROOT, LIST(PC(framed), PC(framed), PC(root)));
}

TEST(a_cfa_in_a_register_that_a_callee_saved)
{
    sample.registers[RBX] = 1;
    set_stack(frameless,
              LIST(0, PC(saves_rbx), AT(7), PC(frameless), 0, PC(cfa_in_rbx), 0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(saves_rbx), PC(frameless), PC(cfa_in_rbx), PC(root)));
}

TEST(a_return_address_in_a_register)
{
    sample.registers[RDI] = PC(frameless);
    set_stack(return_in_rdi, LIST(0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(frameless), PC(root)));

    // Further up, a call has overwritten that register.
    set_stack(frameless, LIST(0, PC(return_in_rdi), 0, PC(root)));
    expect(UNWIND_END_NO_RULE, LIST(PC(return_in_rdi)));
}

TEST(a_register_that_an_epilogue_has_popped)
{
    sample.registers[RBP] = AT(1);
    set_stack(has_popped_rbp, LIST(PC(framed), 0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(framed), PC(root)));
}

TEST(expressions)
{
    sample.registers[RBP] = AT(1);
    set_stack(realigned, LIST(AT(5), AT(5), PC(framed), 0, PC(framed), 0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(framed), PC(root)));

    set_stack(branching, LIST(PC(frameless), 0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(frameless), PC(root)));
    sample.registers[RAX] = 1;
    expect(UNWIND_END_ROOT, LIST(PC(root)));

    set_stack(endless_expression, LIST(PC(root)));
    expect(UNWIND_END_NO_RULE, NULL, 0);
}

TEST(a_rule_holds_only_in_its_own_row)
{
    // The call comes first, since libdw says that its row begins before the return.
    set_stack(returns_early, LIST(PC(frameless), 0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(root)));
    sample.pc = PC(returns_early) - 5;
    expect(UNWIND_END_ROOT, LIST(PC(root)));
    sample.pc = PC(returns_early) - 4;
    expect(UNWIND_END_ROOT, LIST(PC(frameless), PC(root)));
}

static size_t refuse_code(void *context, uint64_t address, void *bytes, size_t size)
{
    (void)context, (void)bytes;
    fail_msg("%zu bytes were read at %#jx", size, (uintmax_t)address);
    return 0;
}

TEST(ordinary_callers_are_found_without_reading_code)
{
    struct unwind_target target = process->target;
    target.read_code = refuse_code;
    unwinder_destroy(unwinder);
    unwinder = unwinder_create(EM_X86_64, &target);
    set_stack(frameless, LIST(0, PC(saves_rbx), 0, PC(root_with_frame)));
    expect(UNWIND_END_ROOT, LIST(PC(saves_rbx), PC(root_with_frame)));
}

TEST(a_return_address_past_the_end_of_its_function)
{
    set_stack(frameless, LIST(0, PC(never_returns), 0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(never_returns), PC(root)));

    uint64_t bias = process->areas[0].code.bias, start, end;
    struct unwind_tables *tables = process->areas[0].code.tables;
    assert_true(unwind_tables_find_function(tables, PC(never_returns) - 1 - bias, &start, &end));
    assert_int_equal(start + bias, PC(never_returns) - 2);
    assert_int_equal(end + bias, PC(never_returns));
    assert_false(unwind_tables_find_function(tables, PC(in_gap) - bias, &start, &end));
}

TEST(a_gap_in_the_tables_takes_a_checked_frame_pointer)
{
    sample.registers[RBP] = AT(1);
    set_stack(in_gap + 2, LIST(PC(root), 0, PC(frameless), 0, PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(frameless), PC(root)));
    assert_int_equal(frames[1].method, UNWIND_BY_FRAME_POINTER);
    expect_in(UNWIND_MODE_CFI, UNWIND_END_NO_RULE, NULL, 0);

    words[2] = PC(frameless) + 1; // follows no call
    expect(UNWIND_END_NO_RULE, NULL, 0);
    words[2] = PC(calls_directly); // the frame pointer is still that of `framed`
    expect(UNWIND_END_NO_RULE, NULL, 0);
}

TEST(corrupt_stacks)
{
    const uint64_t garbage[] = {0,          1,         0x4141414141414141,
                                UINT64_MAX, PC(words), (PC(frameless) - 2) | UINT64_C(1) << 63};
    for (size_t i = 0; i < sizeof garbage / sizeof *garbage; i++) {
        set_stack(frameless, LIST(0, PC(frameless), 0, garbage[i], 0, PC(root)));
        expect(UNWIND_END_BAD_FRAME, LIST(PC(frameless)));
        sample.registers[RBP] = AT(0);
        set_stack(framed, LIST(garbage[i], PC(framed), 0, PC(root)));
        expect(UNWIND_END_BAD_FRAME, LIST(PC(framed)));
    }
    set_stack(framed, LIST(AT(0), PC(framed), 0, PC(root)));
    expect(UNWIND_END_BAD_FRAME, LIST(PC(framed)));
}

TEST(thousands_of_frames)
{
    set_stack(frameless, LIST(0));
    for (size_t i = 1; i < WORDS; i += 2)
        words[i] = i + 1 < WORDS ? PC(frameless) : PC(root);
    sample.stack_size = sizeof words;
    struct unwind_result result =
        unwind_walk(unwinder, UNWIND_MODE_AUTO, &sample, frames, CAPACITY);
    assert_int_equal(result.depth, WORDS / 2 + 1);
    assert_int_equal(result.end, UNWIND_END_ROOT);
    result = unwind_walk(unwinder, UNWIND_MODE_AUTO, &sample, frames, 100);
    assert_int_equal(result.depth, 100);
    assert_int_equal(result.end, UNWIND_END_TOO_DEEP);
}

TEST(the_chain_continues_past_the_copy_while_it_cannot_skip)
{
    sample.registers[RBP] = AT(2);
    set_stack(frameless, LIST(0, PC(framed), AT(900), PC(framed), 0));
    expect(UNWIND_END_STACK_COPY, LIST(PC(framed), PC(framed)));
    set_chain(LIST(PC(framed), PC(realigned), PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(framed), PC(framed), PC(realigned), PC(root)));
    assert_int_equal(frames[3].method, UNWIND_BY_CHAIN);
    expect_in(UNWIND_MODE_CFI, UNWIND_END_STACK_COPY, LIST(PC(framed), PC(framed)));

    set_chain(LIST(PC(framed), PC(frameless), PC(root)));
    expect(UNWIND_END_STACK_COPY, LIST(PC(framed), PC(framed), PC(frameless)));
    set_chain(LIST(PC(frameless), PC(root))); // disagrees with the copy
    expect(UNWIND_END_STACK_COPY, LIST(PC(framed), PC(framed)));
}

TEST(signal_frames_on_the_same_stack_and_on_another)
{
    enum {
        CONTEXT = 2,
        SAVED_RBP = CONTEXT + 15,
        SAVED_RSP = CONTEXT + 20,
        SAVED_RIP
    };
    sample.registers[RBP] = AT(0);
    set_stack(framed, LIST(AT(30), PC(restorer)));
    sample.stack_size = 8 * 32;
    words[SAVED_RBP] = words[SAVED_RSP] = AT(30);
    words[SAVED_RIP] = PC(framed) - 2;
    words[31] = PC(root);
    expect(UNWIND_END_ROOT, LIST(PC(restorer), PC(framed) - 2, PC(root)));
    assert_false(frames[1].is_return_address);
    assert_false(frames[2].is_return_address);

    words[0] = words[SAVED_RBP] = words[SAVED_RSP] = STACK / 2;
    expect(UNWIND_END_STACK_COPY, LIST(PC(restorer), PC(framed) - 2));
    set_chain(LIST(PC(restorer), PC(root)));
    expect(UNWIND_END_ROOT, LIST(PC(restorer), PC(framed) - 2, PC(root)));
    words[SAVED_RIP] = PC(frameless) - 2; // the chain has skipped its caller
    expect(UNWIND_END_STACK_COPY, LIST(PC(restorer), PC(frameless) - 2));
}

TEST(a_chain_is_complete_only_at_start_code)
{
    set_stack(framed, LIST(0));
    set_chain(LIST(PC(framed), PC(calls_main), PC(frameless), 12345));
    expect_in(UNWIND_MODE_CHAIN, UNWIND_END_ROOT, LIST(PC(framed), PC(calls_main)));
    set_chain(LIST(PC(calls_main), PC(framed), PC(root)));
    expect_in(UNWIND_MODE_CHAIN, UNWIND_END_ROOT, LIST(PC(calls_main), PC(framed), PC(root)));
    set_chain(LIST(PC(passes_result_on)));
    expect_in(UNWIND_MODE_CHAIN, UNWIND_END_NO_RULE, LIST(PC(passes_result_on)));
    set_chain(LIST(PC(framed), 12345, PC(root)));
    expect_in(UNWIND_MODE_CHAIN, UNWIND_END_BAD_FRAME, LIST(PC(framed)));
}

// An `.eh_frame` for 64 bytes of code just before it, where the CFA is rsp + 24 throughout.
static const uint8_t eh_frame[] = {20, 0,    0,  0, 0,    0,    0,  0, 1,    'z',  'R',  0,
                                   1,  0x78, 16, 1, 0x1b, 0x0c, 7,  8, 0x90, 1,    0,    0, //
                                   16, 0,    0,  0, 28,   0,    0,  0, 0xa0, 0xff, 0xff, 0xff,
                                   64, 0,    0,  0, 0,    0x0e, 24, 0, 0,    0,    0,    0};

TEST(tables_that_a_runtime_published_until_they_are_forgotten)
{
    struct own_area *area = own_process_add_generated(process, 4096);
    area->code.eh_frame = eh_frame;
    area->code.eh_frame_size = sizeof eh_frame;
    area->code.eh_frame_address = area->start + 64;
    set_stack((const char *)area->start + 10, LIST(0, 0, PC(root)));
    expect_in(UNWIND_MODE_CFI, UNWIND_END_ROOT, LIST(PC(root)));

    area->code.eh_frame_size = 0;
    unwinder_forget(unwinder, area->start + 100, area->end);
    expect_in(UNWIND_MODE_CFI, UNWIND_END_ROOT, LIST(PC(root)));
    unwinder_forget(unwinder, area->start, area->end);
    expect_in(UNWIND_MODE_CFI, UNWIND_END_NO_RULE, NULL, 0);
}

TEST(memory_is_bounded_when_code_churns)
{
#if __GLIBC_MINOR__ < 33
    SKIP("the C library has no mallinfo2");
#else
    enum {
        SIZE = 300000
    };
    struct own_area *area = own_process_add_generated(process, SIZE);
    struct mallinfo2 before = mallinfo2();
    for (sample.pc = area->start; sample.pc < area->end; sample.pc++, sample.code_epoch++)
        unwind_walk(unwinder, UNWIND_MODE_CFI, &sample, frames, CAPACITY);
    struct mallinfo2 after = mallinfo2();
    assert_in_range(after.uordblks + after.hblkhd, 0, before.uordblks + before.hblkhd + (12 << 20));
#endif
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(frames_with_and_without_frame_pointers),
        WITH_FIXTURE(a_cfa_in_a_register_that_a_callee_saved),
        WITH_FIXTURE(a_return_address_in_a_register),
        WITH_FIXTURE(a_register_that_an_epilogue_has_popped),
        WITH_FIXTURE(expressions),
        WITH_FIXTURE(a_rule_holds_only_in_its_own_row),
        WITH_FIXTURE(ordinary_callers_are_found_without_reading_code),
        WITH_FIXTURE(a_return_address_past_the_end_of_its_function),
        WITH_FIXTURE(a_gap_in_the_tables_takes_a_checked_frame_pointer),
        WITH_FIXTURE(corrupt_stacks),
        WITH_FIXTURE(thousands_of_frames),
        WITH_FIXTURE(the_chain_continues_past_the_copy_while_it_cannot_skip),
        WITH_FIXTURE(signal_frames_on_the_same_stack_and_on_another),
        WITH_FIXTURE(a_chain_is_complete_only_at_start_code),
        WITH_FIXTURE(tables_that_a_runtime_published_until_they_are_forgotten),
        WITH_FIXTURE(memory_is_bounded_when_code_churns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
