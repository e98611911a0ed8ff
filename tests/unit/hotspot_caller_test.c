// How the callers of Java's frames are found.
#include "made_up_jvm.h"

static void expect_caller(struct unwind_frame frame, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct unwind_frame caller;
    assert_int_equal(step(frame, clock_now(), &caller), UNWIND_CALLER_FOUND);
    assert_int_equal(caller.pc, pc);
    assert_int_equal(caller.sp, sp);
    assert_int_equal(caller.fp, fp);
}

// Only the right place holds a return address, so any other rule finds no caller.
static void expect_frame(uint64_t pc, size_t words, bool is_fp_saved)
{
    const uint64_t back = interpreter + RETURNED_TO;
    memset(stack, 0, sizeof stack);
    stack[words] = 77;
    stack[words + 1] = back;
    expect_caller(LEAF(pc, SLOT(2), 1), back, SLOT(2 + words), is_fp_saved ? 77 : 1);
}

// Likewise, for a return address in aarch64's link register.
static void expect_link(uint64_t pc, size_t words)
{
    memset(stack, 0, sizeof stack);
    registers[30] = interpreter + RETURNED_TO;
    expect_caller(LEAF(pc, SLOT(2), 1), registers[30], SLOT(2 + words), 1);
    registers[30] = 0;
}

#define PUT_CODE(address, ...) \
    put_bytes(address, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

TEST(a_frame_grows_and_shrinks_by_the_instruction)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    PUT_TEXT(code, "\x89\x84\x24\x00\xc0\xfe\xff" // 0: mov [rsp - 0x14000], eax
                   "\x55\x48\x83\xec\x20"         // 7: push rbp; 8: sub rsp, 32
                   "\x48\x83\xc4\x20\x5d"         // 12: add rsp, 32; 16: pop rbp
                   "\x49\x3b\xa7\x40\x03\0\0"     // 17: cmp rsp, [r15 + 0x340]
                   "\x0f\x87\x01\0\0\0\xc3");     // 24: ja; 30: ret
    static const uint8_t words[][2] = {{0, 1},  {7, 1},  {8, 2},  {12, 6},
                                       {16, 2}, {17, 1}, {24, 1}, {30, 1}};
    array_for_each (row, words)
        expect_frame(code + (*row)[0], (*row)[1], (*row)[1] > 1);
}

TEST(what_is_pushed_for_a_moment_counts_as_frame)
{
#ifndef HAVE_ZYDIS
    SKIP("built without Zydis");
#endif
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20)) + 0x90;
    PUT_TEXT(code, "\x56\x57\xe8\0\1\0\0"         // 0: push rsi; 1: push rdi; 2: call
                   "\x5e\x5f"                     // 7: pop rsi; 8: pop rdi
                   "\x48\x83\xec\x10\xeb\x01\xcc" // 9: sub rsp, 16; 13: jmp 16
                   "\x48\x83\xc4\x10"             // 16: add rsp, 16
                   "\x48\x83\xc4\x20\x5d\xc3");   // 20: add rsp, 32; pop rbp; ret
    static const uint8_t words[][2] = {{0, 6}, {1, 7}, {2, 8},  {7, 8},
                                       {8, 7}, {9, 6}, {13, 8}, {20, 6}};
    array_for_each (row, words)
        expect_frame(code + (*row)[0], (*row)[1], true);
    stack[9] = stack[7];
    stack[7] = 0;
    expect_caller(CALLER(code + 7, SLOT(2), 1), stack[9], SLOT(10), 0);
}

TEST(an_exception_keeps_the_frames_that_it_has_yet_to_reach)
{
#ifndef HAVE_ZYDIS
    SKIP("built without Zydis");
#endif
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    put(heap + at.block_size + at.blob_name, text("ExceptionBlob"));
    // 0: push rdx; 1: push rbp; 2: pop rbp; 3: pop rdx; 4: jmp r8
    PUT_TEXT(code, "\x52\x55\x5d\x5a\x41\xff\xe0");
    expect_frame(code + 1, 1, false);
    expect_frame(code + 2, 2, false);
    registers[1] = interpreter + RETURNED_TO;
    expect_caller(LEAF(code, SLOT(9), 1), registers[1], SLOT(9), 1);
    expect_caller(LEAF(code + 4, SLOT(9), 1), registers[1], SLOT(9), 1);
}

