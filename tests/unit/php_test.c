// PHP's reader, on a made-up process of version 8.2.

#include "base/clock.h"
#include "runtime/php/layout.h"
#include "runtime/php/php.h"
#include "testing.h"

enum {
    GLOBALS = 0x1000,
    SERVER = 0x1f00,
    HEAP = 0x2000,
    JIT = 0x10000,
    JIT_CODE = JIT + 0x800,
    JIT_END = 0x12000,
    INTERPRETER = 0x100000,
    INTERPRETER_SIZE = 0x8000,
    OTHER_CODE = 0x200000,
    C_STACK = 0x700000,
    FRAME_SIZE = 0x100,
    OPLINE_REGISTER = 15,
};

static uint8_t bytes[JIT_END];
static uint64_t next_object, registers[32], saved_word;
static struct php_layout layout;
static void *php;
static struct script_stack stack;
static struct buffer text;

static size_t read_bytes(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    if (address < GLOBALS || address >= sizeof bytes || size > sizeof bytes - address)
        return 0;
    memcpy(out, bytes + address, size);
    return size;
}

static struct remote memory = {.read = read_bytes};

static void put(uint64_t address, uint64_t value, size_t size)
{
    memcpy(bytes + address, &value, size);
}

static uint64_t get(uint64_t address)
{
    struct cursor word = cursor_over(bytes + address, 8);
    return cursor_u64(&word);
}

static uint64_t new_object(void)
{
    return (next_object += 512) - 512;
}

static uint64_t set_string(uint64_t string, const char *contents)
{
    put(string + layout.string_info, layout.type_string, 4);
    put(string + layout.string_hash, contents[0], 8);
    memcpy(bytes + string + layout.string_text, contents, strlen(contents) + 1);
    return string;
}

// Its four oplines are on the lines from `line` on. With line 0 it is built in.
static uint64_t new_function(const char *class, const char *name, uint32_t line)
{
    uint64_t function = new_object();
    put(function + layout.function_type, line ? layout.type_user : layout.type_internal, 1);
    if (name)
        put(function + layout.function_name, set_string(new_object(), name), 8);
    if (class) {
        put(function + layout.function_class, new_object(), 8);
        put(get(function + layout.function_class) + layout.class_name,
            set_string(new_object(), class), 8);
    }
    if (!line)
        return function;
    uint64_t oplines = new_object();
    for (uint64_t i = 0; i < 4; i++)
        put(oplines + i * layout.opline_size + layout.opline_line, line + i, 4);
    put(function + layout.function_oplines, oplines, 8);
    put(function + layout.function_opline_count, 4, 4);
    put(function + layout.function_first_line, line, 4);
    put(function + layout.function_file, set_string(new_object(), "a.php"), 8);
    return function;
}

static uint64_t opline_of(uint64_t function, uint64_t index)
{
    return get(function + layout.function_oplines) + index * layout.opline_size;
}

static uint64_t link_frame(uint64_t frame)
{
    put(frame + layout.frame_previous, get(GLOBALS + layout.globals_frame), 8);
    put(GLOBALS + layout.globals_frame, frame, 8);
    return frame;
}

// It has stored its second opline.
static uint64_t new_frame(uint64_t function, bool is_from_c)
{
    uint64_t frame = new_object();
    put(frame + layout.frame_function, function, 8);
    put(frame + layout.frame_opline, opline_of(function, 1), 8);
    put(frame + layout.frame_info, is_from_c ? layout.info_top : 0, 4);
    return frame;
}

static uint64_t call(uint64_t function, bool is_from_c)
{
    return link_frame(new_frame(function, is_from_c));
}

// `natives` has a letter for each native frame, leaf first: 'x' for execute_ex, 'j' for the JIT's
// code, and else other code. Gives each frame as NAME/LINE, with @HOST if it has an anchor.
static const char *sample(const char *natives)
{
    struct unwind_frame frames[16];
    size_t depth = strlen(natives);
    for (size_t i = 0; i < depth; i++)
        frames[i] =
            (struct unwind_frame){.pc = natives[i] == 'x'   ? INTERPRETER + 16
                                        : natives[i] == 'j' ? JIT_CODE
                                                            : OTHER_CODE + natives[i] * (depth - i),
                                  .sp = C_STACK + i * FRAME_SIZE,
                                  .is_return_address = i > 0};
    struct runtime_thread thread = {.time = SECOND,
                                    .was_read = true,
                                    .registers = registers,
                                    .stack = (const uint8_t *)&saved_word,
                                    .stack_size = sizeof saved_word};
    struct runtime_walk walk = {.frames = frames, .depth = depth, .is_complete = true};
    script_stack_clear(&stack);
    remote_reset(&memory, UINT64_MAX);
    if (!php_runtime.read(php, &memory, &thread, &stack) ||
        !php_runtime.complete(php, &memory, &thread, &walk, &stack))
        return "failed";
    text.size = 0;
    vector_for_each (frame, &stack.frames) {
        if (frame->is_stub) {
            assert_string_equal((char *)stack.text.bytes + frame->name, "execute_ex");
            assert_true(frame->is_host && frame->anchor == frame[-1].anchor);
            continue;
        }
        buffer_append_format(&text, "%s%s/%u", text.size ? " " : "", stack.text.bytes + frame->name,
                             frame->line);
        if (frame->anchor)
            buffer_append_format(&text, "@%zu", runtime_find_host(&walk, 0, frame->anchor));
    }
    return buffer_text(&text);
}

