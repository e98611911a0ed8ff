// How Java's frames are named.
#include "made_up_jvm.h"

static struct unwind_frame interpreted(struct method method, unsigned index)
{
    stack[10 - 3] = method.address;
    stack[10 - 6] = method.cache;
    stack[10 - 8] = method.bytecode + index;
    return LEAF(interpreter + BYTECODE + 0x10, SLOT(0), SLOT(10));
}

TEST(methods_are_spelt_as_in_a_perf_map)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    assert_true(hotspot_spell_method(&out, "a/B$$Lambda+0x08", "f", "(I[[La/C;Z)[J"));
    assert_string_equal(buffer_text(&out), "long[] a.B$$Lambda/0x08.f(int, a.C[][], boolean)");
    static const char *const malformed[] = {"", "(", "()", "(La)V", "(Q)V", "()VV", "([)V"};
    array_for_each (descriptor, malformed)
        assert_false(hotspot_spell_method(&out, "A", "f", *descriptor));
}

TEST(numbers_in_both_codings)
{
    struct cursor old = cursor_over("\xbf\xc0\x00\xe8\x0c", 5);
    struct cursor new = cursor_over("\xbf\xc0\x01\xea\x0d", 5);
    assert_int_equal(hotspot_read_number(&old, 17), 191);
    assert_int_equal(hotspot_read_number(&old, 17), 192);
    assert_int_equal(hotspot_read_number(&old, 17), 1000);
    assert_int_equal(hotspot_read_number(&new, 21), 190);
    assert_int_equal(hotspot_read_number(&new, 21), 191);
    assert_int_equal(hotspot_read_number(&new, 21), 1001);
}

TEST(compiled_frames_have_their_inlined_calls)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    expect_names(CALLER(code + 0x40, SLOT(0), 0), clock_now(), INLINED);
    expect_names(LEAF(code + 0x30, SLOT(0), 0), clock_now(), INLINED);
    expect_names(LEAF(code, SLOT(0), 0), clock_now(), "void p.A.outer() p/A.java:10 C2;");
    expect_names(LEAF(code + 0x40, SLOT(0), 0), clock_now(), "void p.A.outer() p/A.java:10 C2;");

    stack[1] = code + 0x40; // the original address of a deoptimised frame
    expect_names(CALLER(code + 0xf0, SLOT(0), 0), clock_now(), INLINED);
    has_exited = true;
    expect_names(LEAF(code + 0x30, SLOT(0), 0), clock_now(), INLINED);
}

TEST(interpreted_frames_have_their_lines)
{
    struct method method = make_method("f", 30);
    struct unwind_frame frame = interpreted(method, 3);
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:30 interpreted;");
    registers[13] = method.bytecode + 4;
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:32 interpreted;");
    stack[10 - 6]++;
    expect_names(frame, clock_now(), UNKNOWN);
}

TEST(a_class_does_not_name_samples_from_before_it_was_loaded)
{
    struct method method = make_method("f", 30);
    struct unwind_frame frame = interpreted(method, 0);
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:30 interpreted;");
    uint64_t before = clock_now();
    put(unloaded, 1);
    put(method.class + at.class_name, symbol("p/B"));
    expect_names(frame, before, UNKNOWN);
    expect_names(frame, clock_now(), "void p.B.f() p/A.java:30 interpreted;");

    // One that was never seen may have replaced another as well.
    struct method other = make_method("g", 40);
    before = clock_now();
    put(unloaded, 2);
    expect_names(interpreted(other, 0), before, UNKNOWN);
}

TEST(a_class_that_lingers_after_unloading_does_not_name_its_successor)
{
    struct method method = make_method("f", 30);
    struct unwind_frame frame = interpreted(method, 0);
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:30 interpreted;");
    uint64_t before = clock_now();
    put(unloaded, 2);
    expect_names(frame, before, UNKNOWN);
    put(method.class + at.class_name, symbol("p/B"));
    expect_names(frame, clock_now(), UNKNOWN);
    expect_names(frame, clock_now(), "void p.B.f() p/A.java:30 interpreted;");
}

TEST(a_class_that_outlives_a_lone_unloading_keeps_its_samples)
{
    struct unwind_frame frame = interpreted(make_method("f", 30), 0);
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:30 interpreted;");
    uint64_t before = clock_now();
    put(unloaded, 1);
    expect_names(frame, before, "void p.A.f() p/A.java:30 interpreted;");

    // After two, it may have been replaced by another and then by its like.
    before = clock_now();
    put(unloaded, 3);
    expect_names(frame, before, UNKNOWN);
}

