#include "annotate/listing.h"

#include <inttypes.h>

#include "testing.h"

enum {
    BASE = 0x1000,
};

// From its first byte, this would decode as a `mov` that swallows the loop.
static const uint8_t CODE[] = {
    0x48, 0xb8,             //  0: data
    0x48, 0x6b, 0xc0, 0x03, //  2: imul rax, rax, 3
    0x48, 0xff, 0xcf,       //  6: dec rdi
    0x75, 0xf7,             //  9: jnz 2
    0xff, 0xd0,             // 11: call rax
    0xc3,                   // 13: ret
    0x90,                   // 14: nop
    0x06, 0x90,             // 15: no instruction in 64-bit code
};

// Each row is its offset, "?" if it is not decoded, ">" if it is a target, and its weights.
static void assert_rows(size_t start, bool is_whole, const struct excerpt_hit *hits, size_t count,
                        const char *expected)
{
    const struct disassembler *disassembler = disassembler_find("x86_64", 0, &(struct error){0});
    if (!disassembler->decode)
        SKIP("built without Zydis");
    struct excerpt excerpt = {
        .hits = {(struct excerpt_hit *)hits, .count = count},
        .address = BASE + start,
        .bytes = {(uint8_t *)CODE + start, .size = sizeof CODE - start},
        .is_whole = is_whole,
    };
    CLEANUP(listing_deinit) struct listing listing;
    listing_init(&listing, &excerpt, disassembler);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    vector_for_each (row, &listing.rows) {
        buffer_append_format(&text, " %" PRIu64 "%s%s", row->address - BASE,
                             row->is_decoded ? "" : "?", row->is_target ? ">" : "");
        if (row->self || row->calls)
            buffer_append_format(&text, "=%" PRIu64 "+%" PRIu64, row->self, row->calls);
    }
    assert_string_equal(buffer_text(&text), expected);
}

TEST(synchronises_on_sampled_addresses)
{
    const struct excerpt_hit hits[] = {{BASE + 6, .self = 9}, {BASE + 12, .calls = 4}};
    assert_rows(0, false, hits, 2, " 0? 2> 6=9+0 9 11=0+4 13 14?");
}

TEST(decodes_a_whole_function_up_to_what_is_no_instruction)
{
    assert_rows(2, true, NULL, 0, " 2> 6 9 11 13 14 15?");
}

TEST(trusts_samples_over_the_start)
{
    const struct excerpt_hit hits[] = {{BASE + 6, .self = 1}, {BASE + 15, .self = 2}};
    assert_rows(0, true, hits, 2, " 0? 2> 6=1+0 9 11 13 14 15?=2+0");
}

TEST(riscv64_instructions_have_their_sizes_and_targets)
{
    static const struct {
        uint32_t word;
        struct instruction expected;
    } examples[] = {
        {0xfd6d, {2, true, false, BASE - 6, "c.bnez a0, 0xffa"}},
        {0xa021, {2, false, false, BASE + 8, "c.j 0x1008"}},
        {0x9782, {2, true, true, 0, "c.jalr a5"}},
        {0x8082, {2, false, false, 0, "c.jr ra"}},
        {0x040000ef, {4, true, true, BASE + 64, "jal 0x1040"}},
        {0x00008067, {4, false, false, 0, "ret"}},
        {0x0000000b, {4, true, false, 0, ".insn 0x0000000b"}},
    };
    const struct disassembler *disassembler = disassembler_find("riscv64", 0, &(struct error){0});
    if (!disassembler->decode) {
        SKIP("built without Capstone 5");
        return;
    }
    array_for_each (example, examples) {
        struct instruction found;
        assert_true(disassembler->decode((const uint8_t *)&example->word, 4, BASE, &found));
        assert_string_equal(found.text, example->expected.text);
        assert_int_equal(found.size, example->expected.size);
        assert_int_equal(found.falls_through, example->expected.falls_through);
        assert_int_equal(found.is_call, example->expected.is_call);
        assert_int_equal(found.target, example->expected.target);
    }
}

TEST(refuses_an_unknown_processor)
{
    struct error error;
    assert_null(disassembler_find("sparc64", 0, &error));
    assert_string_equal(error.message, "cannot disassemble code for sparc64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(synchronises_on_sampled_addresses),
        cmocka_unit_test(decodes_a_whole_function_up_to_what_is_no_instruction),
        cmocka_unit_test(trusts_samples_over_the_start),
        cmocka_unit_test(riscv64_instructions_have_their_sizes_and_targets),
        cmocka_unit_test(refuses_an_unknown_processor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
