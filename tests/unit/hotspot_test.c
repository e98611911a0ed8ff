// A JVM that exists only on paper, with the tables of Java 17 and offsets of its own.
#include "runtime/hotspot/hotspot.h"

#include "base/clock.h"
#include "runtime/hotspot/method.h"
#include "runtime/hotspot/processor.h"
#include "testing.h"

enum {
    BASE = 0x100000,
    OBJECT = 1024, // the size of any object
    SEGMENT_BITS = 7,
    HEAP_SIZE = 0x8000,
    STACK = 0x7000000,
    FRAME_SIZE = 48,

    // In the interpreter.
    ENTRY = 0x200,
    LINK = ENTRY + 0x20,
    BYTECODE = 0x300,
    LEAVE = BYTECODE + 0x20,
    RETURNED_TO = 0x120,
};

#define SLOT(index) (STACK + 8 * (index))

static uint8_t memory[1 << 18];
static size_t used;
static bool has_exited;
static unsigned reads;
static struct hotspot_layout at;
static struct hotspot_variables variables;
static uint64_t heap, segment_map, interpreter, unloaded, compiled;
static uint64_t stack[64], registers[UNWIND_MAX_REGISTERS];
static void *jvm;
static struct remote remote;

// A microsecond passes with each look, however slow the machine is.
uint64_t clock_read(clockid_t clock __attribute__((unused)))
{
    static uint64_t now = 100 * SECOND;
    return now += MICROSECOND;
}

static size_t read_memory(void *context __attribute__((unused)), uint64_t address, void *bytes,
                          size_t size)
{
    reads++;
    if (has_exited || address - BASE > sizeof memory - size || size > sizeof memory)
        return 0;
    memcpy(bytes, memory + (address - BASE), size);
    return size;
}

static struct remote *fresh_memory(void)
{
    remote.read = read_memory;
    remote_reset(&remote, UINT64_MAX);
    return &remote;
}

static uint64_t allocate(size_t size)
{
    uint64_t address = BASE + used;
    used += (size + 127) & ~127u;
    return address;
}

static uint64_t put_bytes(uint64_t address, const void *bytes, size_t size)
{
    memcpy(memory + (address - BASE), bytes, size);
    return address;
}

#define PUT_TEXT(address, literal) put_bytes(address, literal, sizeof(literal) - 1)

static uint64_t put(uint64_t address, uint64_t word)
{
    return put_bytes(address, &word, sizeof word);
}

static uint64_t variable(uint64_t word)
{
    return put(allocate(sizeof word), word);
}

static uint64_t text(const char *content)
{
    return put_bytes(allocate(strlen(content) + 1), content, strlen(content));
}

static uint64_t symbol(const char *content)
{
    uint64_t address = allocate(OBJECT);
    put(address + at.symbol_length, strlen(content));
    put_bytes(address + at.symbol_text, content, strlen(content));
    return address;
}

// Each entry is a type, a field, a value and an unused address.
static struct hotspot_binary make_tables(const struct hotspot_processor *processor)
{
    uint64_t fields = allocate(4096), types = allocate(1024), next[] = {types, fields};
    static const char *const names[][3] = {
#define FIELD(member, first, last, ...) {__VA_ARGS__},
#include "runtime/hotspot/fields.inc"
#undef FIELD
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        AUTO_FREE char *type = must_duplicate(names[i][0]);
        char *field = strstr(type, "::");
        if (field)
            *field = '\0';
        uint64_t entry[] = {text(type), field ? text(field + 2) : 0, ((uint64_t *)&at)[i], 0};
        put_bytes(next[field != NULL], entry, sizeof entry);
        next[field != NULL] += sizeof entry;
    }
    return (struct hotspot_binary){
        .version = 17,
        .processor = processor,
        .fields = {variable(fields), variable(32), variable(0), variable(8), variable(16),
                   variable(24)},
        .types = {variable(types), variable(32), variable(0), .value_offset = variable(16)},
    };
}

static void make_code_cache(void)
{
    uint64_t array = allocate(OBJECT), code_heap = allocate(OBJECT);
    heap = allocate(HEAP_SIZE);
    segment_map = allocate(HEAP_SIZE >> SEGMENT_BITS);
    memset(memory + (segment_map - BASE), 0xff, HEAP_SIZE >> SEGMENT_BITS);
    at.heaps = variable(array);
    at.space_start = at.heap_memory = 0;
    at.space_end = 8;
    put(array + at.array_length, 1);
    put(array + at.array_items, variable(code_heap));
    put(code_heap + at.space_start, heap);
    put(code_heap + at.space_end, heap + HEAP_SIZE);
    put(code_heap + at.heap_segment_map, segment_map);
    put(code_heap + at.heap_segment_bits, SEGMENT_BITS);
}