TEST(an_intrinsic_that_calls_a_stub_keeps_its_caller)
{
    const uint64_t back = stack[3] = interpreter + RETURNED_TO;
    expect_caller(CALLER(interpreter + ENTRY + 0x40, SLOT(2), 1), back, SLOT(4), 1);
    registers[13] = SLOT(4);
    expect_caller(CALLER(interpreter + ENTRY + 0x40, SLOT(0), 1), back, SLOT(4), 1);
}

TEST(a_small_frame_on_aarch64)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    PUT_CODE(code,
             0xd14053e9,  // 0: sub x9, sp, 0x14000
             0xd100c3ff,  // 4: sub sp, sp, 48
             0xa9027bfd,  // 8: stp x29, x30, [sp, 32]
             0xa9427bfd,  // 12: ldp x29, x30, [sp, 32]
             0x9100c3ff,  // 16: add sp, sp, 48
             0xf941ab88,  // 20: ldr x8, [x28, 848]
             0xd65f03c0,  // 24: ret
             0xd503201f); // 28: nop
    expect_link(code, 0);
    expect_link(code + 4, 0);
    expect_link(code + 8, 6);
    expect_frame(code + 12, 6, true);
    expect_frame(code + 16, 6, true);
    expect_link(code + 20, 0);
    expect_link(code + 24, 0);
    expect_frame(code + 28, 6, true);

    // stp x0, x1, [sp, -16]!; bl; ldr x0, [sp], 16; ret
    PUT_CODE(code + 0xc0, 0xa9bf07e0, 0x94000000, 0xf84107e0, 0xd65f03c0);
    expect_frame(code + 0xc0, 6, true);
    expect_frame(code + 0xc4, 8, true);
    expect_frame(code + 0xc8, 8, true);

    // After the body: movz x8; movk x8; br x8
    PUT_CODE(code + 0xe0, 0xd2800008, 0xf2a00008, 0xd61f0100);
    expect_link(code + 0xe0, 0);
    expect_link(code + 0xe8, 0);

    // The link register still has the caller, but without the code it does not say where that is.
    has_exited = true;
    registers[30] = interpreter + RETURNED_TO;
    expect_frame(code + 28, 6, true);
}

TEST(a_large_frame_on_aarch64)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    PUT_CODE(code,
             0xa9bf7bfd,  // 0: stp x29, x30, [sp, -16]!
             0xd10083ff,  // 4: sub sp, sp, 32
             0x910083ff,  // 8: add sp, sp, 32
             0xa8c17bfd,  // 12: ldp x29, x30, [sp], 16
             0xd65f03c0); // 16: ret
    expect_link(code, 0);
    expect_frame(code + 4, 2, true);
    expect_frame(code + 8, 6, true);
    expect_frame(code + 12, 2, true);
    expect_link(code + 16, 0);
}

TEST(an_adapter_on_aarch64)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    put(heap + at.block_size + at.blob_name, text("I2C/C2I adapters"));
    PUT_CODE(code,
             0xa9bf7fea,  // 0: stp x10, xzr, [sp, -16]!
             0xa8c17fea,  // 4: ldp x10, xzr, [sp], 16
             0x910003ed,  // 8: mov x13, sp
             0xd10083ff); // 12: sub sp, sp, 32
    expect_link(code, 0);
    expect_link(code + 4, 2);
    expect_link(code + 8, 0);
    registers[13] = SLOT(6);
    expect_link(code + 16, 4);
}

