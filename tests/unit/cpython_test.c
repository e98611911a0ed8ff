// CPython's reader, on a made-up process of version 3.13.

#include "base/clock.h"
#include "runtime/cpython/code.h"
#include "runtime/cpython/cpython.h"
#include "testing.h"

enum {
    RUNTIME = 0x1000,
    INTERPRETER = 0x2000,
    THREAD = 0x5000,
    HEAP = 0x6000,
    C_STACK = 0x1f000,
    DESCRIPTOR = 0x7f0000,
};

static uint8_t bytes[0x20000];
static uint64_t next_object, types[CPYTHON_TYPE_COUNT];
static struct cpython_layout layout;
static void *python;
static struct script_stack stack;

static size_t read_bytes(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    return address >= RUNTIME && address < sizeof bytes && size <= sizeof bytes - address &&
                   memcpy(out, bytes + address, size)
               ? size
               : 0;
}

static struct remote memory = {.read = read_bytes};

static void put(uint64_t address, uint64_t value, size_t size)
{
    memcpy(bytes + address, &value, size);
}

static uint64_t new_object(enum cpython_type type)
{
    put(next_object + layout.object_type, types[type], 8);
    return (next_object += 512) - 512;
}

static uint64_t new_string(const char *text)
{
    uint64_t string = new_object(CPYTHON_STRING);
    put(string + layout.string_state,
        (layout.state_kind & -layout.state_kind) | layout.state_compact | layout.state_ascii, 4);
    put(string + layout.string_length, strlen(text), 8);
    memcpy(bytes + string + layout.string_ascii_data, text, strlen(text) + 1);
    return string;
}

// Its instructions are on lines 10, 10, 11 and 13.
static void set_code(uint64_t code, const char *name)
{
    static const uint8_t lines[] = {0x80 | 10 << 3 | 1, 0, 0, 0x80 | 11 << 3, 0, 0,
                                    0x80 | 13 << 3,     4};
    uint64_t table = new_object(CPYTHON_BYTES);
    put(table + layout.object_size, sizeof lines, 8);
    memcpy(bytes + table + layout.bytes_data, lines, sizeof lines);
    put(code + layout.code_name, new_string(name), 8);
    put(code + layout.code_file, new_string("a.py"), 8);
    put(code + layout.code_lines, table, 8);
    put(code + layout.code_first_line, 10, 4);
    put(code + layout.code_flags, 1, 4);
    put(code + layout.code_first_traceable, 1, 4);
    put(code + layout.code_version, table, 4);
}

static void push(uint64_t frame)
{
    memcpy(bytes + frame + layout.frame_previous, bytes + THREAD + layout.thread_frame, 8);
    put(THREAD + layout.thread_frame, frame, 8);
}

// Returns the code object.
static uint64_t call(const char *name, unsigned instruction)
{
    uint64_t code = new_object(CPYTHON_CODE), frame = new_object(CPYTHON_FUNCTION);
    set_code(code, name);
    put(frame + layout.frame_code, code, 8);
    put(frame + layout.frame_instruction, code + layout.code_bytecode + 2 * instruction, 8);
    push(frame);
    return code;
}

static void enter_interpreter(uint64_t frame)
{
    put(frame + layout.frame_owner, layout.owner_entry, 1);
    push(frame);
}

static int start(void **state)
{
    (void)state;
    memset(bytes, 0, sizeof bytes);
    layout = *cpython_layout_of(13, false);
    layout.runtime = RUNTIME;
    next_object = HEAP;
    const char *const names[] = {"code", "str", "bytes", "function"};
    for (int type = 0; type < CPYTHON_TYPE_COUNT; type++) {
        types[type] = new_object(type);
        put(types[type] + layout.type_name, types[type] + 256, 8);
        memcpy(bytes + types[type] + 256, names[type], strlen(names[type]));
    }
    put(RUNTIME + layout.runtime_interpreters, INTERPRETER, 8);
    put(INTERPRETER + layout.interpreter_threads, THREAD, 8);
    put(THREAD + layout.thread_interpreter, INTERPRETER, 8);
    put(THREAD + layout.thread_descriptor, DESCRIPTOR, 8);
    python = cpython_runtime.attach(&layout, 0);
    enter_interpreter(C_STACK + 0x800);
    return 0;
}

