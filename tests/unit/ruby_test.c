// Ruby's reader, on a made-up process of each version.
#include "base/clock.h"
#include "runtime/ruby/layout.h"
#include "runtime/ruby/lines.h"
#include "runtime/ruby/ruby.h"
#include "testing.h"

enum {
    HEAP = 0x100000,
    VM_STACK_SIZE = 4096,
    NATIVE_STACK = 0x7000000,
    DESCRIPTOR = 0x7100000,

    // Functions of 256 bytes each, and then other code.
    TEXT = 0x10000,
    MAIN = TEXT,
    VM_EXEC = TEXT + 0x100,
    INTERPRETER = TEXT + 0x200,
    HELPER = TEXT + 0x300,
    EACH = TEXT + 0x400,
    FUNCTION_COUNT = 5,
    GENERATED = 0x20000,

    METHOD = 0x11110003,
    BLOCK = 0x22220001,
    C_METHOD = 0x55550083,
    DUMMY = 0x799900a3,
    FINISH = 0x20,
    EACH_ID = 300 << 4,
};

static struct {
    const struct ruby_layout *layout;
    uint8_t bytes[64 << 10];
    uint64_t used, ids, thread, context, values, control, time;
    void *reader;
    struct remote memory;
    struct script_stack stack;
    struct buffer text;
} world;

static size_t read_bytes(void *context, uint64_t address, void *bytes, size_t size)
{
    (void)context;
    uint64_t offset = address - HEAP;
    if (offset > sizeof world.bytes || size > sizeof world.bytes - offset)
        return 0;
    memcpy(bytes, world.bytes + offset, size);
    return size;
}

static void put_bytes(uint64_t address, const void *bytes, size_t size)
{
    memcpy(world.bytes + (address - HEAP), bytes, size);
}

static void put(uint64_t address, uint64_t value)
{
    put_bytes(address, &value, sizeof value);
}

static void put32(uint64_t address, uint32_t value)
{
    put_bytes(address, &value, sizeof value);
}

static struct remote *fresh_memory(void)
{
    world.memory.read = read_bytes;
    remote_reset(&world.memory, UINT64_MAX);
    return &world.memory;
}

static uint64_t get(uint64_t address)
{
    return remote_u64(fresh_memory(), address);
}

static uint64_t allocate(size_t size, uint64_t first_word)
{
    uint64_t address = HEAP + world.used;
    world.used += size;
    put(address, first_word);
    return address;
}

static uint64_t make_string(const char *text)
{
    const struct ruby_layout *layout = world.layout;
    uint64_t string = allocate(64, RUBY_STRING);
    if (layout->string_length_mask)
        put(string, RUBY_STRING | strlen(text) << __builtin_ctz(layout->string_length_mask));
    else
        put(string + layout->string_length, strlen(text));
    put_bytes(string + layout->string_embedded, text, strlen(text));
    return string;
}

// Returns the array, and leaves the address of its items in `*items`.
static uint64_t make_array(size_t length, uint64_t *items)
{
    uint64_t array = allocate(40, RUBY_ARRAY);
    put(array + world.layout->array_length, length);
    put(array + world.layout->array_pointer, *items = allocate(8 * length, 0));
    return array;
}

static uint64_t intern(uint64_t serial, const char *name)
{
    put(world.ids + 16 * serial, make_string(name));
    return serial << 4;
}

// A singleton class if it is `attached` to something.
static uint64_t make_class(const char *name, uint64_t attached)
{
    const struct ruby_layout *layout = world.layout;
    uint64_t class = allocate(160, RUBY_CLASS | (attached ? layout->singleton_flag : 0));
    uint64_t value = attached ?: make_string(name);
    if (layout->class_path) {
        put(class + (attached ? layout->class_attached : layout->class_path), value);
        return class;
    }
    uint64_t extension = allocate(16, 0), table = allocate(56, 0), entry = allocate(24, 1);
    put(class + layout->class_extension, extension);
    put(extension + layout->extension_variables, table);
    put(table + layout->table_bound, 1);
    put(table + layout->table_entries, entry);
    put(entry + 8, attached ? intern(301, "__attached__") : intern(302, "__classpath__"));
    put(entry + 16, value);
    return class;
}

