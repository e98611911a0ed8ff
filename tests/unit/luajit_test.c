// LuaJIT's reader, on a made-up process. Its main chunk defines `outer` and `inner`.

#include "base/clock.h"
#include "runtime/luajit/layout.h"
#include "runtime/luajit/luajit.h"
#include "testing.h"

enum {
    THREAD = 0x1000,
    GLOBAL = THREAD + 96,
    LUA_STACK = 0x2000,
    HEAP = 0x3000,
    C_STACK = 0x10000,
    CFRAME = C_STACK + 0x200,
    TRACE_CODE = 0x11000,
    VM = 0x100000,
    OTHER_CODE = 0x200000,
    RETURN_ADDRESS = OTHER_CODE + 0x50,
};

// By DWARF number.
enum {
    BASE = 1,
    PC = 3,
    SAVED = 6,
    DISPATCH = 14,
};

// Each proto has this many instructions, one a line. Unless they are changed, they are calls.
enum {
    INSTRUCTIONS = 8,
    CALLED_SLOT = 2,
    CALL_DISTANCE = 8 * (CALLED_SLOT + 2),
};

static const struct luajit_layout layout = {VM, 0x4000, 0xf80, 0x170, 0x178, 0x458};
static uint8_t bytes[0x12000];
static uint64_t next_object, registers[32], main_chunk, outer, inner, main_base;
static void *lua;
static struct script_stack stack;
static struct buffer text;
static struct unwind_frame frames[3];
static struct runtime_thread thread;

static size_t read_bytes(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    if (address < THREAD || address >= sizeof bytes || size > sizeof bytes - address)
        return 0;
    memcpy(out, bytes + address, size);
    return size;
}

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address >= TRACE_CODE && address < sizeof bytes;
}

static bool read_stack(void *context, uint64_t address, uint64_t *word)
{
    return read_bytes(context, address, word, sizeof *word);
}

static struct remote memory = {.read = read_bytes};
static struct runtime_walk walk = {
    .frames = frames, .is_complete = true, .is_generated = is_generated, .read_stack = read_stack};

static void put(uint64_t address, uint64_t value, size_t size)
{
    memcpy(bytes + address, &value, size);
}

static uint64_t new_object(unsigned type)
{
    put(next_object + LUAJIT_OBJECT_TYPE, type, 1);
    return (next_object += 512) - 512;
}

static uint64_t tagged(uint64_t object, uint64_t type)
{
    return ~type << 47 | object;
}

static uint64_t new_string(const char *contents)
{
    uint64_t string = new_object(LUAJIT_TYPE_STRING);
    put(string + LUAJIT_STRING_TEXT - 8, contents[1], 4); // its hash
    memcpy(bytes + string + LUAJIT_STRING_TEXT, contents, strlen(contents) + 1);
    return string;
}

// Just after the instruction that is on the proto's first line plus `index`.
static uint64_t pc_of(uint64_t proto, uint64_t index)
{
    return proto + LUAJIT_PROTO_HEADER_SIZE + 4 * (index + 1);
}

enum {
    CONSTANTS = 200,
    LINES = 208,
    VARIABLES = 224,
    PROTO_SIZE = 256,
};

static uint64_t new_proto(uint32_t line)
{
    uint64_t proto = new_object(LUAJIT_TYPE_PROTO);
    put(proto + LUAJIT_PROTO_SIZE, PROTO_SIZE, 4);
    put(proto + LUAJIT_PROTO_INSTRUCTION_COUNT, INSTRUCTIONS, 4);
    put(proto + LUAJIT_PROTO_CONSTANTS, proto + CONSTANTS, 8);
    put(proto + LUAJIT_PROTO_CHUNK_NAME, new_string("@a.lua"), 8);
    put(proto + LUAJIT_PROTO_FIRST_LINE, line, 4);
    put(proto + LUAJIT_PROTO_LINE_COUNT, 100, 4);
    put(proto + LUAJIT_PROTO_LINES, proto + LINES, 8);
    put(proto + LUAJIT_PROTO_VARIABLES, proto + VARIABLES, 8);
    for (uint64_t i = 1; i < INSTRUCTIONS; i++) {
        put(proto + LINES + i - 1, i, 1);
        put(pc_of(proto, i) - 4, CALLED_SLOT << 8 | 0x42, 4);
    }
    return proto;
}

