// The code reader against ground truth: functions without unwind tables, at every instruction.
#include <stdio.h>
#include <string.h>

#include "hidden_cfi.h"
#include "stepping.h"
#include "testing.h"

// Assembles a function as data, to be copied to executable memory. Its argument is the address of a
// function to call.
#define GENERATED(name, text)                                                           \
    extern const uint8_t name[], name##_end[];                                          \
    __asm__(".pushsection .rodata\n.intel_syntax noprefix\n" #name ": " text "\n" #name \
            "_end:\n.att_syntax\n.popsection")

#define LOOP(body) "mov ecx, 3; 1: " body "; dec ecx; jnz 1b;"

GENERATED(bare, LOOP("imul rax, rax") "ret");
GENERATED(framed, "push rbp; mov rbp, rsp; sub rsp, 32; call rdi; leave; ret");
GENERATED(scratch_rbp, "push rbx; push rbp; push r12; sub rsp, 208; mov ebp, 0x1234; call rdi;" //
          LOOP("add rbp, rbp") "add rsp, 208; pop r12; pop rbp; pop rbx; ret");
GENERATED(late_rbp, "push rbx; push rbp; sub rsp, 24; lea rbp, [rsp + 8]; sub rsp, 64; call rdi;"
                    "lea rsp, [rbp + 16]; pop rbp; pop rbx; ret");
GENERATED(saved_by_moves, "sub rsp, 40; mov [rsp + 8], rbp; xor ebp, ebp; call rdi;"
                          "mov rbp, [rsp + 8]; add rsp, 40; ret");
GENERATED(realigned_by_register, "push r13; push rbp; mov r13, rsp; and rsp, -64; sub rsp, 128;"
                                 "xor ebp, ebp; call rdi; mov rsp, r13; pop rbp; pop r13; ret");
GENERATED(realigned_by_slot, "push rbp; mov rbp, rsp; sub rsp, 100; and rsp, -64;"
                             "mov [rsp + 16], rbp; xor ebp, ebp; call rdi; mov rsp, [rsp + 16];"
                             "pop rbp; ret");
GENERATED(realigned_by_pop, "mov rax, rsp; and rsp, -32; push rbp; push rax; mov ebp, 1; call rdi;"
                            "mov rbp, [rsp + 8]; pop rsp; ret");
GENERATED(sized_by_register, "push rbx; mov rbx, rdi; and ebx, 0x70; sub rsp, rbx; call rdi;"
                             "add rsp, rbx; pop rbx; ret");
GENERATED(probed, "lea r11, [rsp - 0x3000]; 1: sub rsp, 0x1000; or qword ptr [rsp], 0;"
                  "cmp rsp, r11; jne 1b; add rsp, 0x3000; ret");
GENERATED(stale_addresses, "sub rsp, 40; call 2f; mov [rsp], rax; mov [rsp + 8], rax;"
                           "mov [rsp + 32], rax; call rdi; add rsp, 40; ret;"
                           "2: mov rax, [rsp]; ret");
GENERATED(nested,
          "push rbp; push rbx; push rbx; mov ebp, 7; call 2f; pop rbx; pop rbx; pop rbp; ret;"
          "2: push rbp; mov ebp, 8; call rdi; pop rbp; ret");
GENERATED(misaligned_calls, "call 2f; ret; 2: push rbx; push rbx; call rdi; pop rbx; pop rbx; ret");
GENERATED(tail_call, "push rbp; push rbx; xor ebp, ebp; pop rbx; pop rbp; jmp rdi");
GENERATED(popped_return_address, "pop rdx; push rbp; mov ebp, 5; pop rbp; push rdx; ret");
GENERATED(framed_and_popped,
          "push rbp; mov rbp, rsp; call rdi; leave; pop rdx; nop; push rdx; ret");
GENERATED(never_returning_call, "push rbx; test rdi, rdi; jz 2f; call rdi; call rdi; pop rbx; ret;"
                                "2: call rdi; push r12; pop r12; ret");
GENERATED(pushes_in_a_loop,
          "push rbp; mov rbp, rsp;" LOOP("push 0; push 0") "call rdi; leave; ret");
GENERATED(pushed_flags, "pushf; enter 32, 0; leave; add rsp, 8; ret");
GENERATED(unrolled, "push rbp; mov ebp, 2; 1: .rept 1500; addps xmm0, xmm1; add rax, 8; .endr;"
                    "dec ebp; jnz 1b; pop rbp; ret");
GENERATED(wide_vectors, "push rbp; mov ebp, 1; sub rsp, 64; test rsp, rsp; jnz 2f;"
                        "1: vmovups [rsp], zmm17; kmovq rbp, k1; vfmadd231ps zmm0{k1}, zmm1, [rax];"
                        "2: test rsp, rsp; jz 1b; add rsp, 64; pop rbp; ret");