// All on one line. A block has the iseq of the method around it.
static uint64_t make_iseq(const char *label, const char *base, uint32_t line, uint64_t around)
{
    const struct ruby_layout *layout = world.layout;
    uint64_t iseq = allocate(40, layout->kind_iseq), body = allocate(256, 0);
    put(iseq + layout->iseq_body, body);
    put32(body + layout->body_size, 4);
    put(body + layout->body_code, allocate(32, INTERPRETER + 9));
    put(body + layout->body_path, make_string("a.rb"));
    put(body + layout->body_label, make_string(label));
    put(body + layout->body_base_label, make_string(base));
    put(body + layout->body_lines, allocate(16, line));
    put32(body + layout->body_line_count, 1);
    put(body + layout->body_local_iseq, around ?: iseq);
    return iseq;
}

// Without an iseq, it is the C method `each`.
static uint64_t make_method(uint64_t owner, uint64_t iseq)
{
    const struct ruby_layout *layout = world.layout;
    uint64_t method = allocate(40, layout->kind_method), definition = allocate(48, !iseq);
    put(method + layout->method_definition, definition);
    put(method + layout->method_owner, owner);
    put(definition + (iseq ? layout->definition_iseq : layout->definition_function), iseq ?: EACH);
    put(definition + layout->definition_id, EACH_ID);
    return method;
}

// Returns its environment.
static uint64_t push(uint64_t flags, uint64_t iseq, uint64_t method, uint64_t outer,
                     uint64_t jit_return)
{
    const struct ruby_layout *layout = world.layout;
    put_bytes(world.values, (uint64_t[]){method, outer | 1, flags}, 24);
    world.values += 24;
    world.control -= layout->frame_size;
    put(world.control + layout->frame_pc,
        iseq ? get(get(iseq + layout->iseq_body) + layout->body_code) + 16 : 0);
    put(world.control + layout->frame_iseq, iseq);
    put(world.control + layout->frame_environment, world.values - 8);
    put(world.control + layout->frame_jit_return, jit_return);
    put(world.context + layout->context_frame, world.control);
    return world.values - 8;
}

static uint64_t push_method(const char *name, uint32_t line, uint64_t flags, uint64_t jit_return)
{
    uint64_t iseq = make_iseq(name, name, line, 0);
    push(METHOD | flags, iseq, make_method(make_class("A", 0), iseq), 0, jit_return);
    return iseq;
}

// The binary is stripped, so both variables have to be searched for.
static void attach(uint64_t data)
{
    const size_t size = 12 + 8 * FUNCTION_COUNT;
    AUTO_FREE struct ruby_binary *binary = must_allocate(1, sizeof *binary + size);
    *binary = (struct ruby_binary){*world.layout,
                                   EM_X86_64,
                                   .vm = {data, 64},
                                   .symbols = {data, 64},
                                   .text = {TEXT, 0x100 * FUNCTION_COUNT},
                                   .index = {0, size}};
    uint32_t index[3 + 2 * FUNCTION_COUNT] = {0x3b031b01, 0, FUNCTION_COUNT};
    for (int i = 0; i < FUNCTION_COUNT; i++)
        index[3 + 2 * i] = TEXT + 0x100 * i;
    memcpy(binary->index_bytes, index, size);
    world.reader = ruby_runtime.attach(binary, 0);
}

static int end_world(void **state)
{
    (void)state;
    if (world.reader)
        ruby_runtime.detach(world.reader);
    script_stack_deinit(&world.stack);
    buffer_deinit(&world.text);
    memset(&world, 0, sizeof world);
    return 0;
}