static uint64_t new_closure(uint64_t proto)
{
    uint64_t closure = new_object(LUAJIT_TYPE_CLOSURE);
    put(closure + LUAJIT_CLOSURE_BYTECODE, proto + LUAJIT_PROTO_HEADER_SIZE, 8);
    return closure;
}

static uint64_t put_frame(uint64_t base, uint64_t closure, uint64_t link)
{
    put(base - 16, tagged(closure, LUAJIT_TYPE_CLOSURE), 8);
    put(base - 8, link, 8);
    return base;
}

// Returns the new frame's base.
static uint64_t call(uint64_t base, uint64_t pc, uint64_t proto)
{
    return put_frame(base + CALL_DISTANCE, new_closure(proto), pc);
}

static void hold(uint64_t pc, uint64_t sp)
{
    thread = (struct runtime_thread){
        .time = SECOND, .was_read = true, .pc = pc, .sp = sp, .registers = registers};
    script_stack_clear(&stack);
    remote_reset(&memory, UINT64_MAX);
    assert_true(luajit_runtime.read(lua, &memory, &thread, &stack));
    frames[0] = (struct unwind_frame){.pc = pc, .sp = sp};
    walk.depth = 1;
}

// Ends the walk at the VM's caller. Gives each frame as NAME/LINE, with '*' if it is inlined.
static const char *complete(void)
{
    frames[walk.depth++] = (struct unwind_frame){
        .pc = RETURN_ADDRESS, .sp = CFRAME + LUAJIT_CFRAME_SIZE, .is_return_address = true};
    remote_reset(&memory, UINT64_MAX);
    if (!luajit_runtime.complete(lua, &memory, &thread, &walk, &stack))
        return "failed";
    text.size = 0;
    vector_for_each (frame, &stack.frames)
        if (frame->is_stub)
            assert_true(frame->anchor == CFRAME && frame->is_host);
        else
            buffer_append_format(&text, "%s%s/%u%s", text.size ? " " : "",
                                 stack.text.bytes + frame->name, frame->line,
                                 frame->is_inlined ? "*" : "");
    return buffer_text(&text);
}

static const char *interpret(uint64_t base, uint64_t pc)
{
    registers[BASE] = base;
    registers[PC] = pc;
    hold(VM + 16, CFRAME);
    return complete();
}

static int set_up(void **state)
{
    (void)state;
    memset(bytes, 0, sizeof bytes);
    memset(registers, 0, sizeof registers);
    next_object = HEAP;
    registers[DISPATCH] = GLOBAL + layout.dispatch;
    put(GLOBAL + LUAJIT_GLOBAL_MAIN_THREAD, THREAD, 8);
    put(GLOBAL + layout.current_thread, THREAD, 8);
    put(THREAD + LUAJIT_OBJECT_TYPE, LUAJIT_TYPE_THREAD, 1);
    put(THREAD + LUAJIT_THREAD_GLOBAL, GLOBAL, 8);
    put(THREAD + LUAJIT_THREAD_STACK, LUA_STACK, 8);
    put(THREAD + LUAJIT_THREAD_STACK_SIZE, 256, 4);
    put(THREAD + LUAJIT_THREAD_CFRAME, CFRAME, 8);
    put(CFRAME + LUAJIT_CFRAME_SIZE - 8, RETURN_ADDRESS, 8);

    // local function outer() end; function inner() end
    main_chunk = new_proto(0), outer = new_proto(10), inner = new_proto(20);
    put(main_chunk + CONSTANTS - 8, outer, 8);
    put(main_chunk + CONSTANTS - 16, inner, 8);
    put(main_chunk + CONSTANTS - 24, new_string("inner"), 8);
    put(pc_of(main_chunk, 1) - 4, LUAJIT_OP_FNEW, 4);
    put(pc_of(main_chunk, 2) - 4, 1 << 16 | 1 << 8 | LUAJIT_OP_FNEW, 4);
    put(pc_of(main_chunk, 3) - 4, 2 << 16 | 1 << 8 | LUAJIT_OP_GSET, 4);
    memcpy(bytes + main_chunk + VARIABLES, "outer\0\2\6", 9);
    main_base = put_frame(LUA_STACK + 32, new_closure(main_chunk), 16 | LUAJIT_LINK_C);
    lua = luajit_runtime.attach(&layout, 0);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    luajit_runtime.detach(lua);
    return 0;
}

