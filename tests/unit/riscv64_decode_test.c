// What the riscv64 decoder makes of single instructions. The words are the GNU assembler's, and the
// constants have alternating bits, so that one out of place shows.
#include <dwarf.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "testing.h"
#include "unwind/riscv64_decode.h"

static const struct example {
    uint32_t word;
    const char *meaning; // at address 0
} examples[] = {
    {0x1528, "x10=x2+680"},                // addi a0, sp, 680
    {0x0ac8, "x10=x2+340"},                // addi a0, sp, 340
    {0x75c8, "x10=[x11+168]"},             // ld a0, 168(a1)
    {0xe9a8, "[x11+80]=x10"},              // sd a0, 80(a1)
    {0x12a9, "x5=x5-22"},                  // addi t0, t0, -22
    {0x42d5, "x5=21"},                     // li t0, 21
    {0x710d, "x2=x2-352"},                 // addi sp, sp, -352
    {0x6171, "x2=x2+336"},                 // addi sp, sp, 336
    {0x72a9, "x5=-90112"},                 // lui t0, 0xfffea
    {0x9941, "x10&=-16"},                  // andi a0, a0, -16
    {0x8d0d, "x10-=x11"},                  // sub a0, a0, a1
    {0x8d6d, "x10&=x11"},                  // and a0, a0, a1
    {0x60d6, "x1=[x2+336]"},               // ld ra, 336(sp)
    {0x70aa, "x1=[x2+168]"},               // ld ra, 168(sp)
    {0xea86, "[x2+336]=x1"},               // sd ra, 336(sp)
    {0xf506, "[x2+168]=x1"},               // sd ra, 168(sp)
    {0x840a, "x8=x2"},                     // mv s0, sp
    {0x9116, "x2+=x5"},                    // add sp, sp, t0
    {0xb46d, "jump -1366"},                // j .-1366
    {0xab91, "jump 1364"},                 // j .+1364
    {0xd931, "branch -172"},               // beqz a0, .-172
    {0xe54d, "branch 170"},                // bnez a0, .+170
    {0x8082, "return x1"},                 // ret
    {0x8782, "jump x15"},                  // jr a5
    {0x9782, "call x15"},                  // jalr a5
    {0x9002, "stop"},                      // ebreak
    {0x0001, "padding"},                   // nop
    {0x41c8, "x10=?"},                     // lw a0, 4(a1)
    {0x4292, "x5=?"},                      // lw t0, 4(sp)
    {0x028e, "x5=?"},                      // slli t0, t0, 3
    {0x8d2d, "x10=?"},                     // xor a0, a0, a1
    {0xc1c8, ""},                          // sw a0, 4(a1)
    {0x2422, ""},                          // fld fs0, 8(sp)
    {0x8188, "x10=?"},                     // c.lbu a0, 0(a1)
    {0x8988, ""},                          // c.sb a0, 0(a1)
    {0x6081, ""},                          // c.sspush ra
    {0x81040113, "x2=x8-2032"},            // addi sp, s0, -2032
    {0x5553029b, "x5=x6+1365"},            // addiw t0, t1, 1365
    {0xfc017113, "x2&=-64"},               // andi sp, sp, -64
    {0x40530133, "x32=x6 x32-=x5 x2=x32"}, // sub sp, t1, t0
    {0x800002b7, "x5=-2147483648"},        // lui t0, 0x80000
    {0x00003317, "x6=12288"},              // auipc t1, 3
    {0x00000017, "padding"},               // lpad 0
    {0xff843083, "x1=[x8-8]"},             // ld ra, -8(s0)
    {0xaa82b523, "[x5-1366]=x8"},          // sd s0, -1366(t0)
    {0x5402baa3, "[x5+1365]=0"},           // sd zero, 1365(t0)
    {0xd4610a63, "equal -2732"},           // beq sp, t1, .-2732
    {0x2a6115e3, "unequal 2730"},          // bne sp, t1, .+2730
    {0x00b56463, "branch 8"},              // bltu a0, a1, .+8
    {0xd54550ef, "call -699052"},          // jal .-699052
    {0x2abaa0ef, "call 699050"},           // jal .+699050
    {0x040002ef, "jump 64 x5=4"},          // jal t0, .+64
    {0xffc300e7, "call x6-4"},             // jalr ra, -4(t1)
    {0x000e0367, "tail x28"},              // jalr t1, t3
    {0x00000073, "system x17 x10=?"},      // ecall
    {0xc0001073, "stop"},                  // unimp
    {0xc22022f3, "x5=?"},                  // csrr t0, vlenb
    {0x02b500b3, "x1=?"},                  // mul ra, a0, a1
    {0x20256133, "x2=?"},                  // sh3add sp, a0, sp
    {0x08a5b42f, "x8=?"},                  // amoswap.d s0, a0, (a1)
    {0xe20000d3, "x1=?"},                  // fmv.x.d ra, ft0
    {0xc22070d3, "x1=?"},                  // fcvt.l.d ra, ft0
    {0xa21010d3, "x1=?"},                  // flt.d ra, ft0, ft1
    {0xf20500d3, ""},                      // fmv.d.x ft1, a0
    {0x223170c3, ""},                      // fmadd.d ft1, ft2, ft3, ft4
    {0x0c0570d7, "x1=?"},                  // vsetvli ra, a0, e8, m1, ta, ma
    {0x420020d7, "x1=?"},                  // vmv.x.s ra, v0
    {0x022180d7, ""},                      // vadd.vv v1, v2, v3
    {0x02050087, ""},                      // vle8.v v1, (a0)
};

