#include "runtime/hotspot/hotspot.h"

#include "base/clock.h"
#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/caller.h"
#include "runtime/hotspot/continuation.h"
#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/method.h"
#include "runtime/hotspot/processor.h"
#include "runtime/hotspot/stubs.h"

// What has not been on a sampled stack for this long is freed.
#define CACHE_LIFE (30 * SECOND)

enum {
    LAST_C1_LEVEL = 3,
    MAX_CACHED_SIZE = 256 << 20,
};

struct state {
    struct hotspot_jvm jvm;
    struct hotspot_continuations continuations;
    struct script_function *unknown, *interpreter;
    uint64_t next_sweep;
};

// One frame being named.
struct naming {
    struct state *state;
    struct script_stack *stack;
    const struct unwind_frame *frame;
    uint32_t host; // the index of the walked frame that it is or, if it is frozen, is called by
    bool is_frozen;
    const uint64_t *registers; // only for the leaf
    bool (*read_stack)(void *context, uint64_t address, uint64_t *word);
    void *context;
};

static void *recognize(struct elf_file *binary, struct error *error)
{
    return hotspot_binary_find(binary,
                               binary->machine == EM_X86_64    ? &hotspot_x86_64
                               : binary->machine == EM_AARCH64 ? &hotspot_aarch64
                                                               : NULL,
                               error);
}

static void *attach(const void *layout, uint64_t bias)
{
    struct state *state = must_allocate(1, sizeof *state);
    state->jvm.binary = *(const struct hotspot_binary *)layout;
    state->jvm.bias = bias;
    state->unknown = script_function_create("[unknown Java code]", "");
    state->interpreter = script_function_create("Interpreter", "");
    return state;
}

static void forget_before(struct hotspot_jvm *jvm, uint64_t time)
{
    hotspot_methods_forget(jvm, time);
    hotspot_blobs_forget(jvm, time);
}

static void sweep(struct state *state, uint64_t time)
{
    if (state->jvm.cached_size > MAX_CACHED_SIZE) {
        forget_before(&state->jvm, UINT64_MAX);
    } else if (time >= state->next_sweep && time > CACHE_LIFE) {
        state->next_sweep = time + CACHE_LIFE;
        forget_before(&state->jvm, time - CACHE_LIFE);
    }
}

static void detach(void *context)
{
    struct state *state = context;
    forget_before(&state->jvm, UINT64_MAX);
    hotspot_interpreter_destroy(state->jvm.interpreter);
    hotspot_stubs_forget(&state->jvm);
    hotspot_continuations_deinit(&state->continuations);
    free(state->unknown);
    free(state->interpreter);
    free(state);
}

static void add(const struct naming *naming, const struct script_function *function,
                struct script_frame frame)
{
    frame.is_host = !naming->is_frozen;
    frame.is_placed = true;
    frame.host = naming->host;
    script_stack_add(naming->stack, function, frame);
}

static void add_unknown(const struct naming *naming)
{
    add(naming, naming->state->unknown, (struct script_frame){.is_unnamed = true});
}

static uint64_t read_slot(const struct naming *naming, int64_t slot)
{
    uint64_t word = 0, address = naming->frame->fp + slot * sizeof word;
    return naming->read_stack(naming->context, address, &word) ? word : 0;
}

// A frame that deoptimisation has yet to fill in has no method, and fails this check.
static const struct hotspot_method *method_of_frame(const struct naming *naming)
{
    struct hotspot_jvm *jvm = &naming->state->jvm;
    uint64_t address = read_slot(naming, HOTSPOT_SLOT_METHOD);
    uint64_t pool_cache = read_slot(naming, hotspot_pool_cache_slot(jvm));
    const struct hotspot_method *method = hotspot_method_at(jvm, address, 0);
    if (method && method->pool_cache != pool_cache)
        method = hotspot_method_at(jvm, address, jvm->time);
    return method && method->pool_cache == pool_cache ? method : NULL;
}