TEST(frames_have_the_names_of_their_definitions_and_their_lines)
{
    uint64_t base = call(call(main_base, pc_of(main_chunk, 5), outer), pc_of(outer, 3), inner);
    assert_string_equal(interpret(base, pc_of(inner, 4)),
                        "lua::inner:a.lua/24 lua::outer:a.lua/13 lua::(main):a.lua/5");
}

TEST(a_function_whose_definition_is_gone_is_named_by_a_table_that_holds_it)
{
    uint64_t proto = new_proto(30), base = call(main_base, pc_of(main_chunk, 5), proto);
    uint64_t closure = new_closure(proto), globals = new_object(LUAJIT_TYPE_TABLE),
             module = new_object(LUAJIT_TYPE_TABLE);
    put_frame(base, closure, pc_of(main_chunk, 5));
    put(closure + LUAJIT_CLOSURE_ENVIRONMENT, globals, 8);
    put(globals + LUAJIT_TABLE_NODES, globals + 128, 8);
    put(globals + 128, tagged(module, LUAJIT_TYPE_TABLE), 8);
    put(globals + 128 + LUAJIT_NODE_KEY, tagged(new_string("json"), LUAJIT_TYPE_STRING), 8);
    put(module + LUAJIT_TABLE_NODES, module + 128, 8);
    put(module + 128, tagged(closure, LUAJIT_TYPE_CLOSURE), 8);
    put(module + 128 + LUAJIT_NODE_KEY, tagged(new_string("encode"), LUAJIT_TYPE_STRING), 8);
    uint64_t other = new_proto(40);
    assert_string_equal(
        interpret(call(base, pc_of(proto, 3), other), pc_of(other, 1)),
        "lua::(anonymous:40):a.lua/41 lua::json.encode:a.lua/33 lua::(main):a.lua/5");
}

TEST(a_frame_that_is_being_entered_or_left_is_not_shown)
{
    uint64_t pc = pc_of(main_chunk, 5), base = call(main_base, 0, outer);
    assert_string_equal(interpret(base, pc), "lua::(main):a.lua/5");
    put(base - 16, 0, 8);
    put(base - 8, pc, 8);
    assert_string_equal(interpret(base, pc), "lua::(main):a.lua/5");
}

static const char *help(uint64_t frame_pointer)
{
    hold(OTHER_CODE, CFRAME - 32);
    frames[walk.depth++] = (struct unwind_frame){VM + 16, CFRAME, frame_pointer, 0, true};
    return complete();
}

TEST(in_a_helper_the_walk_decides_between_the_stored_base_and_the_saved_one)
{
    uint64_t saved = call(main_base, pc_of(main_chunk, 5), outer);
    put(THREAD + LUAJIT_THREAD_BASE, call(saved, pc_of(outer, 3), inner), 8);
    put(CFRAME + LUAJIT_CFRAME_PC, pc_of(inner, 1), 8);
    put(CFRAME - 16, saved, 8);
    registers[PC] = pc_of(outer, 6);
    assert_string_equal(help(saved), "lua::outer:a.lua/16 lua::(main):a.lua/5");
    assert_string_equal(help(THREAD),
                        "lua::inner:a.lua/21 lua::outer:a.lua/13 lua::(main):a.lua/5");
    assert_string_equal(help(main_base), "failed");
}

TEST(a_function_that_is_replaced_after_the_sample_does_not_take_the_new_name)
{
    registers[BASE] = call(main_base, pc_of(main_chunk, 5), outer);
    registers[PC] = pc_of(outer, 1);
    hold(VM + 16, CFRAME);
    put(outer + LUAJIT_PROTO_CHUNK_NAME, new_string("@b.lua"), 8);
    assert_string_equal(complete(), "failed");
}

