// V8's frames lie on the native stack, so `complete` names them from the walk. `read` adds none: it
// only looks at what they point to before the collector can move it.
#include "runtime/v8/v8.h"

#include "base/clock.h"
#include "base/thread.h"
#include "runtime/cache_limit.h"
#include "runtime/demand.h"
#include "runtime/v8/history.h"
#include "runtime/v8/machine_code.h"
#include "runtime/v8/wasm.h"

// How far code may start before an address in it.
#define HELD_REACH (64 << 10)
#define FULL_REACH (2 << 20)

// An isolate keeps its code within this many bytes.
#define CODE_RANGE (UINT64_C(128) << 20)

// How long a page is left alone after a search in vain, and after it was seen to be a binary's.
#define SEARCH_PAUSE (200 * MILLISECOND)
#define BINARY_PAUSE (10 * SECOND)

enum {
    PAGE_BITS = 12,
    LARGEST_FRAME = 1 << 20,
    MOST_ARGUMENTS = 1 << 20,
    LONGEST_PROLOGUE_CALL = 40,
};

static const struct demand_rule holding = {.needs_to_start = 2, .most_credit = 500};

struct v8 {
    pthread_mutex_t lock; // `read` never waits for it
    struct v8_heap heap;
    struct v8_history history;
    struct demand demand;
    uint64_t surprises; // the history's, at the last sample that was completed
    struct cache_limit limit;
    struct map starts;      // of the code last found at each aligned address
    struct map wasm_codes;  // likewise, the WasmCode
    uint64_t last_start;    // of those found
    uint64_t wasm_instance; // the last that a frame had
    struct map foreign;     // by page: until when it is taken to hold none of V8's code
};

// The fixed part of a JavaScript frame. A word is 0 if it has yet to be pushed.
struct slots {
    uint64_t context, closure, argument_count, bytecode, bytecode_offset;
};

// Some frames of one sample.
struct reader {
    struct v8 *v8;
    const struct runtime_thread *thread;
    bool (*read_stack)(void *context, uint64_t address, uint64_t *word);
    void *context;
    uint64_t now;   // before memory was read; 0 while the thread is held
    bool is_caller; // the frame at hand is not the innermost of the script's
};

static void *recognize(struct elf_file *binary, struct error *error)
{
    return v8_layout_find(binary, error);
}

static void *attach(const void *layout, uint64_t bias)
{
    struct v8 *v8 = must_allocate(1, sizeof *v8);
    pthread_mutex_init(&v8->lock, NULL);
    v8->heap.layout = *(const struct v8_layout *)layout;
    v8->heap.layout.text_start += bias;
    demand_note(&v8->demand, holding, holding.needs_to_start); // all its code is new
    return v8;
}

static void forget(struct v8 *v8)
{
    v8_heap_forget(&v8->heap);
    v8_history_forget(&v8->history);
    map_deinit(&v8->starts);
    map_deinit(&v8->wasm_codes);
    map_deinit(&v8->foreign);
}

static void detach(void *state)
{
    forget(state);
    free(state);
}

static size_t cache_size(const struct v8 *v8)
{
    return v8->heap.arena.size + v8->heap.script_size +
           (v8->heap.known.capacity + v8->history.sightings.capacity + v8->starts.capacity +
            v8->wasm_codes.capacity + v8->foreign.capacity) *
               sizeof(struct map_entry);
}

// ---- For both ----

static bool is_in_text(const struct v8 *v8, uint64_t address)
{
    return address - v8->heap.layout.text_start < v8->heap.layout.text_size;
}

static uint64_t stack_word(const struct reader *reader, uint64_t address)
{
    uint64_t word;
    return reader->read_stack(reader->context, address, &word) ? word : 0;
}

// Zeros unless it is a JavaScript frame. Others have their type in place of a context.
static struct slots read_slots(const struct reader *reader, uint64_t sp, uint64_t fp)
{
    const struct v8_layout *layout = &reader->v8->heap.layout;
    const int32_t offsets[] = {layout->fp_context, layout->fp_function,
                               layout->fp_function - V8_WORD, layout->fp_bytecode,
                               layout->fp_bytecode_offset};
    uint64_t words[ARRAY_LENGTH(offsets)];
    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++)
        words[i] = fp + offsets[i] >= sp ? stack_word(reader, fp + offsets[i]) : 0;
    if (!v8_is_object(words[0]) || !v8_is_object(words[1]) || words[2] > MOST_ARGUMENTS)
        return (struct slots){0};
    return (struct slots){words[0], words[1], words[2], v8_is_object(words[3]) ? words[3] : 0,
                          words[4]};
}