// One thread, with only the frame that every fiber starts with.
static void make_world(unsigned major, unsigned minor)
{
    end_world(NULL);
    const struct ruby_layout *layout = world.layout = ruby_layout_of(major, minor);
    uint64_t data = allocate(128, 0xdead0000), vm = allocate(64, 0), ractor = allocate(128, 0),
             items;
    put(data + 8, vm);
    put(data + 16, 1000);
    put(data + 32, make_array(1, &items));
    put(items, make_array(1024, &world.ids));
    intern('+', "+");
    intern(EACH_ID >> 4, "each");

    world.thread = allocate(128, ractor + 16);
    put(world.thread + 8, ractor + 16);
    put(ractor + 16, world.thread);
    put(ractor + 24, world.thread);
    put(ractor + 96, vm + layout->vm_ractors);
    put(vm + layout->vm_ractors, ractor + 96);
    put(vm + layout->vm_main_thread, world.thread);
    put(world.thread + layout->thread_vm, vm);
    uint64_t native = layout->thread_native ? allocate(48, 0) : world.thread;
    if (layout->thread_native)
        put(world.thread + layout->thread_native, native);
    put(native + layout->native_descriptor, DESCRIPTOR);

    put(world.thread + layout->thread_context, world.context = allocate(32, 0));
    put(world.context + layout->context_stack, world.values = allocate(VM_STACK_SIZE, 0));
    put(world.context + layout->context_stack_size, VM_STACK_SIZE / 8);
    put(world.context + layout->context_tag, NATIVE_STACK + 8);
    world.control = world.values + VM_STACK_SIZE;
    push(DUMMY, 0, 0, 0, 0);
    attach(data);
}

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address >= GENERATED;
}

static bool read_as(uint64_t descriptor)
{
    script_stack_clear(&world.stack);
    struct runtime_thread thread = {.time = world.time = clock_now(),
                                    .descriptor = descriptor + 0x2e0};
    return ruby_runtime.read(world.reader, fresh_memory(), &thread, &world.stack);
}

// `functions` are the native ones, leaf first, and end in 0. Gives "NAME LINE TIER @HOST" for each
// frame, leaf first.
static const char *complete(const uint64_t *functions)
{
    struct unwind_frame frames[16];
    struct runtime_walk walk = {frames, .is_complete = true, .is_generated = is_generated};
    for (size_t i = 0; functions[i]; walk.depth = ++i)
        frames[i] = (struct unwind_frame){functions[i] + 5, NATIVE_STACK + 64 * i,
                                          .is_return_address = i > 0};
    struct runtime_thread thread = {.time = world.time};
    if (!ruby_runtime.complete(world.reader, fresh_memory(), &thread, &walk, &world.stack))
        return "refused";
    world.text.size = 0;
    vector_for_each (frame, &world.stack.frames)
        buffer_append_format(&world.text, "%s %u %s @%zu%s; ",
                             (const char *)world.stack.text.bytes + frame->name, frame->line,
                             frame->tier ?: "-", runtime_find_host(&walk, 0, frame->anchor),
                             frame->is_host ? " host" : "");
    return buffer_text(&world.text);
}

#define COMPLETE(...) complete((uint64_t[]){__VA_ARGS__, MAIN, 0})
#define SAMPLE(...) (read_as(DESCRIPTOR) ? COMPLETE(__VA_ARGS__) : "unread")

// A singleton method that has used $~ calls a C method, which calls its block.
static void push_iteration(void)
{
    uint64_t class = make_class("M::A", 0), run = make_iseq("run", "run", 3, 0),
             svar = allocate(40, world.layout->kind_svar);
    put(svar + world.layout->svar_method, make_method(make_class(NULL, class), run));
    uint64_t outer = push(METHOD | FINISH, run, svar, 0, 0);
    push(C_METHOD, 0, make_method(make_class("Array", 0), 0), 0, 0);
    push(BLOCK | FINISH, make_iseq("block in run", "run", 4, run), 0, outer, 0);
}