// A loop in `outer`, with 16 bytes of spill slots. It has snapshots at offsets 0 and 0x60 in
// itself, and at 0x20 and 0x40 on two lines of `inner`.
static void enter_trace(void)
{
    put(GLOBAL + layout.trace_base, call(main_base, pc_of(main_chunk, 5), outer), 8);
    uint64_t trace = new_object(LUAJIT_TYPE_TRACE), table = new_object(0), ir = new_object(0),
             snapshots = new_object(0), entries = new_object(0);
    put(GLOBAL + layout.traces, table, 8);
    put(table + 8, trace, 8);
    put(TRACE_CODE + 4, 0x86c741 | (uint64_t)(LUAJIT_GLOBAL_VM_STATE - layout.dispatch) << 24, 7);
    put(TRACE_CODE + 11, 1, 4);
    put(trace + LUAJIT_TRACE_CODE, TRACE_CODE, 8);
    put(trace + LUAJIT_TRACE_CODE_SIZE, 0x80, 4);
    put(trace + LUAJIT_TRACE_LOOP, 0x10, 4);
    put(trace + LUAJIT_TRACE_SPILL_SIZE, 16, 2);
    put(trace + LUAJIT_TRACE_SNAPSHOT_COUNT, 4, 2);
    put(trace + LUAJIT_TRACE_SNAPSHOTS, snapshots, 8);
    put(trace + LUAJIT_TRACE_SNAPSHOT_ENTRIES, entries, 8);

    const uint64_t link = LUAJIT_IR_FIRST_VARIABLE - 8, link_slot = CALLED_SLOT + 3;
    put(trace + LUAJIT_TRACE_IR, ir + 16 - 8 * link, 8);
    put(ir + 24, pc_of(outer, 3), 8);
    const uint64_t pcs[] = {pc_of(outer, 2), pc_of(inner, 1), pc_of(inner, 2), pc_of(outer, 2)};
    for (uint64_t i = 0; i < 4; i++, snapshots += LUAJIT_SNAPSHOT_SIZE) {
        uint64_t is_inner = i == 1 || i == 2;
        put(snapshots + LUAJIT_SNAPSHOT_CODE_OFFSET, 0x20 * i, 2);
        put(snapshots + LUAJIT_SNAPSHOT_FIRST_ENTRY, 4 * i, 4);
        put(snapshots + LUAJIT_SNAPSHOT_ENTRY_COUNT, is_inner, 1);
        put(entries + 16 * i, link_slot << 24 | link, 4);
        put(entries + 16 * i + 4 * is_inner, (pcs[i] - 4) << 8 | is_inner * (link_slot - 1), 8);
    }
}

static const char *run_trace(uint64_t offset)
{
    hold(TRACE_CODE + offset, CFRAME - 32);
    return complete();
}

TEST(a_trace_shows_what_the_snapshots_on_both_sides_agree_on)
{
    enter_trace();
    assert_string_equal(run_trace(0x10), "lua::outer:a.lua/0 lua::(main):a.lua/5");
    assert_string_equal(run_trace(0x30),
                        "lua::inner:a.lua/0* lua::outer:a.lua/13 lua::(main):a.lua/5");
    assert_string_equal(run_trace(0x50), "lua::outer:a.lua/0 lua::(main):a.lua/5");
    assert_string_equal(run_trace(0x70), "lua::outer:a.lua/12 lua::(main):a.lua/5");
}

TEST(the_unwinder_is_told_where_the_frame_of_a_trace_ends)
{
    enter_trace();
    hold(TRACE_CODE + 0x200, CFRAME - 48); // an exit stub
    struct unwind_code code = {0};
    assert_true(luajit_runtime.find_code(lua, &memory, TRACE_CODE, &code));
    assert_int_equal(code.frame_size, 96);
    assert_true(luajit_runtime.find_code(lua, &memory, TRACE_CODE + 0x30, &code));
    assert_int_equal(code.frame_size, 96 + 16);
    assert_false(luajit_runtime.find_code(lua, &memory, TRACE_CODE + 0x200, &code));

    struct unwind_frame caller;
    assert_true(luajit_runtime.find_lost_caller(lua, &stack, &walk, &caller));
    assert_int_equal(caller.pc, RETURN_ADDRESS);
    assert_int_equal(caller.sp, CFRAME + 80);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(frames_have_the_names_of_their_definitions_and_their_lines),
        CASE(a_function_whose_definition_is_gone_is_named_by_a_table_that_holds_it),
        CASE(a_frame_that_is_being_entered_or_left_is_not_shown),
        CASE(in_a_helper_the_walk_decides_between_the_stored_base_and_the_saved_one),
        CASE(a_function_that_is_replaced_after_the_sample_does_not_take_the_new_name),
        CASE(a_trace_shows_what_the_snapshots_on_both_sides_agree_on),
        CASE(the_unwinder_is_told_where_the_frame_of_a_trace_ends),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    script_stack_deinit(&stack);
    buffer_deinit(&text);
    return failures;
}