static bool looks_interpreted(const struct slots *slots)
{
    return slots->bytecode && slots->bytecode_offset && v8_is_integer(slots->bytecode_offset);
}

static struct v8_code *identify(const struct reader *reader, struct v8_subject subject)
{
    struct v8 *v8 = reader->v8;
    uint64_t time = reader->thread->time;
    subject.is_caller = reader->is_caller;
    return reader->now ? v8_history_recall(&v8->history, &v8->heap, subject, time, reader->now)
                       : v8_history_note(&v8->history, &v8->heap, subject, time);
}

static struct v8_code *identify_bytecode(const struct reader *reader, const struct slots *slots)
{
    struct v8_subject subject = {V8_BYTECODE, slots->bytecode, .object = slots->closure};
    return slots->bytecode ? identify(reader, subject) : NULL;
}

static struct v8_code *identify_regexp(const struct reader *reader, const struct v8_code *code,
                                       uint64_t caller_sp)
{
    uint64_t regexp = stack_word(reader, caller_sp + reader->v8->heap.layout.regexp_argument);
    return identify(reader, (struct v8_subject){V8_REGEXP, code->start, .object = regexp});
}

static struct v8_code *identify_around(const struct reader *reader, uint64_t start,
                                       uint64_t address, uint64_t closure)
{
    struct v8_code *code =
        start ? identify(reader, (struct v8_subject){V8_MACHINE_CODE, start, .object = closure})
              : NULL;
    return code && address - start < code->size ? code : NULL;
}

static struct v8_code *identify_machine_code(const struct reader *reader, uint64_t address,
                                             uint64_t closure)
{
    struct v8 *v8 = reader->v8;
    uint64_t block = address / V8_CODE_ALIGNMENT, time = reader->thread->time;
    struct v8_code *code = identify_around(reader, map_get(&v8->starts, block), address, closure);
    if (code || time < map_get(&v8->foreign, address >> PAGE_BITS))
        return code;
    v8->heap.memory->failed = false;
    uint64_t start = v8_find_code_start(&v8->heap, address, reader->now ? FULL_REACH : HELD_REACH);
    if (!start && reader->now)
        map_put(&v8->foreign, address >> PAGE_BITS, reader->now + SEARCH_PAUSE);
    if ((code = identify_around(reader, start, address, closure)))
        map_put(&v8->starts, block, v8->last_start = start);
    return code;
}

// The instance of a WebAssembly frame, or 0.
static uint64_t read_instance(const struct reader *reader, uint64_t sp, uint64_t fp)
{
    const struct v8_layout *layout = &reader->v8->heap.layout;
    return fp + layout->fp_function >= sp &&
                   stack_word(reader, fp + layout->fp_context) == (uint64_t)layout->frame_wasm * 2
               ? stack_word(reader, fp + layout->fp_function)
               : 0;
}

static struct v8_code *identify_wasm_around(const struct reader *reader, uint64_t object,
                                            uint64_t address)
{
    struct v8_code *code =
        object ? identify(reader, (struct v8_subject){V8_WASM, .object = object}) : NULL;
    return code && address - code->start < code->size ? code : NULL;
}

// Code that has yet to make its frame is most likely of the same instance as the last.
static struct v8_code *identify_wasm(const struct reader *reader, uint64_t instance,
                                     uint64_t address)
{
    struct v8 *v8 = reader->v8;
    uint64_t block = address / V8_CODE_ALIGNMENT;
    struct v8_code *code = identify_wasm_around(reader, map_get(&v8->wasm_codes, block), address);
    v8->wasm_instance = instance ?: v8->wasm_instance;
    if (code || !v8->wasm_instance)
        return code;
    v8->heap.memory->failed = false;
    uint64_t object = v8_find_wasm(&v8->heap, v8->wasm_instance, address);
    if ((code = identify_wasm_around(reader, object, address)))
        map_put(&v8->wasm_codes, block, object);
    return code;
}

// ---- While the thread is held ----

static bool read_held_stack(void *context, uint64_t address, uint64_t *word)
{
    const struct reader *reader = context;
    const struct runtime_thread *thread = reader->thread;
    uint64_t offset = address - thread->sp;
    if (offset < thread->stack_size && thread->stack_size - offset >= sizeof *word)
        return memcpy(word, thread->stack + offset, sizeof *word);
    return remote_read(reader->v8->heap.memory, address, word, sizeof *word);
}

