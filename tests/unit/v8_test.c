// V8's reader on a made-up heap.
#include "runtime/v8/v8.h"

#include "base/clock.h"
#include "runtime/v8/maglev.h"
#include "runtime/v8/wasm.h"
#include "testing.h"

enum {
    HEAP = 0x10000000,
    HEAP_SIZE = 64 << 10,
    STACK = 0x7000000,
    INTERPRETER = 0x400000,
    FP = 8, // the index in the stack of the frame pointer's word
    CODE_SIZE = 256,
};

enum {
    TWO_BYTE = 0,
    CONS = 1,
    SLICED = 3,
    ONE_BYTE = 8,
    SHARED = 200,
    SCOPE,
    SCRIPT,
    BYTECODE,
    CODE,
    STREAM,
    BYTES,
    OTHER,
    KIND_TURBOFAN = 12,
};

static const struct v8_layout layout = {
    .shared_data = 8,
    .shared_name = 16,
    .shared_script = 24,
    .shared_literal_id = 32,
    .script_source = 8,
    .script_name = 16,
    .script_id = 24,
    .script_line_offset = 32,
    .script_column_offset = 40,
    .bytecode_positions = 16,
    .bytecode_data = 24,
    .position_flag_bits = 1,
    .stream_code = 8,
    .stream_header = 32,
    .code_data = 8,
    .code_positions = 16,
    .code_stream = 24,
    .code_flags = 32,
    .code_size = 36,
    .data_shared = 8,
    .data_literals = 16,
    .data_inlinings = 24,
    .fp_context = -8,
    .fp_function = -16,
    .fp_bytecode = -32,
    .fp_bytecode_offset = -40,
    .frame_wasm = 4,
    .bytecode_register = INT32_MAX,
    .map_type = 8,
    .function_shared = 8,
    .scope_local_count = 2,
    .scope_first_local = 3,
    .kind_mask = 15,
    .kind_baseline = 10,
    .string_length = 12,
    .string_data = 16,
    .string_first = 16,
    .string_second = 24,
    .string_parent = 16,
    .string_offset = 24,
    .first_nonstring = 128,
    .representation_mask = 7,
    .one_byte_tag = ONE_BYTE,
    .cons_tag = CONS,
    .external_tag = 2,
    .sliced_tag = SLICED,
    .thin_tag = 5,
    .type_shared = SHARED,
    .type_scope = SCOPE,
    .type_script = SCRIPT,
    .type_bytecode = BYTECODE,
    .type_code = CODE,
    .type_stream = STREAM,
    .type_bytes = BYTES,
    .text_start = INTERPRETER,
    .text_size = 4096,
    .fp_register = 6,
    .bytecode_sizes = {{[4] = 2, [5] = 1}, {[4] = 3}},
};

// Lines 1 to 4 start at 0, 10, 21 and 31.
static const char source[] = "123456789\n123456789\r\n123456789\r123456789";

static struct {
    uint64_t words[HEAP_SIZE / 8], stack[16];
    size_t used;
    uint64_t root_map, script, pc, time;
    struct remote memory;
    void *state;
    char text[1024];
} world;

static size_t read_heap(void *context, uint64_t address, void *bytes, size_t size)
{
    (void)context;
    if (address - HEAP > HEAP_SIZE - size)
        return 0;
    memcpy(bytes, (char *)world.words + (address - HEAP), size);
    return size;
}

static bool read_stack(void *context, uint64_t address, uint64_t *word)
{
    (void)context;
    size_t index = (address - STACK) / 8;
    *word = index < ARRAY_LENGTH(world.stack) ? world.stack[index] : 0;
    return index < ARRAY_LENGTH(world.stack);
}

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address >= HEAP;
}

static uint64_t *words_of(uint64_t object)
{
    return &world.words[(object - HEAP) / 8];
}

static uint64_t integer(uint64_t value)
{
    return value << 32;
}

static uint64_t allocate(size_t words)
{
    world.used += (words + 3) / 4 * 4;
    return HEAP + 8 * (world.used - (words + 3) / 4 * 4) + 1;
}

