// The x86-64 unwinder on made-up code and stacks, on any host. On x86-64 itself, the unwind_ tests
// go much further with real ones.
#include <dwarf.h>

#include "made_up.h"
#include "testing.h"
#include "unwind/x86_decode.h"

// call *%rax; ud2
static const uint8_t last[] = {0xff, 0xd0, 0x0f, 0x0b};

// push %rbx; sub $16, %rsp; call *%rdi; add $16, %rsp; pop %rbx; ret
static const uint8_t frameless[] = {0x53, 0x48, 0x83, 0xec, 0x10, 0xff, 0xd7,
                                    0x48, 0x83, 0xc4, 0x10, 0x5b, 0xc3};

static uint64_t end;

static int set_up(void **state __attribute__((unused)))
{
    made_up_reset(EM_X86_64);
    made_up.sample.registers[RSP] = SLOT(0);
    end = MADE_UP_FUNCTION(last) + 2;
    return 0;
}

TEST(tables_give_the_caller)
{
    static const uint8_t common[] = {1, 0x78, RIP, DW_CFA_def_cfa, RSP, 8, DW_CFA_offset | RIP, 1};
    static const uint8_t rows[] = {DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16,
                                   DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 32};
    uint64_t function = MADE_UP_FUNCTION(frameless);
    made_up_tables(common, sizeof common, rows, sizeof rows);
    made_up.stack[1] = function + 7;
    made_up.stack[5] = end;
    EXPECT_CALLERS(UNWIND_MODE_CFI, function + 1, function + 7, end);
}

TEST(code_gives_the_caller)
{
#ifndef HAVE_ZYDIS
    SKIP("built without Zydis");
#endif
    uint64_t function = MADE_UP_FUNCTION(frameless);
    made_up.stack[1] = function + 7;
    made_up.stack[5] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, function + 11, function + 7, end);
}

TEST(a_signal_frame_gives_the_interrupted_code)
{
    static const uint8_t restorer[] = {0xb8, 15, 0, 0, 0, 0x0f, 0x05}; // mov $15, %eax; syscall
    made_up.stack[5 + 15] = SLOT(200);
    made_up.stack[5 + 16] = end;
    EXPECT_CALLERS(UNWIND_MODE_AUTO, MADE_UP_FUNCTION(restorer), end);
    assert_false(made_up.frames[1].is_return_address);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(tables_give_the_caller, set_up),
        cmocka_unit_test_setup(code_gives_the_caller, set_up),
        cmocka_unit_test_setup(a_signal_frame_gives_the_interrupted_code, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