static int finish(void **state)
{
    (void)state;
    cpython_runtime.detach(python);
    script_stack_deinit(&stack);
    stack = (struct script_stack){0};
    return 0;
}

static bool read_thread(uint64_t descriptor)
{
    script_stack_clear(&stack);
    remote_reset(&memory, UINT64_MAX);
    return cpython_runtime.read(python, &memory, &(struct runtime_thread){.descriptor = descriptor},
                                &stack);
}

static bool complete(void)
{
    remote_reset(&memory, UINT64_MAX);
    return cpython_runtime.complete(python, &memory, &(struct runtime_thread){.time = clock_now()},
                                    &(struct runtime_walk){0}, &stack);
}

// Leaf first, as "NAME LINE ANCHOR;".
static void expect_frames(const char *expected)
{
    assert_true(read_thread(DESCRIPTOR + 0x2e0));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    vector_for_each (frame, &stack.frames)
        buffer_append_format(&text, "%s %u %x;", stack.text.bytes + frame->name, frame->line,
                             (unsigned)frame->anchor);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(frames_have_their_lines_and_go_with_their_call_of_the_interpreter)
{
    call("main", 1);
    call("Table.sort", 2);
    enter_interpreter(C_STACK);
    call("key", 3);
    expect_frames("py::key:a.py 13 1f000;py::Table.sort:a.py 11 0;py::main:a.py 10 1f800;");
}

TEST(a_frame_that_is_being_set_up_is_left_out)
{
    call("main", 1);
    call("new", 0);
    expect_frames("py::main:a.py 10 1f800;");
}

TEST(another_thread_gets_none_of_them)
{
    call("main", 1);
    assert_true(read_thread(DESCRIPTOR + 0x800000));
    assert_int_equal(stack.frames.count, 0);
}

TEST(a_new_code_object_at_an_old_address_has_its_own_name)
{
    uint64_t code = call("old", 1);
    expect_frames("py::old:a.py 10 1f800;");
    set_code(code, "new");
    expect_frames("py::new:a.py 10 1f800;");
}

TEST(trust_that_proves_wrong_drops_the_frames_and_is_not_given_again)
{
    uint64_t code = call("old", 1);
    do
        assert_true(read_thread(DESCRIPTOR) && complete());
    while (!stack.frames.items[0].notes[0]);
    set_code(code, "new");
    assert_false(complete());
    for (int i = 0; i < 100; i++) {
        expect_frames("py::new:a.py 10 1f800;");
        assert_int_equal(stack.frames.items[0].notes[0], 0);
    }
}

TEST(trust_is_not_confirmed_by_another_kind_of_object)
{
    uint64_t code = call("old", 1);
    do
        assert_true(read_thread(DESCRIPTOR) && complete());
    while (!stack.frames.items[0].notes[0]);
    put(code + layout.object_type, types[CPYTHON_BYTES], 8);
    assert_false(complete());
}

TEST(a_frame_without_a_code_object_fails_the_reading)
{
    put(call("main", 1) + layout.object_type, types[CPYTHON_BYTES], 8);
    assert_false(read_thread(DESCRIPTOR));
}

TEST(a_circle_of_frames_ends)
{
    push(C_STACK + 0x800);
    assert_false(read_thread(DESCRIPTOR));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            frames_have_their_lines_and_go_with_their_call_of_the_interpreter, start, finish),
        cmocka_unit_test_setup_teardown(a_frame_that_is_being_set_up_is_left_out, start, finish),
        cmocka_unit_test_setup_teardown(another_thread_gets_none_of_them, start, finish),
        cmocka_unit_test_setup_teardown(a_new_code_object_at_an_old_address_has_its_own_name, start,
                                        finish),
        cmocka_unit_test_setup_teardown(
            trust_that_proves_wrong_drops_the_frames_and_is_not_given_again, start, finish),
        cmocka_unit_test_setup_teardown(trust_is_not_confirmed_by_another_kind_of_object, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_frame_without_a_code_object_fails_the_reading, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_circle_of_frames_ends, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