GENERATED(dispatching, "push rbp; mov rbp, rsp; lea rax, [rip + 2f]; push rax; push rax;"
                       "xor eax, eax; jmp [rsp + rax * 8]; int3; 2: leave; ret");

struct fixture {
    struct own_process *process;
    struct own_area *area;
    struct unwinder *unwinder;
    uint64_t epoch;
};

static int set_up(void **state)
{
    static struct fixture fixture;
    fixture = (struct fixture){.process = own_process_create()};
    fixture.area = own_process_add_generated(fixture.process, 1 << 16);
    fixture.unwinder = unwinder_create(EM_X86_64, &fixture.process->target);
    *state = &fixture;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    unwinder_destroy(fixture->unwinder);
    own_process_destroy(fixture->process);
    return 0;
}

static void need_reader(void)
{
#ifndef HAVE_ZYDIS
    SKIP("built without Zydis");
#endif
}

// Compiled code with a frame, which overwrites the registers that it saves.
__attribute__((visibility("hidden"))) void callback(void);
__asm__(".pushsection .text\n"
        "callback: .cfi_startproc\n"
        "  push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16\n"
        "  push %r13; .cfi_def_cfa_offset 24; .cfi_offset r13, -24\n"
        "  xor %ebx, %ebx; xor %r13d, %r13d\n"
        "  pop %r13; .cfi_def_cfa_offset 16\n"
        "  pop %rbx; .cfi_def_cfa_offset 8\n"
        "  mov $0, %eax; lea callback(%rip), %rdi\n"
        "  ret; .cfi_endproc\n"
        ".popsection");

// Always at the same address, as a runtime that reuses its memory would have it.
static struct stepping install_and_step(struct fixture *fixture, const uint8_t *start,
                                        const uint8_t *end, bool is_announced)
{
    uint8_t *place = (uint8_t *)fixture->area->start;
    memset(place, 0xcc, fixture->area->end - fixture->area->start);
    memcpy(place, start, end - start);
    fixture->area->code.function_start = is_announced ? (uint64_t)place : 0;
    fixture->area->code.function_end = is_announced ? (uint64_t)place + (end - start) : 0;
    return step_through(fixture->unwinder, UNWIND_MODE_AUTO, ++fixture->epoch, place,
                        (uint64_t)callback);
}

#define CASE(name)              \
    {                           \
#name, name, name##_end \
    }

static const struct {
    const char *name;
    const uint8_t *start, *end;
} cases[] = {
    CASE(bare),
    CASE(framed),
    CASE(scratch_rbp),
    CASE(late_rbp),
    CASE(saved_by_moves),
    CASE(realigned_by_register),
    CASE(realigned_by_slot),
    CASE(realigned_by_pop),
    CASE(sized_by_register),
    CASE(probed),
    CASE(stale_addresses),
    CASE(nested),
    CASE(misaligned_calls),
    CASE(tail_call),
    CASE(popped_return_address),
    CASE(framed_and_popped),
    CASE(never_returning_call),
    CASE(pushes_in_a_loop),
    CASE(pushed_flags),
    CASE(unrolled),
    CASE(wide_vectors),
    CASE(dispatching),
};

static void every_instruction_has_its_callers(void **state)
{
    need_reader();
    struct fixture *fixture = *state;
    size_t failures = 0;
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        unwinder_forget(fixture->unwinder, fixture->area->start, fixture->area->end);
        struct stepping got =
            install_and_step(fixture, cases[i / 2].start, cases[i / 2].end, i % 2);
        if (got.steps > 2 && !got.first_miss)
            continue;
        print_error("%s: of %zu steps, %zu wrong and %zu cut short, the first at +%#lx\n",
                    cases[i / 2].name, got.steps, got.wrong, got.cut_short,
                    got.first_miss - fixture->area->start);
        failures++;
    }
    assert_int_equal(failures, 0);
}

static void code_rewritten_in_place_is_read_again(void **state)
{
    need_reader();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(install_and_step(*state, cases[i].start, cases[i].end, false).first_miss,
                         0);
}

#define FRAME_OF(size) "sub rsp, " size "; .rept 600; add rax, 8; .endr; add rsp, " size "; ret"
GENERATED(small_frame, FRAME_OF("24"));
GENERATED(large_frame, FRAME_OF("56"));

static void a_change_far_from_the_address_is_noticed(void **state)
{
    need_reader();
    assert_int_equal(install_and_step(*state, small_frame, small_frame_end, false).first_miss, 0);
    assert_int_equal(install_and_step(*state, large_frame, large_frame_end, false).first_miss, 0);
}

static void known_code_is_not_read_within_an_epoch(void **state)
{
    need_reader();
    struct fixture *fixture = *state;
    install_and_step(fixture, nested, nested_end, false);
    fixture->process->read_count = 0;
    fixture->epoch--;
    assert_int_equal(install_and_step(fixture, nested, nested_end, false).first_miss, 0);
    assert_int_equal(fixture->process->read_count, 0);
}

