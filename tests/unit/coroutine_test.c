// The bottoms of hand-made aarch64 stacks, on any host. tests/e2e/stacks.sh runs real ones.
#include "named_binary.h"
#include "own_process.h"
#include "testing.h"
#include "unwind/aarch64_decode.h"

static const char source[] = "first: .cfi_startproc; nop; ret; .cfi_endproc\n"
                             "stub: mov x0, #0; bl first\n"
                             "returns: stp x29, x30, [sp, #-16]!; bl first\n"
                             "ldp x29, x30, [sp], #16; ret\n"
                             "endless: .cfi_startproc; str x30, [sp, #-16]!\n"
                             ".cfi_def_cfa_offset 16; .cfi_offset x30, -16\n"
                             "bl first; brk #0; .cfi_endproc\n"
                             ".type trampoline, %function\n"
                             "trampoline: blr x0; in_trampoline: brk #0; .size trampoline, 8\n";

// Walks from a leaf whose link register is at the symbol `link`.
static void expect(struct unwinder *unwinder, uint64_t bias, const char *link, size_t depth,
                   bool is_whole)
{
    static const uint64_t stack[4] = {1, 1, 1, 1};
    struct unwind_sample sample = {
        .pc = bias + address_of_symbol("code.so", "first"),
        .registers = {[SP] = 0x7000000, [X30] = bias + address_of_symbol("code.so", link)},
        .stack = stack,
        .stack_size = sizeof stack};
    // The second walk is from the cache.
    for (int turn = 0; turn < 2; turn++) {
        struct unwind_frame frames[8];
        struct unwind_result result =
            unwind_walk(unwinder, UNWIND_MODE_AUTO, &sample, frames, ARRAY_LENGTH(frames));
        assert_int_equal(result.end == UNWIND_END_ROOT, is_whole);
        assert_int_equal(result.depth, depth);
    }
}

TEST(link_registers_that_a_library_chose)
{
    need_shell("command -v clang >/dev/null && command -v ld.lld >/dev/null");
    run_shell("echo '%s' | clang --target=aarch64-linux-gnu -fuse-ld=lld -nostdlib -shared "
              "-x assembler - -o code.so",
              source);
    struct own_process *process = own_process_create();
    uint64_t bias = own_process_add_file(process, "code.so")->code.bias;
    struct unwinder *unwinder = unwinder_create(EM_AARCH64, &process->target);
    expect(unwinder, bias, "stub", 1, true);
    expect(unwinder, bias, "endless", 1, true);
    expect(unwinder, bias, "in_trampoline", 2, true);
    expect(unwinder, bias, "returns", 2, false);
    unwinder_destroy(unwinder);
    own_process_destroy(process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(link_registers_that_a_library_chose)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