static uint64_t make(int type, const void *fields, size_t size)
{
    uint64_t map = allocate(2), object = allocate(2 + size / 8);
    words_of(map)[0] = world.root_map;
    words_of(map)[1] = type;
    words_of(object)[0] = map;
    memcpy(words_of(object) + 1, fields, size);
    return object;
}
#define MAKE(type, ...) make(type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t make_array(int type, size_t length, const void *bytes, size_t size)
{
    uint64_t fields[16] = {integer(length)};
    memcpy(fields + 1, bytes, size);
    return make(type, fields, 8 + size);
}

static uint64_t make_string(const char *text)
{
    return make_array(ONE_BYTE, strlen(text), text, strlen(text));
}

static int64_t pack(int64_t position, int64_t inlining)
{
    return (position + 1) << 1 | (inlining + 1) << 31;
}

static uint64_t make_table(const struct v8_position *entries, size_t count)
{
    CLEANUP(buffer_deinit) struct buffer table = {0};
    struct v8_position last = {-1, -1, -1};
    for (size_t i = 0; i < count; last = entries[i++]) {
        buffer_append_varint(&table, (uint64_t)(entries[i].offset - last.offset) << 1);
        buffer_append_signed_varint(&table, pack(entries[i].position, entries[i].inlining) -
                                                pack(last.position, last.inlining));
    }
    return make_array(BYTES, table.size, table.bytes, table.size);
}

// Its bytecode is on line 2 up to offset 5, and then on line 4.
static uint64_t make_function(uint64_t name, uint64_t inferred, uint32_t start, uint32_t number)
{
    uint64_t scope = MAKE(SCOPE, integer(1 << 14), 0, integer(1), make_string("local"), 0, name, 0,
                          inferred, integer(start), integer(sizeof source - 1));
    uint64_t table = make_table((struct v8_position[]){{0, 12, -1}, {5, 33, -1}}, 2);
    return MAKE(SHARED, MAKE(BYTECODE, integer(8), table, 0), scope, world.script, number);
}

static int set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    world.root_map = allocate(2);
    words_of(world.root_map)[0] = world.root_map;
    world.script = MAKE(SCRIPT, make_string(source), make_string("a.js"), integer(7), 0, 0);
    world.memory.read = read_heap;
    world.state = v8_runtime.attach(&layout, 0);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    v8_runtime.detach(world.state);
    return 0;
}

static void enter(uint64_t shared, uint64_t pc, int bytecode_offset)
{
    world.stack[FP - 1] = MAKE(OTHER, 0);
    world.stack[FP - 2] = MAKE(OTHER, shared);
    world.stack[FP - 4] = pc == INTERPRETER ? words_of(shared)[1] : 0;
    world.stack[FP - 5] = integer(layout.bytecode_data - 1 + bytecode_offset);
    world.pc = pc;
    world.time = clock_now();
}

static struct runtime_thread thread_at(uint64_t time)
{
    static const uint64_t registers[UNWIND_MAX_REGISTERS] = {[6] = STACK + 8 * FP};
    remote_reset(&world.memory, UINT64_MAX);
    return (struct runtime_thread){time,
                                   .pc = world.pc,
                                   .sp = STACK,
                                   .registers = registers,
                                   .stack = (uint8_t *)world.stack,
                                   .stack_size = sizeof world.stack};
}

static uint64_t hold(void)
{
    struct runtime_thread thread = thread_at(world.time = clock_now());
    assert_true(v8_runtime.read(world.state, &world.memory, &thread, &(struct script_stack){0}));
    return world.time;
}

// Each frame's name and line, leaf first; or "failed".
static const char *frames_at(uint64_t time)
{
    struct unwind_frame frames[] = {{world.pc, STACK, .fp = STACK + 8 * FP},
                                    {1, .sp = STACK + 8 * (FP + 2)}};
    struct runtime_walk walk = {frames, 2, true, is_generated, .read_stack = read_stack};
    struct runtime_thread thread = thread_at(time);
    CLEANUP(script_stack_deinit) struct script_stack stack = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!v8_runtime.complete(world.state, &world.memory, &thread, &walk, &stack))
        return "failed";
    vector_for_each (frame, &stack.frames)
        buffer_append_format(&text, "%s@%u%s", stack.text.bytes + frame->name, frame->line,
                             frame->is_inlined ? " in " : "");
    return memcpy(world.text, buffer_text(&text), text.size + 1);
}