TEST(an_interpreted_frame_on_aarch64)
{
    PUT_CODE(interpreter + LINK,
             0xa9057bfd,  // 0: stp x29, x30, [sp, 80]
             0x910143fd,  // 4: add x29, sp, 80
             0xa90437ff); // 8: stp xzr, x13, [sp, 64]
    PUT_CODE(interpreter + LEAVE,
             0x910003bf,  // 0: mov sp, x29
             0xa8c17bfd,  // 4: ldp x29, x30, [sp], 16
             0xaa0903f4,  // 8: mov x20, x9
             0x927cee9f,  // 12: and sp, x20, -16
             0xd65f03c0); // 16: ret
    const uint64_t back = interpreter + RETURNED_TO, sp = SLOT(20), fp = SLOT(30);
    registers[13] = sp;
    registers[30] = back;
    expect_caller(LEAF(interpreter + LINK + 4, SLOT(0), fp), back, sp, fp);
    stack[10] = fp;
    expect_caller(LEAF(interpreter + LINK + 8, SLOT(0), SLOT(10)), back, sp, fp);
    registers[13] = registers[30] = 0;
    stack[9] = sp;
    stack[11] = back | UINT64_C(0x2a) << 48; // signed
    expect_caller(LEAF(interpreter + LINK + 12, SLOT(0), SLOT(10)), back, sp, fp);
    expect_caller(LEAF(interpreter + LEAVE + 20, SLOT(0), SLOT(10)), back, sp, fp);
    stack[9] = SLOT(4); // an interpreted caller lends the room that it kept for its operands
    expect_caller(LEAF(interpreter + LEAVE, SLOT(0), SLOT(10)), back, SLOT(12), fp);
    registers[9] = sp + 8;
    expect_caller(LEAF(interpreter + LEAVE + 4, SLOT(10), SLOT(10)), back, sp, fp);
    registers[30] = back;
    expect_caller(LEAF(interpreter + LEAVE + 8, SLOT(12), fp), back, sp, fp);
    registers[20] = registers[9];
    registers[9] = 0;
    expect_caller(LEAF(interpreter + LEAVE + 12, SLOT(12), fp), back, sp, fp);
    expect_caller(LEAF(interpreter + LEAVE + 16, sp, fp), back, sp, fp);

    struct method method = make_method("f", 30);
    stack[10 - 3] = method.address;
    stack[10 - 7] = method.cache;
    stack[10 - 9] = method.bytecode;
    struct unwind_frame frame = LEAF(interpreter + BYTECODE + 0x10, SLOT(0), SLOT(10));
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:30 interpreted;");
    registers[22] = method.bytecode + 4;
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:32 interpreted;");
}

TEST(a_compiled_frame_is_left_only_for_a_call_site)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    stack[4] = 77;
    stack[5] = code + 0x40;
    expect_caller(LEAF(code + 0x30, SLOT(0), 1), code + 0x40, SLOT(6), 77);
    expect_caller(CALLER(code + 0xf0, SLOT(0), 1), code + 0x40, SLOT(6), 77);
    stack[5] = code + 0x41;
    struct unwind_frame caller;
    assert_int_equal(step(LEAF(code + 0x30, SLOT(0), 1), clock_now(), &caller),
                     UNWIND_CALLER_BY_CODE);
    assert_int_equal(step(LEAF(BASE, SLOT(0), 1), clock_now(), &caller), UNWIND_CALLER_NOT_MINE);
}

TEST(an_interpreted_frame_keeps_its_caller_from_entry_to_exit)
{
    // push rax; push rbp; mov rbp, rsp; push r13
    PUT_TEXT(interpreter + LINK, "\x50\x55\x48\x8b\xec\x41\x55");
    // leave; pop r13; mov rsp, rbx; jmp r13
    PUT_TEXT(interpreter + LEAVE, "\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5");
    const uint64_t back = interpreter + RETURNED_TO, sp = SLOT(20), fp = SLOT(30);
    stack[9] = registers[13] = sp;
    stack[10] = fp;
    stack[11] = back;
    expect_caller(LEAF(interpreter + LINK - 8, SLOT(11), fp), back, sp, fp);
    expect_caller(LEAF(interpreter + LINK + 1, SLOT(11), fp), back, sp, fp);
    expect_caller(LEAF(interpreter + LINK + 2, SLOT(10), fp), back, sp, fp);
    registers[0] = back;
    expect_caller(LEAF(interpreter + LINK, SLOT(12), fp), back, sp, fp);
    registers[0] = registers[13] = 0;
    expect_caller(LEAF(interpreter + LEAVE, SLOT(0), SLOT(10)), back, sp, fp);
    expect_caller(LEAF(interpreter + LEAVE + 9, SLOT(0), SLOT(10)), back, sp, fp);
    registers[3] = sp;
    expect_caller(LEAF(interpreter + LEAVE + 1, SLOT(11), fp), back, sp, fp);
    registers[13] = back;
    expect_caller(LEAF(interpreter + LEAVE + 3, SLOT(12), fp), back, sp, fp);
    expect_caller(LEAF(interpreter + LEAVE + 6, sp, fp), back, sp, fp);
}