static struct v8_code *note_code(const struct reader *reader, uint64_t address, uint64_t closure)
{
    return address && !is_in_text(reader->v8, address)
               ? identify_machine_code(reader, address, closure)
               : NULL;
}

// A builtin that has no frame may have its return address on top of the stack.
static uint64_t guess_return_address(const struct reader *reader)
{
    uint64_t word = stack_word(reader, reader->thread->sp);
    return word - reader->v8->last_start + CODE_RANGE < 2 * CODE_RANGE ? word - 1 : 0;
}

// Follows frame pointers, which V8's own code always keeps. Whatever this misses or mistakes is
// only read later or for nothing.
static void note_frames(struct reader *reader)
{
    const struct runtime_thread *thread = reader->thread;
    uint64_t sp = thread->sp, fp = thread->registers[reader->v8->heap.layout.fp_register];
    bool is_wasm = read_instance(reader, sp, fp);
    struct v8_code *code =
        is_wasm ? NULL : note_code(reader, thread->pc, read_slots(reader, sp, fp).closure);
    if (code && code->kind == V8_CODE_REGEXP)
        identify_regexp(reader, code, fp + 2 * (uint64_t)V8_WORD);
    uint64_t address = code || is_wasm ? thread->pc : guess_return_address(reader);
    for (int depth = 0; depth < SCRIPT_STACK_MAX_DEPTH && fp - sp < LARGEST_FRAME &&
                        !reader->v8->heap.memory->timed_out;
         depth++) {
        struct slots slots = read_slots(reader, sp, fp);
        uint64_t instance = read_instance(reader, sp, fp);
        if (instance) {
            identify_wasm(reader, instance, address);
        } else if (slots.closure) {
            if (depth || !code)
                code = note_code(reader, address, slots.closure);
            if (!code || code->tier <= V8_BASELINE)
                identify_bytecode(reader, &slots);
        }
        reader->is_caller |= instance || slots.closure;
        address = stack_word(reader, fp + V8_WORD) - 1;
        sp = fp + 2 * (uint64_t)V8_WORD;
        fp = stack_word(reader, fp);
    }
}

static bool look_ahead(void *state, struct remote *memory, const struct runtime_thread *thread,
                       struct script_stack *stack)
{
    (void)stack;
    struct v8 *v8 = state;
    if (!thread->registers || pthread_mutex_trylock(&v8->lock) != 0)
        return true;
    v8->heap.memory = memory;
    struct reader reader = {v8, thread, read_held_stack, &reader, .now = 0};
    note_frames(&reader);
    pthread_mutex_unlock(&v8->lock);
    return true;
}

// What has been seen before can be checked afterwards, so a program that has warmed up is not held.
static bool wants_holding(void *state, struct remote *memory)
{
    (void)memory;
    return ((const struct v8 *)state)->demand.is_on;
}

// ---- During the walk ----

// A function has made its frame before any call but one: baseline code starts by calling a builtin
// to make it.
static bool find_code(void *state, struct remote *memory, uint64_t address,
                      struct unwind_code *found)
{
    (void)memory;
    struct v8 *v8 = state;
    LOCK(&v8->lock);
    const struct v8_code *code =
        v8_history_latest(&v8->history, map_get(&v8->starts, address / V8_CODE_ALIGNMENT));
    if (!code || code->kind != V8_CODE_SCRIPT || address - code->start >= code->size)
        return false;
    found->function_start = code->start;
    found->function_end = code->start + code->size;
    found->linked_from = code->start + LONGEST_PROLOGUE_CALL;
    return true;
}

// ---- After the walk ----

// Until its prologue has run, a function's frame pointer is still its caller's.
static bool has_frame(const struct unwind_frame *native)
{
    return native->fp >= native->sp && native->fp < native[1].sp;
}

// The frame's copy of the offset is brought up to date only for calls.
static int64_t find_bytecode_offset(const struct reader *reader, const struct slots *slots,
                                    const struct v8_code *code, bool is_innermost)
{
    const struct v8_layout *layout = &reader->v8->heap.layout;
    const uint64_t *registers = reader->thread->registers;
    uint32_t array = layout->bytecode_register, offset = layout->bytecode_offset_register;
    int64_t first = layout->bytecode_data - 1; // offsets count from the tagged pointer
    if (is_innermost && registers && array < UNWIND_MAX_REGISTERS &&
        offset < UNWIND_MAX_REGISTERS && registers[array] == slots->bytecode &&
        code->position_count &&
        registers[offset] - first <= (uint64_t)code->positions[code->position_count - 1].offset)
        return (int64_t)(registers[offset] - first);
    return v8_integer(slots->bytecode_offset) - first;
}