// `outer`, with a call of `inner` on line 2 inlined from offset 100 on. Returns the code's start.
static uint64_t make_optimized(uint64_t outer, uint64_t inner)
{
    uint64_t inlining[] = {pack(15, -1), 0};
    uint64_t data = MAKE(OTHER, outer, MAKE(OTHER, integer(1), inner | 2),
                         make_array(BYTES, sizeof inlining, inlining, sizeof inlining));
    uint64_t table = make_table((struct v8_position[]){{20, 22, -1}, {100, 35, 0}}, 2);
    uint64_t stream = make(STREAM, (uint8_t[24 + CODE_SIZE]){0}, 24 + CODE_SIZE);
    words_of(stream)[1] = MAKE(CODE, data, table, stream, KIND_TURBOFAN | integer(CODE_SIZE));
    return stream - 1 + layout.stream_header;
}

TEST(interpreted_frames_have_names_and_lines)
{
    uint64_t shared = make_function(make_string("hot"), 0, 13, 1);
    enter(shared, INTERPRETER, 4);
    assert_string_equal(frames_at(world.time), "JS:~hot a.js:2:4@2");
    enter(shared, INTERPRETER, 5);
    assert_string_equal(frames_at(world.time), "JS:~hot a.js:2:4@4");
    enter(make_function(make_string(""), make_string("a.b"), 21, 2), INTERPRETER, 5);
    assert_string_equal(frames_at(world.time), "JS:~a.b a.js:3:1@4");
}

TEST(names_come_from_strings_of_any_form)
{
    uint16_t units[] = {0xe9, 0xd83d, 0xde00, 0xd800};
    uint64_t wide = make_array(TWO_BYTE, 4, units, sizeof units);
    uint64_t slice = MAKE(SLICED, integer(3), make_string("a slice"), integer(2));
    enter(make_function(MAKE(CONS, integer(7), slice, wide), 0, 0, 1), INTERPRETER, 0);
    assert_string_equal(frames_at(world.time), "JS:~sli\u00e9\U0001f600\ufffd a.js:1:1@2");

    uint64_t loop = MAKE(CONS, integer(7), 0, 0);
    words_of(loop)[2] = loop;
    enter(make_function(loop, 0, 0, 2), INTERPRETER, 0);
    assert_string_equal(frames_at(world.time), "failed");
}

TEST(optimized_code_has_inlined_calls)
{
    uint64_t outer = make_function(make_string("outer"), 0, 0, 1),
             start = make_optimized(outer, make_function(make_string("inner"), 0, 31, 2));
    enter(outer, start + 100, 0);
    assert_string_equal(frames_at(world.time), "JS:*inner a.js:4:1@4 in JS:*outer a.js:1:1@2");
    enter(outer, start + 99, 0);
    assert_string_equal(frames_at(world.time), "JS:*outer a.js:1:1@3");
    enter(outer, start + CODE_SIZE, 0);
    assert_string_equal(frames_at(world.time), "");
}

TEST(code_read_late_must_be_the_closures)
{
    uint64_t outer = make_function(make_string("outer"), 0, 0, 1);
    enter(make_function(make_string("other"), 0, 0, 2), make_optimized(outer, outer) + 50, 0);
    assert_string_equal(frames_at(world.time), "");
}

TEST(a_held_sample_outlives_its_closure)
{
    enter(make_function(make_string("hot"), 0, 0, 1), INTERPRETER, 0);
    uint64_t time = hold();
    words_of(world.stack[FP - 2])[1] = 0;
    assert_string_equal(frames_at(time), "JS:~hot a.js:1:1@2");
    assert_string_equal(frames_at(time + 10 * SECOND), "failed");
}

TEST(a_successor_at_the_same_addresses_has_its_own_name)
{
    uint64_t name = make_string("old");
    enter(make_function(name, 0, 0, 1), INTERPRETER, 0);
    uint64_t before = hold(), between = before + 1;
    memcpy(words_of(name) + 2, "new", sizeof "new");
    words_of(world.script)[3] = integer(8);
    uint64_t after = hold();
    assert_string_equal(frames_at(before), "JS:~old a.js:1:1@2");
    assert_string_equal(frames_at(between), "failed");
    assert_string_equal(frames_at(after), "JS:~new a.js:1:1@2");
}