// A chunk of one compiled frame, of a continuation whose references take 64 bits.
static uint64_t make_chunk(uint64_t pc, uint64_t parent)
{
    uint64_t chunk = allocate(OBJECT);
    put_bytes(chunk, (uint64_t[]){parent, 2, 2 + FRAME_SIZE / 8, 0, pc}, 40);
    return chunk;
}

// Holds a sample whose one frame returns to the barrier, and then walks from there.
static enum unwind_verdict pass_barrier(struct unwind_frame barrier, struct unwind_frame *caller)
{
    struct runtime_thread thread = {.tid = 7, .sp = STACK};
    CLEANUP(script_stack_deinit) struct script_stack held = {0};
    fresh_memory();
    remote.copy = (uint8_t *)stack;
    remote.copy_start = STACK;
    remote.copy_size = sizeof stack;
    assert_true(hotspot_runtime.read(jvm, &remote, &thread, &held));
    hotspot_runtime.begin_walk(jvm, &thread, &held);
    return step(barrier, clock_now(), caller);
}

TEST(a_virtual_thread_goes_on_through_its_frozen_frames)
{
    struct method enter = make_method("enter", 10);
    put(enter.class + at.class_name, symbol("jdk/internal/vm/Continuation"));
    uint64_t pc = make_nmethod(1, enter, make_method("inner", 20)) + 0x40;
    struct unwind_frame barrier = CALLER(heap + 0x1000, SLOT(2), 0), caller;
    put(variables.barrier, barrier.pc);
    put(variables.entry_pc, pc);
    put(variables.chunk_sp, 8);
    put(variables.chunk_bottom, 16);
    put(variables.chunk_stack, 24);
    uint64_t inner = make_chunk(pc, make_chunk(pc, 0));
    stack[5] = variable(inner); // the entry frame is above two words of arguments
    stack[9] = interpreter + RETURNED_TO;

    assert_int_equal(pass_barrier(barrier, &caller), UNWIND_CALLER_LOST); // which finds that frame
    assert_int_equal(pass_barrier(barrier, &caller), UNWIND_CALLER_FOUND);
    assert_int_equal(caller.sp, SLOT(10));
    CLEANUP(script_stack_deinit) struct script_stack names = {0};
    assert_true(hotspot_runtime.complete(
        jvm, fresh_memory(), &(struct runtime_thread){.time = clock_now()},
        &(struct runtime_walk){&barrier, 1, .read_stack = read_stack}, &names));
    assert_int_equal(names.frames.count, 6);
    for (size_t i = 0; i < names.frames.count; i++)
        assert_int_equal(names.frames.items[i].is_host, i >= 4);
    assert_true(hotspot_runtime.wants_holding(jvm, &remote));

    put(inner, make_chunk(pc + 1, 0));
    assert_int_equal(pass_barrier(barrier, &caller), UNWIND_CALLER_LOST);
    put(inner, 0);
    make_nmethod(2, make_method("other", 30), enter);
    assert_int_equal(pass_barrier(barrier, &caller), UNWIND_CALLER_LOST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_JVM(a_frame_grows_and_shrinks_by_the_instruction),
        WITH_JVM(what_is_pushed_for_a_moment_counts_as_frame),
        WITH_JVM(an_exception_keeps_the_frames_that_it_has_yet_to_reach),
        WITH_JVM(an_intrinsic_that_calls_a_stub_keeps_its_caller),
        ON(hotspot_aarch64, a_small_frame_on_aarch64),
        ON(hotspot_aarch64, a_large_frame_on_aarch64),
        ON(hotspot_aarch64, an_adapter_on_aarch64),
        ON(hotspot_aarch64, an_interpreted_frame_on_aarch64),
        WITH_JVM(a_compiled_frame_is_left_only_for_a_call_site),
        WITH_JVM(an_interpreted_frame_keeps_its_caller_from_entry_to_exit),
        WITH_JVM(a_virtual_thread_goes_on_through_its_frozen_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