static void add_interpreted(const struct naming *naming, enum hotspot_phase phase)
{
    struct hotspot_jvm *jvm = &naming->state->jvm;
    const unsigned version = jvm->binary.version;
    const struct hotspot_processor *processor = jvm->binary.processor;
    const uint64_t *registers = naming->registers;
    const int64_t bytecode_slot = hotspot_bytecode_slot(jvm);
    bool is_whole = phase == HOTSPOT_RUNNING &&
                    naming->frame->sp <= naming->frame->fp + bytecode_slot * sizeof(uint64_t);
    bool is_entering = !is_whole && phase >= HOTSPOT_ENTERING && phase <= HOTSPOT_RUNNING;
    if (!is_whole && !(is_entering && registers)) {
        add(naming, naming->state->interpreter, (struct script_frame){.is_stub = true});
        return;
    }
    const struct hotspot_method *method =
        is_whole ? method_of_frame(naming)
                 : hotspot_method_at(jvm, registers[processor->method_register], jvm->time);
    if (!method) {
        add_unknown(naming);
        return;
    }
    // The frame has the bytecode of its last call, and a register the current one.
    uint64_t index = is_whole ? read_slot(naming, bytecode_slot) - method->bytecode : 0;
    uint64_t current =
        registers ? registers[processor->bytecode_register] - method->bytecode : index;
    if (is_whole && current < method->bytecode_size)
        index = current;
    add(naming, method->function,
        (struct script_frame){
            .line = index < method->bytecode_size ? hotspot_method_line(method, index, version) : 0,
            .tier = method->bytecode_size ? "interpreted" : "native"});
}

// The innermost scope of a frame in compiled code, or 0 where only the method itself runs.
static uint32_t find_scope(const struct naming *naming, const struct hotspot_blob *blob)
{
    const struct unwind_frame *frame = naming->frame;
    uint64_t pc = frame->pc + !frame->is_return_address;
    if (hotspot_blob_is_deopt_handler(blob, frame->pc) &&
        !naming->read_stack(naming->context, frame->sp + blob->original_pc_offset, &pc))
        return 0;
    const struct hotspot_point *point =
        pc > blob->frame_complete ? hotspot_blob_next_point(blob, pc) : NULL;
    return point ? point->scope : 0;
}

static void add_nmethod(const struct naming *naming, const struct hotspot_blob *blob)
{
    struct hotspot_jvm *jvm = &naming->state->jvm;
    const unsigned version = jvm->binary.version;
    struct script_frame frame = {
        .tier = blob->kind == HOTSPOT_WRAPPER  ? "native"
                : blob->level <= LAST_C1_LEVEL ? "C1"
                                               : "C2",
        .code_start = blob->code,
        .code_size = blob->code_end - blob->code,
    };
    size_t depth = naming->stack->frames.count;
    struct hotspot_scope scope = {blob->method, .caller = find_scope(naming, blob)};
    do {
        const struct hotspot_method *method = NULL;
        if (!scope.caller || hotspot_blob_read_scope(blob, scope.caller, version, &scope))
            method = hotspot_method_at(jvm, scope.method, blob->read_time);
        if (!method) {
            naming->stack->frames.count = depth;
            add_unknown(naming);
            return;
        }
        struct script_frame call = scope.caller ? (struct script_frame){.is_inlined = true} : frame;
        call.line = hotspot_method_line(method, scope.index, version);
        add(naming, method->function, call);
    } while (scope.caller && naming->stack->frames.count < SCRIPT_STACK_MAX_DEPTH);
}

static void add_stub(const struct naming *naming, const struct hotspot_blob *blob)
{
    const struct hotspot_stub *stub = blob->kind == HOTSPOT_STUB && !blob->frame_size
                                          ? hotspot_stub_at(&naming->state->jvm, naming->frame->pc)
                                          : NULL;
    if (stub)
        add(naming, stub->name,
            (struct script_frame){
                .is_stub = true, .code_start = stub->start, .code_size = stub->end - stub->start});
    else
        add(naming, blob->name, (struct script_frame){.is_stub = true});
}

static void add_frames(const struct naming *naming)
{
    struct hotspot_jvm *jvm = &naming->state->jvm;
    const struct unwind_frame *frame = naming->frame;
    enum hotspot_phase phase =
        hotspot_interpreter_at(jvm, frame->pc, frame->is_return_address).phase;
    if (phase != HOTSPOT_OUTSIDE) {
        add_interpreted(naming, phase);
        return;
    }
    const struct hotspot_blob *blob = hotspot_blob_at(jvm, unwind_frame_address(frame));
    if (blob && blob->kind < HOTSPOT_COMPILED)
        add_stub(naming, blob);
    else if (blob && hotspot_life_covers_sample(jvm, &blob->life))
        add_nmethod(naming, blob);
    else
        add_unknown(naming);
}

