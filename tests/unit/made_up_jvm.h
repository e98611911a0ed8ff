// A JVM that exists only on paper, with the tables of Java 17 and offsets of its own. It brings its
// own clock, so it is a header: in the tests' library, that would be every test's clock.
#pragma once

#include "base/clock.h"
#include "runtime/hotspot/hotspot.h"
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

#define ON(processor, test) \
    cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, (void *)&(processor))
#define WITH_JVM(test) ON(hotspot_x86_64, test)