TEST(each_version_gives_names_lines_and_places)
{
    const unsigned versions[][2] = {{3, 1}, {3, 3}, {3, 4}, {4, 0}};
    array_for_each (version, versions) {
        make_world((*version)[0], (*version)[1]);
        push_iteration();
        for (int round = 0; round < 2; round++) // the second is from the caches
            assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC, EACH, HELPER, INTERPRETER, VM_EXEC),
                                "rb::block in M::A.run:a.rb 4 interpreted @0; "
                                "rb::Array#each 0 - @3; rb::M::A.run:a.rb 3 interpreted @4; ");
    }
}

TEST(a_frame_pushed_before_its_interpreter_starts_goes_at_the_leaf)
{
    make_world(3, 4);
    push_iteration();
    assert_string_equal(SAMPLE(HELPER, EACH, INTERPRETER, VM_EXEC),
                        "rb::block in M::A.run:a.rb 4 interpreted @0; rb::Array#each 0 - @2; "
                        "rb::M::A.run:a.rb 3 interpreted @2; ");
}

TEST(generated_code_that_has_popped_its_frame_is_a_stub)
{
    make_world(3, 4);
    push_method("run", 3, FINISH, 0);
    assert_string_equal(SAMPLE(GENERATED, VM_EXEC, INTERPRETER, VM_EXEC),
                        "Ruby JIT stub 0 - @0 host; rb::A#run:a.rb 3 interpreted @2; ");
}

TEST(compiled_frames_end_at_their_entry_and_the_innermost_has_no_line)
{
    make_world(4, 0);
    push_method("top", 1, FINISH, GENERATED);
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "rb::A#top:a.rb 1 interpreted @0; ");
    push_method("exited", 2, 0, GENERATED + 100);
    push_method("entry", 3, 0, GENERATED);
    push_method("leaf", 4, 0, GENERATED + 200);
    assert_string_equal(SAMPLE(HELPER, GENERATED, INTERPRETER, VM_EXEC),
                        "rb::A#leaf:a.rb 0 YJIT @1 host; rb::A#entry:a.rb 3 YJIT @1 host; "
                        "rb::A#exited:a.rb 2 interpreted @2; rb::A#top:a.rb 1 interpreted @2; ");
}

TEST(frames_of_another_stack_are_refused)
{
    make_world(3, 3);
    push_iteration();
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC, INTERPRETER, VM_EXEC, INTERPRETER, VM_EXEC,
                               INTERPRETER, VM_EXEC),
                        "refused");
    put(world.context + world.layout->context_tag, NATIVE_STACK + 0x10000);
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC, EACH, INTERPRETER, VM_EXEC), "refused");
}

TEST(another_thread_gets_no_frames)
{
    make_world(3, 1);
    push_iteration();
    assert_true(read_as(DESCRIPTOR + 0x100000));
    assert_int_equal(world.stack.frames.count, 0);
}

TEST(a_long_list_of_threads_is_searched_over_several_samples)
{
    make_world(3, 1);
    push_method("run", 3, FINISH, 0);
    uint64_t head = get(world.thread + 8);
    for (int i = 0; i < 150; i++) {
        uint64_t thread = allocate(128, head);
        put(thread + 8, get(head + 8));
        put(head + 8, thread);
        put(thread + world.layout->thread_vm, get(world.thread + world.layout->thread_vm));
    }
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "unread");
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "unread");
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "rb::A#run:a.rb 3 interpreted @0; ");
}

TEST(a_replaced_method_never_has_the_old_name)
{
    make_world(3, 4);
    uint64_t iseq = push_method("old", 3, FINISH, 0), body = get(iseq + world.layout->iseq_body);
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "rb::A#old:a.rb 3 interpreted @0; ");
    put(body + world.layout->body_label, make_string("new"));
    put(body + world.layout->body_base_label, make_string("new"));
    put(get(world.values - 24) + world.layout->method_called_id, 1234);
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "refused");
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "rb::A#new:a.rb 3 interpreted @0; ");
}

TEST(only_the_innermost_frame_may_be_half_written)
{
    make_world(3, 4);
    push_method("run", 3, FINISH, 0);
    push(0x1234, 0, 0, 0, 0);
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "rb::A#run:a.rb 3 interpreted @0; ");
    push_method("leaf", 4, 0, 0);
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "unread");
}