static void make_interpreter(void)
{
    static const char *const names[] = {"error exits", "return entry points",
                                        "method entry point (kind = zerolocals)", "ireturn"};
    uint64_t queue = allocate(OBJECT);
    interpreter = heap + HEAP_SIZE - 0x400;
    at.interpreter = variable(queue);
    at.codelet_size = 0;
    at.codelet_name = 8;
    put(queue + at.queue_buffer, interpreter);
    put(queue + at.queue_end, 0x400);
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        put_bytes(interpreter + 0x100 * i, (uint64_t[]){0x100, text(names[i])}, 16);
}

static uint64_t make_counter(uint64_t entry, const char *name)
{
    uint64_t value = variable(0);
    put(entry + at.counter_size, OBJECT);
    put(entry + at.counter_name, text(name) - entry);
    put(entry + at.counter_value, value - entry);
    return value;
}

static void make_counters(void)
{
    uint64_t counters = allocate(OBJECT), entries = allocate(2 * OBJECT);
    at.counters = variable(counters);
    put(counters + at.counters_first, entries - counters);
    put(counters + at.counters_count, 2);
    unloaded = make_counter(entries, "java.cls.unloadedClasses");
    compiled = make_counter(entries + OBJECT, "sun.ci.totalCompiles");
}

// The state is the processor.
static int set_up(void **state)
{
    memset(memory, 0, sizeof memory);
    memset(stack, 0, sizeof stack);
    memset(registers, 0, sizeof registers);
    used = has_exited = 0;
    for (size_t i = 0; i < sizeof at / sizeof(uint64_t); i++)
        ((uint64_t *)&at)[i] = 8 * i;
    at.block_size = 16;
    at.block_is_used = 8;
    at.point_size = 8;
    at.point_offset = 0;
    at.point_scope = 4;
    at.constant_header_size = at.pool_header_size = OBJECT;
    at.call_stub_return = variable(0);
    make_code_cache();
    make_interpreter();
    make_counters();
    struct hotspot_binary binary = make_tables(*state);
    for (size_t i = 0; i < sizeof variables / sizeof(uint64_t); i++)
        ((uint64_t *)&variables)[i] = variable(0);
    binary.variables = variables;
    jvm = hotspot_runtime.attach(&binary, 0);
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    hotspot_runtime.detach(jvm);
    return 0;
}

struct method {
    uint64_t address, bytecode, cache, class;
};

// Of 16 bytecodes: the first 4 are on line `line`, and the rest 2 lines further.
static struct method make_method(const char *name, uint8_t line)
{
    uint64_t address = allocate(OBJECT), class = allocate(OBJECT);
    uint64_t constant = allocate(OBJECT + 32), pool = allocate(OBJECT + 32);
    put(address + at.method_constant, constant);
    put(constant + at.constant_pool, pool);
    put(constant + at.constant_words, (OBJECT + 32) / 8);
    put(constant + at.constant_flags, 1);
    put(constant + at.constant_code_size, 16);
    put(constant + at.constant_name, 1);
    put(constant + at.constant_signature, 2);
    put_bytes(constant + OBJECT + 16, (uint8_t[]){0xff, 0, 2 * line, 4 << 3 | 2}, 4);
    put_bytes(pool + OBJECT, (uint64_t[]){0, symbol(name), symbol("()V"), symbol("A.java")}, 32);
    put(pool + at.pool_length, 4);
    put(pool + at.pool_source, 3);
    put(pool + at.pool_cache, pool + 1);
    put(pool + at.pool_class, class);
    put(class + at.class_pool, pool);
    put(class + at.class_name, symbol("p/A"));
    return (struct method){address, constant + OBJECT, pool + 1, class};
}