// Fails for an interpreted frame that cannot be named, since its native frame would not show that.
static bool add_interpreted(const struct reader *reader, const struct slots *slots,
                            bool is_innermost, struct script_frame frame,
                            struct script_stack *stack)
{
    struct v8_heap *heap = &reader->v8->heap;
    if (!looks_interpreted(slots))
        return true;
    const struct v8_code *code = identify_bytecode(reader, slots);
    if (!code) {
        int type = v8_type(heap, slots->bytecode); // a builtin's frame may look the same
        return type >= 0 && type != heap->layout.type_bytecode;
    }
    return v8_code_add_frames(heap, code, find_bytecode_offset(reader, slots, code, is_innermost),
                              frame, stack);
}

// Code that cannot be named keeps its native frame, which is counted as unnamed.
static bool add_generated(const struct reader *reader, const struct unwind_frame *native,
                          const struct slots *slots, struct script_frame frame,
                          struct script_stack *stack)
{
    struct v8_heap *heap = &reader->v8->heap;
    uint64_t address = unwind_frame_address(native);
    uint64_t instance = has_frame(native) ? read_instance(reader, native->sp, native->fp) : 0;
    struct v8_code *code = instance ? NULL : identify_machine_code(reader, address, slots->closure);
    if (!code && !(code = identify_wasm(reader, instance, address)))
        return true;
    if (code->kind == V8_CODE_OTHER) // which may be a copy of the interpreter's entry
        return add_interpreted(reader, slots, false, frame, stack);
    frame.code_start = code->start;
    frame.code_size = code->size;
    if (code->kind == V8_CODE_WASM) {
        frame.tier = code->wasm_tier;
        frame.is_stub = !code->wasm_tier;
        return script_stack_add(stack, code->name, frame);
    }
    if (code->kind == V8_CODE_REGEXP) {
        const struct v8_code *regexp = identify_regexp(reader, code, native[1].sp);
        return !regexp || script_stack_add(stack, regexp->name, frame);
    }
    if (code->tier == V8_BASELINE && slots->bytecode) {
        const struct v8_code *bytecode = identify_bytecode(reader, slots);
        if (!bytecode)
            return true;
        code->function = bytecode->function;
    } else if (!code->function || (code->tier == V8_BASELINE && reader->v8->history.reuses_pairs)) {
        return true;
    }
    return v8_code_add_frames(heap, code, (int64_t)(address - code->start), frame, stack);
}

static bool add_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                       const struct runtime_walk *walk, struct script_stack *stack)
{
    struct v8 *v8 = state;
    LOCK(&v8->lock);
    if (cache_limit_is_passed(&v8->limit, cache_size(v8), thread->time))
        forget(v8);
    demand_note(&v8->demand, holding,
                MIN(v8->history.surprises - v8->surprises, holding.needs_to_start));
    v8->surprises = v8->history.surprises;
    v8->heap.memory = memory;
    struct reader reader = {v8, thread, walk->read_stack, walk->context, .now = clock_now()};
    for (size_t i = 0; i + 1 < walk->depth; i++) {
        const struct unwind_frame *native = &walk->frames[i];
        if (!native->sp || native[1].sp <= native->sp)
            continue;
        struct slots slots =
            has_frame(native) ? read_slots(&reader, native->sp, native->fp) : (struct slots){0};
        reader.is_caller = stack->frames.count;
        struct script_frame frame = {.anchor = native->sp, .is_host = true};
        bool is_in_binary = is_in_text(v8, native->pc);
        if (!is_in_binary && (is_in_binary = !walk->is_generated(walk->context, native->pc)))
            map_put(&v8->foreign, native->pc >> PAGE_BITS, reader.now + BINARY_PAUSE);
        if (!(is_in_binary ? add_interpreted(&reader, &slots, i <= 1, frame, stack)
                           : add_generated(&reader, native, &slots, frame, stack))) {
            v8->history.surprises++;
            return stack->frames.count == SCRIPT_STACK_MAX_DEPTH;
        }
    }
    return true;
}

const struct runtime v8_runtime = {
    .name = "V8",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .read = look_ahead,
    .complete = add_frames,
    .is_read_optional = true,
    .find_code = find_code,
    .wants_holding = wants_holding,
};