static int set_up(void **state)
{
    (void)state;
    memset(bytes, 0, sizeof bytes);
    registers[OPLINE_REGISTER] = saved_word = 0;
    next_object = HEAP;
    layout = *php_layout_of(8, 2);
    layout.machine = EM_X86_64;
    layout.globals = GLOBALS;
    layout.server = SERVER;
    layout.interpreter = INTERPRETER;
    layout.interpreter_size = INTERPRETER_SIZE;
    php = php_runtime.attach(&layout, 0);
    call(new_function(NULL, NULL, 10), true);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    php_runtime.detach(php);
    return 0;
}

TEST(each_run_of_frames_stands_at_its_call_of_the_interpreter)
{
    call(new_function("Shop", "sort", 20), false);
    call(new_function(NULL, "usort", 0), false);
    uint64_t closure = new_function(NULL, "App\\{closure}", 30);
    call(closure, true);
    registers[OPLINE_REGISTER] = opline_of(closure, 3);
    assert_string_equal(sample("x--x-"), "php::{closure:30}:a.php/33@0 php::usort/0 "
                                         "php::Shop::sort:a.php/21 php::{main}:a.php/11@3");
    assert_string_equal(sample("--x-"), // it has not been entered yet
                        "php::usort/0 php::Shop::sort:a.php/21 php::{main}:a.php/11@2");
    assert_string_equal(sample("..."), ""); // another thread
    assert_string_equal(sample("x-x-x-x-"), "failed");
}

TEST(a_stored_opline_is_believed_only_if_a_helper_has_saved_it_too)
{
    uint64_t function = new_function(NULL, "f", 20);
    call(function, false);
    assert_string_equal(sample("-x-"), "php::f:a.php/0 php::{main}:a.php/11@1");
    saved_word = opline_of(function, 1);
    assert_string_equal(sample("-x-"), "php::f:a.php/21 php::{main}:a.php/11@1");
}

TEST(generators_that_delegate_stand_above_the_one_that_runs)
{
    uint64_t outer = new_object(), middle = new_object(), inner = new_object();
    put(outer + layout.generator_frame, new_frame(new_function(NULL, "outer", 20), true), 8);
    put(middle + layout.generator_frame, new_frame(new_function(NULL, "middle", 30), true), 8);
    put(outer + layout.generator_delegate, middle, 8);
    put(middle + layout.generator_delegate, inner, 8);
    put(link_frame(outer + layout.generator_placeholder) + layout.frame_this, outer, 8);
    call(new_function(NULL, "inner", 40), true);
    assert_string_equal(sample("x-x-"), "php::inner:a.php/0 php::middle:a.php/31 "
                                        "php::outer:a.php/21@0 php::{main}:a.php/11@2");
}

TEST(a_fiber_has_only_its_own_frames)
{
    uint64_t fiber = new_object();
    put(GLOBALS + layout.globals_fiber, fiber, 8);
    put(fiber + layout.fiber_bottom, call(new_function(NULL, NULL, 0), false), 8);
    call(new_function(NULL, "task", 20), true);
    assert_string_equal(sample("x--"), "php::task:a.php/0@0");
}

TEST(the_next_request_can_have_another_function_at_the_same_addresses)
{
    uint64_t function = new_function(NULL, "first", 20);
    call(function, false);
    assert_string_equal(sample("x-"), "php::first:a.php/0 php::{main}:a.php/11@0");
    set_string(get(function + layout.function_name), "second");
    assert_string_equal(sample("x-"), "php::second:a.php/0 php::{main}:a.php/11@0");
}

TEST(a_chain_that_loops_ends)
{
    uint64_t frame = call(0, false);
    put(frame + layout.frame_previous, frame, 8);
    assert_string_equal(sample("x-"), "failed");
}

TEST(compiled_code_runs_in_the_frame_of_the_interpreter)
{
    struct unwind_code code = {.mapping_start = JIT, .mapping_end = JIT_END};
    remote_reset(&memory, UINT64_MAX);
    assert_false(php_runtime.find_code(php, &memory, JIT_CODE, &code));

    put(JIT_END - 16, JIT_CODE + 0x100, 8);
    put(JIT_END - 8, JIT + 0x400, 8);
    put(JIT + 0x21, 0x100c48148, 7); // add $0x100, %rsp
    remote_reset(&memory, UINT64_MAX);
    assert_true(php_runtime.find_code(php, &memory, JIT_CODE, &code));
    assert_in_range(code.host_pc, INTERPRETER + 64, INTERPRETER + INTERPRETER_SIZE - 64);
    assert_false(code.may_be_called || code.frame_size);
    assert_true(php_runtime.find_code(php, &memory, JIT + 0x10, &code) && code.may_be_called);
    assert_true(php_runtime.find_code(php, &memory, JIT + 0x20, &code) && !code.may_be_called);
    assert_int_equal(code.frame_size, 0x100);

    // The register is left over from the interpreter.
    uint64_t function = new_function(NULL, "f", 20);
    call(function, false);
    registers[OPLINE_REGISTER] = opline_of(function, 0);
    assert_string_equal(sample("j-"), "php::f:a.php/0 php::{main}:a.php/11@0");
    assert_string_equal(stack.frames.items[0].tier, "JIT");
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(each_run_of_frames_stands_at_its_call_of_the_interpreter),
        CASE(a_stored_opline_is_believed_only_if_a_helper_has_saved_it_too),
        CASE(generators_that_delegate_stand_above_the_one_that_runs),
        CASE(a_fiber_has_only_its_own_frames),
        CASE(the_next_request_can_have_another_function_at_the_same_addresses),
        CASE(a_chain_that_loops_ends),
        CASE(compiled_code_runs_in_the_frame_of_the_interpreter),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    script_stack_deinit(&stack);
    buffer_deinit(&text);
    return failures;
}