// The barrier stands for the frozen frames, and for the method that entered their continuation.
static void add_continuation(struct naming naming)
{
    struct hotspot_continuations *all = &naming.state->continuations;
    struct naming frozen = naming;
    frozen.is_frozen = true;
    frozen.read_stack = hotspot_frozen_word;
    frozen.context = all;
    vector_for_each (frame, &all->frozen) {
        frozen.frame = frame;
        add_frames(&frozen);
    }
    all->frozen.count = 0;
    struct unwind_frame entry = {all->entry_pc, .is_return_address = true};
    naming.frame = &entry;
    add_frames(&naming);
    vector_last(&naming.stack->frames).code_size = 0; // the barrier is not in that code
}

static bool complete(void *context, struct remote *memory, const struct runtime_thread *thread,
                     const struct runtime_walk *walk, struct script_stack *stack)
{
    struct state *state = context;
    script_stack_clear(stack); // its text has the chunks, which the walk has used
    // It is `find_caller` that first meets the JVM's code.
    if (!state->jvm.heap_count || !hotspot_jvm_begin(&state->jvm, memory, thread->time))
        return true;
    sweep(state, thread->time);
    for (const struct unwind_frame *frame = walk->frames; frame < walk->frames + walk->depth;
         frame++) {
        if (!hotspot_jvm_heap_at(&state->jvm, frame->pc))
            continue;
        // The chain of frame pointers passes over compiled methods.
        if (frame->method == UNWIND_BY_CHAIN)
            return false;
        struct naming naming = {state,
                                stack,
                                frame,
                                frame - walk->frames,
                                .registers = frame == walk->frames ? thread->registers : NULL,
                                .read_stack = walk->read_stack,
                                .context = walk->context};
        bool is_barrier = frame->pc == state->jvm.continuation_barrier && frame->is_return_address;
        stack->lacks_callers = is_barrier && !state->continuations.frozen.count;
        if (is_barrier && !stack->lacks_callers)
            add_continuation(naming);
        else
            add_frames(&naming);
    }
    return true;
}

static enum unwind_verdict find_caller(void *context, struct remote *memory, uint64_t time,
                                       const struct unwind_query *query,
                                       struct unwind_frame *caller)
{
    struct state *state = context;
    if (!hotspot_jvm_begin(&state->jvm, memory, time) ||
        !hotspot_jvm_heap_at(&state->jvm, query->frame->pc))
        return UNWIND_CALLER_NOT_MINE;
    const struct hotspot_step step = {&state->jvm, query, query->frame, caller};
    *caller = (struct unwind_frame){0};
    return hotspot_continuations_find_caller(&state->continuations, &step)
               ?: hotspot_find_caller(&step);
}

// For the frames that `find_caller` leaves to the unwinder's reading of the code.
static bool find_code(void *context, struct remote *memory, uint64_t address,
                      struct unwind_code *code)
{
    struct hotspot_jvm *jvm = &((struct state *)context)->jvm;
    if (!hotspot_jvm_heap_at(jvm, address))
        return false;
    jvm->memory = memory;
    if (hotspot_interpreter_at(jvm, address, true).phase != HOTSPOT_OUTSIDE) {
        code->is_returned_to = true;
        return true;
    }
    const struct hotspot_blob *blob = hotspot_blob_at(jvm, address);
    if (blob && blob->kind == HOTSPOT_COMPILED) {
        code->is_returned_to = hotspot_blob_is_deopt_handler(blob, address);
        code->function_start = blob->entry;
        code->function_end = blob->code_end;
    }
    return true;
}

static bool read_chunks(void *context, struct remote *memory, const struct runtime_thread *thread,
                        struct script_stack *stack)
{
    const struct state *state = context;
    hotspot_continuations_read(&state->continuations, state->jvm.binary.processor, memory, thread,
                               &stack->text);
    return true;
}

static void begin_walk(void *context, const struct runtime_thread *thread,
                       const struct script_stack *stack)
{
    hotspot_continuations_begin(&((struct state *)context)->continuations, thread->tid,
                                &stack->text);
}

static bool wants_holding(void *context, struct remote *memory)
{
    (void)memory;
    return ((const struct state *)context)->continuations.demand.is_on;
}

const struct runtime hotspot_runtime = {
    .name = "HotSpot",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .read = read_chunks,
    .complete = complete,
    .is_read_optional = true,
    .find_code = find_code,
    .find_caller = find_caller,
    .begin_walk = begin_walk,
    .wants_holding = wants_holding,
};