// It has one point, at offset 0x40: bytecode 5 of `inner`, inlined at bytecode 0 of `outer`.
// Returns the address of its code.
static uint64_t make_nmethod(uint32_t id, struct method outer, struct method inner)
{
    uint64_t blob = heap + at.block_size, code = blob + OBJECT;
    for (uint8_t i = 0; i < 16; i++)
        put_bytes(segment_map + i, &i, 1);
    put(compiled, id);
    put(heap + at.block_is_used, 1);
    put(blob + at.blob_name, text("nmethod"));
    put(blob + at.blob_code, code);
    put(blob + at.blob_data, OBJECT + 0x100);
    put(blob + at.blob_frame_words, FRAME_SIZE / 8);
    put(blob + at.blob_frame_complete, 12);
    put(blob + at.nmethod_method, outer.address);
    put(blob + at.nmethod_id, id);
    put(blob + at.nmethod_level, 4);
    put(blob + at.nmethod_entry_bci, UINT32_MAX);
    put(blob + at.nmethod_entry, code);
    put(blob + at.nmethod_stubs, OBJECT + 0xe0);
    put(blob + at.nmethod_deopt, code + 0xf0);
    put(blob + at.nmethod_original_pc, 8);
    put(blob + at.nmethod_metadata, OBJECT + 0x100);
    put(blob + at.nmethod_scopes, code + 0x110);
    put(blob + at.nmethod_points, OBJECT + 0x120);
    put(blob + at.nmethod_dependencies, OBJECT + 0x130);
    put_bytes(code + 0x100, (uint64_t[]){outer.address, inner.address}, 16);
    PUT_TEXT(code + 0x110, "\xff\0\1\1\1\2\6");
    put_bytes(code + 0x120, (uint32_t[]){UINT32_MAX, 0, 0x40, 4}, 16);
    return code;
}

static bool read_stack(void *context __attribute__((unused)), uint64_t address, uint64_t *word)
{
    return address - STACK < sizeof stack && memcpy(word, &stack[(address - STACK) / 8], 8);
}

static bool read_register(void *context __attribute__((unused)), unsigned number, uint64_t *value)
{
    *value = registers[number];
    return true;
}

static enum unwind_verdict step(struct unwind_frame frame, uint64_t time,
                                struct unwind_frame *caller)
{
    return hotspot_runtime.find_caller(
        jvm, fresh_memory(), time, &(struct unwind_query){&frame, read_stack, read_register, NULL},
        caller);
}

static void expect_caller(struct unwind_frame frame, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct unwind_frame caller;
    assert_int_equal(step(frame, clock_now(), &caller), UNWIND_CALLER_FOUND);
    assert_int_equal(caller.pc, pc);
    assert_int_equal(caller.sp, sp);
    assert_int_equal(caller.fp, fp);
}

static void expect_names(struct unwind_frame frame, uint64_t time, const char *expected)
{
    step(frame, time, &(struct unwind_frame){0});
    CLEANUP(script_stack_deinit) struct script_stack names = {0};
    CLEANUP(buffer_deinit) struct buffer shown = {0};
    assert_true(hotspot_runtime.complete(
        jvm, fresh_memory(), &(struct runtime_thread){.time = time, .registers = registers},
        &(struct runtime_walk){&frame, 1, .read_stack = read_stack}, &names));
    assert_int_equal(names.frames.items->is_unnamed, *expected == '[');
    vector_for_each (each, &names.frames)
        buffer_append_format(&shown, "%s %s:%u %s;", names.text.bytes + each->name,
                             names.text.bytes + each->file, each->line,
                             each->is_inlined ? "inlined" : each->tier ?: "-");
    assert_string_equal(buffer_text(&shown), expected);
}

#define LEAF(pc, sp, fp) ((struct unwind_frame){pc, sp, fp, 0, false})
#define CALLER(pc, sp, fp) ((struct unwind_frame){pc, sp, fp, 0, true})
#define INLINED "void p.A.inner() p/A.java:22 inlined;void p.A.outer() p/A.java:10 C2;"
#define UNKNOWN "[unknown Java code] :0 -;"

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

#define ON(processor, test) \
    cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, (void *)&(processor))
#define WITH_JVM(test) ON(hotspot_x86_64, test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(methods_are_spelt_as_in_a_perf_map),
        cmocka_unit_test(numbers_in_both_codings),
        WITH_JVM(a_frame_grows_and_shrinks_by_the_instruction),
        WITH_JVM(what_is_pushed_for_a_moment_counts_as_frame),
        WITH_JVM(an_exception_keeps_the_frames_that_it_has_yet_to_reach),
        WITH_JVM(an_intrinsic_that_calls_a_stub_keeps_its_caller),
        ON(hotspot_aarch64, a_small_frame_on_aarch64),
        ON(hotspot_aarch64, a_large_frame_on_aarch64),
        ON(hotspot_aarch64, an_adapter_on_aarch64),
        ON(hotspot_aarch64, an_interpreted_frame_on_aarch64),
        WITH_JVM(compiled_frames_have_their_inlined_calls),
        WITH_JVM(a_compiled_frame_is_left_only_for_a_call_site),
        WITH_JVM(an_interpreted_frame_keeps_its_caller_from_entry_to_exit),
        WITH_JVM(a_virtual_thread_goes_on_through_its_frozen_frames),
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