TEST(what_was_unloaded_just_before_the_exit_lends_no_name)
{
    struct unwind_frame frame = interpreted(make_method("f", 30), 0);
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:30 interpreted;");
    put(unloaded, 1);
    step(frame, clock_now(), &(struct unwind_frame){0});
    has_exited = true;
    expect_names(frame, clock_now(), UNKNOWN);
}

TEST(checking_a_method_does_not_vouch_for_an_unloading_that_is_yet_to_be_seen)
{
    PUT_TEXT(interpreter + LINK, "\x50\x55\x48\x8b\xec\x41\x55");
    struct method method = make_method("f", 30);
    struct unwind_frame frame = interpreted(method, 0);
    expect_names(frame, clock_now(), "void p.A.f() p/A.java:30 interpreted;");
    uint64_t first = clock_now();
    step(frame, first, &(struct unwind_frame){0});
    put(unloaded, 1);
    put(method.class + at.class_name, symbol("p/B"));
    uint64_t second = clock_now();
    registers[3] = method.address;
    expect_names(LEAF(interpreter + LINK - 8, SLOT(11), 0), first,
                 "void p.A.f() p/A.java:30 interpreted;");
    expect_names(frame, second, UNKNOWN);
}

TEST(compiled_code_keeps_its_methods_alive)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    expect_names(LEAF(code + 0x30, SLOT(0), 0), clock_now(), INLINED);
    for (unsigned count = 1; count < 4; count++) {
        uint64_t before = clock_now();
        put(unloaded, count);
        expect_names(LEAF(code + 0x30, SLOT(0), 0), before, INLINED);
    }
}

TEST(code_does_not_name_samples_from_before_it_replaced_other_code)
{
    struct method outer = make_method("outer", 10), inner = make_method("inner", 20);
    struct unwind_frame frame = LEAF(make_nmethod(1, inner, outer) + 0x30, SLOT(0), 0);
    expect_names(frame, clock_now(),
                 "void p.A.outer() p/A.java:12 inlined;void p.A.inner() p/A.java:20 C2;");
    uint64_t before = clock_now();
    make_nmethod(2, outer, inner);
    expect_names(frame, before, UNKNOWN);
    expect_names(frame, clock_now(), INLINED);
}

TEST(code_is_not_read_again_until_some_has_changed)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    unsigned counts[4];
    for (size_t round = 0; round < ARRAY_LENGTH(counts); round++) {
        put(compiled, round < 3 ? 1 : 2);
        reads = 0;
        expect_names(CALLER(code + 0x40, SLOT(0), 0), clock_now(), INLINED);
        counts[round] = reads;
    }
    assert_true(counts[2] < counts[1]);
    assert_int_equal(counts[3], counts[1]);
}

TEST(code_that_has_been_freed_does_not_name_what_came_and_went_after_it)
{
    uint64_t code = make_nmethod(1, make_method("outer", 10), make_method("inner", 20));
    struct unwind_frame frame = LEAF(code + 0x30, SLOT(0), 0);
    expect_names(frame, clock_now(), INLINED);
    uint64_t during_its_successor = clock_now();
    put(compiled, 2);
    put(heap + at.block_is_used, 0);
    memset(memory + (segment_map - BASE), 0xff, 16);
    expect_names(frame, during_its_successor, UNKNOWN);
    has_exited = true;
    expect_names(frame, clock_now(), UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(methods_are_spelt_as_in_a_perf_map),
        cmocka_unit_test(numbers_in_both_codings),
        WITH_JVM(compiled_frames_have_their_inlined_calls),
        WITH_JVM(interpreted_frames_have_their_lines),
        WITH_JVM(a_class_does_not_name_samples_from_before_it_was_loaded),
        WITH_JVM(a_class_that_lingers_after_unloading_does_not_name_its_successor),
        WITH_JVM(a_class_that_outlives_a_lone_unloading_keeps_its_samples),
        WITH_JVM(what_was_unloaded_just_before_the_exit_lends_no_name),
        WITH_JVM(checking_a_method_does_not_vouch_for_an_unloading_that_is_yet_to_be_seen),
        WITH_JVM(compiled_code_keeps_its_methods_alive),
        WITH_JVM(code_is_not_read_again_until_some_has_changed),
        WITH_JVM(code_that_has_been_freed_does_not_name_what_came_and_went_after_it),
        WITH_JVM(code_does_not_name_samples_from_before_it_replaced_other_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