GENERATED(unbalanced_loops, "mov rax, [rsp];" LOOP("push rax") LOOP("pop rdx") "ret");
GENERATED(dispatching_without_frame, "push rbx; lea rbx, [rip + 2f]; push rbx; xor eax, eax;"
                                     "jmp [rsp + rax * 8]; int3; 2: pop rbx; pop rbx; ret");

static void what_cannot_be_known_is_not_invented(void **state)
{
    struct stepping got =
        install_and_step(*state, dispatching_without_frame, dispatching_without_frame_end, false);
    assert_int_equal(got.wrong, 0);
    assert_true(got.cut_short > 0);
    assert_int_equal(install_and_step(*state, unbalanced_loops, unbalanced_loops_end, false).wrong,
                     0);
}

static void the_start_of_a_function_serves_when_its_end_cannot_be_reached(void **state)
{
    need_reader();
    struct stepping got =
        install_and_step(*state, dispatching_without_frame, dispatching_without_frame_end, true);
    assert_int_equal(got.first_miss, 0);
}

// An interpreted method as HotSpot runs it: it moves its return address to make room for locals,
// keeps its caller's stack pointer in its frame, and pushes the addresses that it is returned to.
#define DISPATCH(label)                                                                    \
    "lea r10, [rip + " label "f]; mov [rbp - 16], r10; lea r10, [rbp - 16]; xor ebx, ebx;" \
    "jmp [r10 + rbx * 8]; " label ":"
GENERATED(interpreted,
          "push rbp; push rbx; push r13; mov ebp, 9; call 2f; pop r13; pop rbx; pop rbp; ret;"
          "2: pop rax; mov r13, rsp;" LOOP(
              "push 0") "push rax; push rbp; mov rbp, rsp; push r13;"
                        "push 0; push 0;" DISPATCH("3") "call rdi;" DISPATCH(
                            "4") "mov rbx, [rbp - 8]; leave; pop r13; mov rsp, rbx; push r13; ret");

static void a_frameless_caller_is_found_above_an_interpreter(void **state)
{
    need_reader();
    struct stepping got = install_and_step(*state, interpreted, interpreted_end, false);
    assert_int_equal(got.wrong, 0);
    // At `push r13`, the code ahead does not show that the two pointers are equal.
    assert_int_equal(got.cut_short, 1);
}

__attribute__((visibility("hidden"))) void hides_its_pushes(void);
__asm__(".pushsection .text\n"
        "hides_its_pushes: .cfi_startproc\n"
        "  push $1; push $2; nop; pop %rax; pop %rax\n"
        "  ret; .cfi_endproc\n"
        ".popsection");

static void tables_that_lead_nowhere_give_way_to_the_code(void **state)
{
    need_reader();
    struct unwinder *unwinder = ((struct fixture *)*state)->unwinder;
    assert_int_equal(step_through(unwinder, UNWIND_MODE_CFI, 0, hides_its_pushes, 0).cut_short, 4);
    assert_int_equal(step_through(unwinder, UNWIND_MODE_AUTO, 0, hides_its_pushes, 0).first_miss,
                     0);
}

TEST(real_libraries_read_as_their_tables_say)
{
    need_reader();
    const char *libraries[] = {"libc.so.6", "libsqlite3.so.0", "libcrypto.so.3"};
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        // Over 10,000 instructions each, so that the luck of the draw is small beside the limits.
        struct hidden_cfi_trial trial = {.library = libraries[i], .stride = 23};
        if (!hidden_cfi_run(&trial)) {
            print_message("%s is not installed\n", libraries[i]);
            continue;
        }
        const struct verdicts *all = &trial.instructions;
        print_message("%s: %.2f%% right, %.2f%% wrong\n", libraries[i],
                      verdicts_percent(all, all->right), verdicts_percent(all, all->wrong));
        assert_true(verdicts_percent(all, all->right) >= 97);
        assert_true(verdicts_percent(all, all->wrong) <= 0.3);
    }
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(every_instruction_has_its_callers),
        WITH_FIXTURE(code_rewritten_in_place_is_read_again),
        WITH_FIXTURE(a_change_far_from_the_address_is_noticed),
        WITH_FIXTURE(known_code_is_not_read_within_an_epoch),
        WITH_FIXTURE(what_cannot_be_known_is_not_invented),
        WITH_FIXTURE(the_start_of_a_function_serves_when_its_end_cannot_be_reached),
        WITH_FIXTURE(a_frameless_caller_is_found_above_an_interpreter),
        WITH_FIXTURE(tables_that_lead_nowhere_give_way_to_the_code),
        cmocka_unit_test(real_libraries_read_as_their_tables_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