static void describe_operand(struct buffer *text, struct unwind_operand operand)
{
    bool is_memory = operand.kind == UNWIND_OPERAND_MEMORY;
    buffer_append_text(text, is_memory ? "[" : "");
    if (operand.base == UNWIND_NO_REGISTER)
        buffer_append_format(text, "%" PRId64, operand.offset);
    else if (operand.offset)
        buffer_append_format(text, "x%d%+" PRId64, operand.base, operand.offset);
    else
        buffer_append_format(text, "x%d", operand.base);
    buffer_append_text(text, is_memory ? "]" : "");
}

// Each part starts with a space.
static void describe(struct buffer *text, const struct unwind_instruction *instruction)
{
    static const char *const flows[] = {
        [UNWIND_FLOW_NEXT] = "",
        [UNWIND_FLOW_PADDING] = " padding",
        [UNWIND_FLOW_SYSTEM_CALL] = " system ",
        [UNWIND_FLOW_CALL] = " call ",
        [UNWIND_FLOW_BRANCH] = " branch ",
        [UNWIND_FLOW_BRANCH_IF_EQUAL] = " equal ",
        [UNWIND_FLOW_BRANCH_IF_UNEQUAL] = " unequal ",
        [UNWIND_FLOW_JUMP] = " jump ",
        [UNWIND_FLOW_TAIL_CALL] = " tail ",
        [UNWIND_FLOW_RETURN] = " return ",
        [UNWIND_FLOW_STOP] = " stop",
    };
    buffer_append_text(text, flows[instruction->flow]);
    if (instruction->target.kind != UNWIND_OPERAND_UNKNOWN)
        describe_operand(text, instruction->target);
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const struct unwind_effect *effect = &instruction->effects[i];
        buffer_append_text(text, " ");
        describe_operand(text, effect->destination);
        buffer_append_text(text, effect->operation == DW_OP_plus    ? "+="
                                 : effect->operation == DW_OP_minus ? "-="
                                 : effect->operation == DW_OP_and   ? "&="
                                                                    : "=");
        describe_operand(text, effect->source);
    }
    for (uint32_t left = instruction->clobbered; left; left &= left - 1)
        buffer_append_format(text, " x%d=?", __builtin_ctz(left));
}

static bool decode(uint32_t word, size_t size, uint64_t address,
                   struct unwind_instruction *instruction)
{
    return unwind_riscv64_decode((const uint8_t *)&word, size, address, instruction);
}

TEST(each_example_has_its_meaning)
{
    array_for_each (example, examples) {
        struct unwind_instruction instruction;
        assert_true(decode(example->word, 4, 0, &instruction));
        assert_int_equal(instruction.size, (example->word & 3) == 3 ? 4 : 2);
        CLEANUP(buffer_deinit) struct buffer text = {0};
        describe(&text, &instruction);
        assert_string_equal(buffer_text(&text) + !!text.size, example->meaning);
    }
}

TEST(what_is_no_instruction_is_refused)
{
    struct unwind_instruction instruction;
    assert_false(decode(0, 4, 0, &instruction));
    assert_false(decode(0xffffffff, 4, 0, &instruction));
    assert_false(decode(0x0000000b, 4, 0, &instruction)); // a vendor's own
    assert_false(decode(NOP, 3, 0, &instruction));
    assert_false(decode(NOP, 4, 1, &instruction));
    assert_true(decode(0x8082, 2, 2, &instruction));
}

static void assert_call(uint32_t first, uint32_t second, enum unwind_call expected,
                        int64_t distance)
{
    const uint32_t code[] = {first, second};
    int64_t displacement = 0;
    assert_int_equal(unwind_riscv64.call_before((const uint8_t *)code, &displacement), expected);
    if (expected == UNWIND_CALL_DIRECT)
        assert_int_equal(displacement, distance);
}

TEST(calls_of_each_length_are_seen_from_their_return_addresses)
{
    assert_call(NOP, 0x040000ef, UNWIND_CALL_DIRECT, 64 - 4);                   // jal .+64
    assert_call(0x00003097, 0xff0080e7, UNWIND_CALL_DIRECT, 3 * 4096 - 16 - 8); // auipc, jalr
    assert_call(NOP, 0x000780e7, UNWIND_CALL_INDIRECT, 0);                      // jalr a5
    assert_call(NOP, 0x97820001, UNWIND_CALL_INDIRECT, 0);                      // c.nop; c.jalr a5
    assert_call(NOP, 0x00019782, UNWIND_CALL_NONE, 0);                          // c.jalr a5; c.nop
    assert_call(NOP, 0x0400006f, UNWIND_CALL_NONE, 0);                          // j .+64
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_example_has_its_meaning),
        cmocka_unit_test(what_is_no_instruction_is_refused),
        cmocka_unit_test(calls_of_each_length_are_seen_from_their_return_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
