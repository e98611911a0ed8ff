#include "annotate/disassembler.h"

#include "base/memory.h"
#include "testing.h"

enum {
    ADDRESS = 0x10000000,
};

static struct instruction decode(const char *architecture, const void *bytes, size_t size)
{
    const struct disassembler *disassembler =
        disassembler_find(architecture, 0, &(struct error){0});
    if (!disassembler->decode)
        SKIP("built without %s", disassembler->library);
    struct instruction instruction = {0};
    assert_true(disassembler->decode && disassembler->decode(bytes, size, ADDRESS, &instruction));
    assert_int_equal(instruction.size, size);
    return instruction;
}

TEST(follows_aarch64_branches)
{
    static const struct {
        uint32_t word;
        bool falls_through, is_call;
        int distance;
    } cases[] = {
        {0x17fffffe, false, false, -8},      // b
        {0x95000000, true, true, 0x4000000}, // bl
        {0x54ffffe1, true, false, -4},       // b.ne
        {0xb4000080, true, false, 16},       // cbz x0
        {0xb7fc0001, true, false, -32768},   // tbnz x1, #63
        {0xd61f0200, false, false, 0},       // br x16
        {0xd63f0100, true, true, 0},         // blr x8
        {0xd65f03c0, false, false, 0},       // ret
        {0xd65f0fff, false, false, 0},       // retab
        {0xd73f0822, true, true, 0},         // blraa x1, x2
        {0xd61f087f, false, false, 0},       // braaz x3
        {0xd4207d00, false, false, 0},       // brk #1000
        {0xd4000001, true, false, 0},        // svc #0
    };
    array_for_each (each, cases) {
        struct instruction instruction = decode("aarch64", &each->word, 4);
        assert_int_equal(instruction.falls_through, each->falls_through);
        assert_int_equal(instruction.is_call, each->is_call);
        assert_int_equal(instruction.target, each->distance ? ADDRESS + each->distance : 0);
    }
}

TEST(spells_aarch64)
{
    assert_string_equal(decode("aarch64", "\x00\x04\x00\x91", 4).text, "add x0, x0, #1");
}

TEST(spells_x86_in_both_widths)
{
    assert_string_equal(decode("x86_64", "\x53", 1).text, "push rbx");
    assert_string_equal(decode("i686", "\x53", 1).text, "push ebx");
    struct instruction call = decode("x86_64", "\xe8\x0b\x00\x00\x00", 5);
    assert_string_equal(call.text, "call 0x10000010");
    assert_int_equal(call.target, ADDRESS + 16);
    assert_true(call.is_call);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_aarch64_branches),
        cmocka_unit_test(spells_aarch64),
        cmocka_unit_test(spells_x86_in_both_widths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