TEST(holding_ends_with_the_warm_up_and_returns_with_new_code)
{
    assert_true(v8_runtime.wants_holding(world.state, &world.memory));
    enter(make_function(make_string("hot"), 0, 0, 1), INTERPRETER, 0);
    for (int i = 0; i < 600; i++)
        assert_string_equal(frames_at(clock_now()), "JS:~hot a.js:1:1@2");
    assert_false(v8_runtime.wants_holding(world.state, &world.memory));
    for (uint32_t number = 2; number < 5; number++) {
        enter(make_function(make_string("new"), 0, 0, number), INTERPRETER, 0);
        assert_string_equal(frames_at(world.time), "JS:~new a.js:1:1@2");
    }
    assert_true(v8_runtime.wants_holding(world.state, &world.memory));
}

TEST(baseline_offsets_follow_the_bytecodes)
{
    static const uint8_t bytecodes[] = {4, 9, 0, 4, 9, 9, 5}, lengths[] = {10, 0x82, 1, 7, 3};
    struct v8_position items[] = {{.offset = -1}, {.offset = 0}, {.offset = 2}, {.offset = 6}};
    v8_positions positions = {items, 4, 4};
    assert_true(v8_positions_move_to_baseline(&layout, cursor_over(bytecodes, sizeof bytecodes),
                                              cursor_over(lengths, sizeof lengths), &positions));
    static const int32_t expected[] = {0, 10, 140, 147};
    for (size_t i = 0; i < ARRAY_LENGTH(items); i++)
        assert_int_equal(items[i].offset, expected[i]);
}

TEST(maglev_translations_borrow_from_earlier_ones)
{
    // Two frames with a value between them; then one that shares its first two instructions.
    static const uint8_t bytes[] = {14, 0, 4, 4,  1,  6, 2, 0,  0, 16, 0, 1, 8,
                                    4,  0, 0, 14, 16, 4, 4, 47, 1, 20, 6, 0, 0};
    struct v8_translated_frame frames[2];
    struct cursor cursor = cursor_over(bytes, sizeof bytes);
    assert_int_equal(v8_maglev_translate(cursor, 0, frames, 2), 2);
    assert_memory_equal(frames, ((struct v8_translated_frame[]){{1, 3}, {2, 4}}), sizeof frames);
    assert_int_equal(v8_maglev_translate(cursor, 16, frames, 2), 2);
    assert_memory_equal(frames, ((struct v8_translated_frame[]){{1, 3}, {3, 10}}), sizeof frames);
    assert_int_equal(v8_maglev_translate(cursor, 16, frames, 1), 0);
    assert_int_equal(v8_maglev_translate(cursor, 4, frames, 2), 0);
}

TEST(wasm_names_go_by_index)
{
    static const uint8_t names[] = {0, 2, 1, 'm', 1, 8, 2, 0, 1, 'a', 5, 2, 'b', 'c'};
    CLEANUP(buffer_deinit) struct buffer name = {0};
    assert_false(v8_wasm_name(cursor_over(names, sizeof names), 1, &name));
    assert_false(v8_wasm_name(cursor_over(names, sizeof names - 1), 5, &name));
    assert_true(v8_wasm_name(cursor_over(names, sizeof names), 5, &name));
    assert_string_equal(buffer_text(&name), "bc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(interpreted_frames_have_names_and_lines, set_up, tear_down),
        cmocka_unit_test_setup_teardown(names_come_from_strings_of_any_form, set_up, tear_down),
        cmocka_unit_test_setup_teardown(optimized_code_has_inlined_calls, set_up, tear_down),
        cmocka_unit_test_setup_teardown(code_read_late_must_be_the_closures, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_held_sample_outlives_its_closure, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_successor_at_the_same_addresses_has_its_own_name, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(holding_ends_with_the_warm_up_and_returns_with_new_code,
                                        set_up, tear_down),
        cmocka_unit_test(baseline_offsets_follow_the_bytecodes),
        cmocka_unit_test(maglev_translations_borrow_from_earlier_ones),
        cmocka_unit_test(wasm_names_go_by_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