TEST(an_environment_within_itself_ends_the_read)
{
    make_world(3, 4);
    push(BLOCK | FINISH, make_iseq("block in run", "run", 4, 0), 0, world.values + 16, 0);
    push_method("leaf", 4, 0, 0);
    assert_string_equal(SAMPLE(INTERPRETER, VM_EXEC), "unread");
}

TEST(lines_come_from_both_parts_of_the_index)
{
    // Entries start at positions 0, 10, 54, 200 and 566. Each block has its rank, and then bits.
    uint64_t index[6 + 2 * 10] = {[6] = 2, [8] = 1, [10] = 1 << 18, [16] = 4, [18] = 1};
    for (int i = 0; i < 54; i++)
        index[i / 9] |= (uint64_t)(i < 10 ? 1 : 2) << (i % 9 * 7);
    int32_t entries[][3] = {{11}, {12}, {13}, {-1}, {15}};
    struct ruby_lines lines = {{(uint8_t *)index, .size = sizeof index},
                               {(uint8_t *)entries, .size = sizeof entries}};
    const uint32_t cases[][2] = {{0, 11},  {9, 11},  {10, 12},  {53, 12},   {54, 13}, {199, 13},
                                 {200, 0}, {565, 0}, {566, 15}, {1077, 15}, {1078, 0}};
    array_for_each (pair, cases)
        assert_int_equal(ruby_lines_find(&lines, ruby_layout_of(3, 4), (*pair)[0]), (*pair)[1]);
}

static uint32_t frame_size_before(uint64_t callee, const char *code)
{
    uint64_t next = allocate(64, 0) + 16;
    put_bytes(next - 5, "\xe8", 1);
    put32(next - 4, callee - next);
    put_bytes(next, code, strlen(code));
    struct unwind_code found = {0};
    return ruby_runtime.find_code(world.reader, fresh_memory(), next - 1, &found) ? found.frame_size
                                                                                  : 0;
}

TEST(a_call_from_yjit_has_a_known_frame)
{
    make_world(4, 0);
    assert_int_equal(frame_size_before(HELPER, "\xff\xe0"), 0); // nothing shows that it is YJIT's
    uint64_t exit = allocate(8, 0xc35d415c415b);
    push_method("run", 1, FINISH, exit);
    assert_true(read_as(DESCRIPTOR));
    assert_int_equal(frame_size_before(HELPER, "\xff\xe0"), 32);
    assert_int_equal(
        frame_size_before(HELPER, "\x48\x89\xc1\x58\x41\x5a\x41\x59\x41\x58\x5f\x5e\xff\xe1"), 80);
    assert_int_equal(frame_size_before(HELPER, "\x5b\x41\x5c\x41\x5d\xc3"), 32);
    assert_int_equal(frame_size_before(GENERATED, "\xff\xe0"), 0);
    put(exit, 0xc35d5d5d415c415b); // with a frame pointer
    assert_int_equal(frame_size_before(HELPER, "\xff\xe0"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_gives_names_lines_and_places),
        cmocka_unit_test(a_frame_pushed_before_its_interpreter_starts_goes_at_the_leaf),
        cmocka_unit_test(generated_code_that_has_popped_its_frame_is_a_stub),
        cmocka_unit_test(compiled_frames_end_at_their_entry_and_the_innermost_has_no_line),
        cmocka_unit_test(frames_of_another_stack_are_refused),
        cmocka_unit_test(another_thread_gets_no_frames),
        cmocka_unit_test(a_long_list_of_threads_is_searched_over_several_samples),
        cmocka_unit_test(a_replaced_method_never_has_the_old_name),
        cmocka_unit_test(only_the_innermost_frame_may_be_half_written),
        cmocka_unit_test(an_environment_within_itself_ends_the_read),
        cmocka_unit_test(lines_come_from_both_parts_of_the_index),
        cmocka_unit_test(a_call_from_yjit_has_a_known_frame),
    };
    return cmocka_run_group_tests(tests, NULL, end_world);
}
