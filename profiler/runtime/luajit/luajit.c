#include "runtime/luajit/luajit.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "base/clock.h"
#include "runtime/luajit/calls.h"
#include "runtime/luajit/names.h"
#include "runtime/luajit/traces.h"

enum {
    REGISTER_DISPATCH = 14,
    SAVED_FP_DEPTH = 16,
    MOST_ROOTS = 64,
};

// The search for names may read one object in this time, and run this far ahead.
#define TIME_PER_OBJECT (50 * MICROSECOND)
#define SEARCH_CREDIT (2 * SECOND)

struct frame {
    struct luajit_function *function;
    uint64_t closure, cframe;
    uint32_t line;
    bool is_inlined;
};

struct luajit {
    struct luajit_layout layout;

    // Nothing static points at a global state. These are the last that threads were seen to use.
    _Atomic uint64_t globals[64];

    struct luajit_call_sites sites; // for `read`

    // For the walking thread.
    struct luajit_functions functions;
    struct luajit_traces traces;
    uint64_t search_time; // by which the searches so far are paid for
    struct buffer held;
    VECTOR(struct frame) frames; // leaf first
    struct script_function *vm;
};

static void *recognize(struct elf_file *binary, struct error *error)
{
    return luajit_layout_find(binary, error);
}

static void *attach(const void *layout, uint64_t bias)
{
    struct luajit *lua = must_allocate(1, sizeof *lua);
    lua->layout = *(const struct luajit_layout *)layout;
    lua->layout.vm += bias;
    lua->vm = script_function_create("lj_vm", "");
    return lua;
}

static void detach(void *state)
{
    struct luajit *lua = state;
    luajit_call_sites_deinit(&lua->sites);
    luajit_functions_deinit(&lua->functions);
    luajit_traces_deinit(&lua->traces);
    buffer_deinit(&lua->held);
    vector_deinit(&lua->frames);
    free(lua->vm);
    free(lua);
}

static _Atomic uint64_t *global_of(struct luajit *lua, const struct runtime_thread *thread)
{
    return &lua->globals[(unsigned)thread->tid % ARRAY_LENGTH(lua->globals)];
}

// Leaves the chains of calls in the stack's text, for `complete` to name. Whether the thread should
// have had any shows only in the walk.
static bool read_calls(void *state, struct remote *memory, const struct runtime_thread *thread,
                       struct script_stack *stack)
{
    struct luajit *lua = state;
    uint64_t global =
        thread->registers ? thread->registers[REGISTER_DISPATCH] - lua->layout.dispatch : 0;
    if (luajit_is_global(memory, global))
        *global_of(lua, thread) = global;
    else if (!luajit_is_global(memory, global = *global_of(lua, thread)))
        return true;
    luajit_calls_read(&lua->sites, &lua->layout, memory, thread, global, &stack->text);
    return true;
}

static bool find_code(void *state, struct remote *memory, uint64_t address,
                      struct unwind_code *code)
{
    struct luajit *lua = state;
    array_for_each (global, lua->globals) {
        const struct luajit_trace *trace =
            *global ? luajit_traces_find(&lua->traces, &lua->layout, memory, *global, address)
                    : NULL;
        if (trace) {
            code->frame_size = luajit_trace_frame_size(trace, address);
            code->saved_fp_depth = SAVED_FP_DEPTH;
            return true;
        }
    }
    return false;
}

// The VM's unwind table gives one size for all of its code, but the handler of a trace's exit runs
// below the trace's spill slots and a copy of the registers. The cframe shows where that ends.
static bool find_lost_caller(void *state, const struct script_stack *held,
                             const struct runtime_walk *walk, struct unwind_frame *caller)
{
    enum {
        LARGEST_FRAME = 4096
    };
    struct luajit *lua = state;
    struct cursor chains = cursor_over(held->text.bytes, held->text.size);
    const struct luajit_chain *chain = cursor_bytes(&chains, sizeof *chain);
    const struct luajit_call *call = cursor_bytes(&chains, sizeof *call);
    const struct unwind_frame *last = &walk->frames[walk->depth - 1];
    if (!call || !chain->call_count || call->cframe - last->sp > LARGEST_FRAME)
        return false;
    bool is_vm = luajit_is_in_vm(&lua->layout, last->pc)
                     ? last->is_return_address || chain->is_in_trace
                     : chain->is_in_trace && walk->is_generated(walk->context, last->pc);
    caller->sp = call->cframe + LUAJIT_CFRAME_SIZE;
    return is_vm && walk->read_stack(walk->context, caller->sp - sizeof caller->pc, &caller->pc) &&
           walk->read_stack(walk->context, caller->sp - SAVED_FP_DEPTH, &caller->fp);
}

// ---- From calls to frames ----

static bool add_call(struct luajit *lua, const struct luajit_call *call)
{
    struct luajit_function *function =
        luajit_functions_of_identity(&lua->functions, &call->function, !call->is_trusted);
    // The compiler patches operations, but not the slot that an instruction names.
    if (!function ||
        (call->instruction &&
         (luajit_function_instruction(function, call->pc) ^ call->instruction) & 0xff00))
        return false;
    vector_push(&lua->frames, (struct frame){function, call->closure, call->cframe,
                                             luajit_function_line(function, call->pc), false});
    return true;
}

static struct luajit_function *function_of(struct luajit *lua, const struct luajit_inlined *call)
{
    return call->closure ? luajit_functions_of_closure(&lua->functions, call->closure)
           : call->pc    ? luajit_functions_of_pc(&lua->functions, call->pc)
                         : NULL;
}

// Between two snapshots, only the calls that both have are certain to be running, and only a line
// that both give. Returns whether there were any; the outermost is the one on the Lua stack.
static bool add_inlined(struct luajit *lua, const struct luajit_trace *trace, uint64_t address,
                        const struct luajit_call *outermost)
{
    const struct luajit_snapshot *before, *after;
    if (!luajit_trace_snapshots(trace, address, &before, &after))
        return false;
    for (size_t i = 0; i < MIN(before->count, after->count); i++) {
        const struct luajit_inlined *one = &trace->calls.items[before->first + i],
                                    *other = &trace->calls.items[after->first + i];
        struct luajit_function *function = function_of(lua, one);
        if (!function || function != function_of(lua, other) ||
            (i == 0 && function->identity.key != outermost->function.key))
            break;
        uint32_t line = luajit_function_line(function, one->pc);
        struct frame frame = {function, one->closure ?: outermost->closure, outermost->cframe,
                              line == luajit_function_line(function, other->pc) ? line : 0, i > 0};
        vector_push(&lua->frames, frame);
        memmove(lua->frames.items + 1, lua->frames.items, i * sizeof frame);
        lua->frames.items[0] = frame;
        if (one->pc != other->pc)
            break;
    }
    return lua->frames.count;
}

static void name_functions(struct luajit *lua, uint64_t time)
{
    uint64_t roots[MOST_ROOTS];
    size_t root_count = 0;
    vector_for_each (frame, &lua->frames) {
        luajit_names_examine(&lua->functions, frame->function);
        if (root_count < MOST_ROOTS)
            roots[root_count++] = frame->closure;
    }
    lua->search_time = MAX(lua->search_time, time);
    vector_for_each (frame, &lua->frames)
        if (!frame->function->is_settled && lua->search_time < time + SEARCH_CREDIT)
            lua->search_time += TIME_PER_OBJECT * luajit_names_search(&lua->functions, roots,
                                                                      root_count, frame->function);
}

// The native frame of the VM is a trace, or has the name of whichever opcode is running. It gets
// one name, so that what it runs is not split by that.
static void add_frames(struct luajit *lua, bool is_in_trace, struct script_stack *stack)
{
    const char *tier = is_in_trace ? "JIT" : "interpreted";
    vector_for_each (frame, &lua->frames) {
        const struct script_function *shown = luajit_function_shown(frame->function);
        if (shown)
            script_stack_add(
                stack, shown,
                (struct script_frame){.line = frame->line,
                                      .is_inlined = frame->is_inlined,
                                      .tier = frame->function->identity.proto ? tier : NULL});
        // How the callers of a trace ran before is not recorded.
        if (frame->function->identity.proto && !frame->is_inlined)
            tier = NULL;
        if (frame == &vector_last(&lua->frames) || frame[1].cframe != frame->cframe)
            script_stack_add(
                stack, lua->vm,
                (struct script_frame){.anchor = frame->cframe, .is_host = true, .is_stub = true});
    }
}

// ---- Checking against the walk ----

// The walked frames that are calls of the VM.
struct vm_frames {
    const struct unwind_frame *innermost;
    size_t caller_count; // of those that have called something
};

static struct vm_frames find_vm_frames(struct luajit *lua, const struct runtime_walk *walk)
{
    struct vm_frames found = {0};
    for (size_t i = 0; i < walk->depth; i++) {
        const struct unwind_frame *frame = &walk->frames[i];
        if (luajit_is_in_vm(&lua->layout, unwind_frame_address(frame))) {
            found.innermost = found.innermost ?: frame;
            found.caller_count += frame->is_return_address;
        }
    }
    return found;
}

static void learn_global(struct luajit *lua, struct remote *memory,
                         const struct runtime_thread *thread, const struct runtime_walk *walk,
                         const struct unwind_frame *frame)
{
    uint64_t lua_thread;
    if (!walk->read_stack(walk->context, frame->sp + LUAJIT_CFRAME_THREAD, &lua_thread))
        return;
    uint64_t global = remote_u64(memory, lua_thread + LUAJIT_THREAD_GLOBAL);
    if (luajit_is_global(memory, global))
        *global_of(lua, thread) = global;
}

// Returns the calls of the chain that the walk bears out, or null.
static const struct luajit_call *choose_chain(struct cursor held, const struct vm_frames *vm,
                                              struct luajit_chain *chain)
{
    uint64_t fp = vm->innermost ? vm->innermost->fp : 0;
    for (const void *header; (header = cursor_bytes(&held, sizeof *chain));) {
        memcpy(chain, header, sizeof *chain);
        const struct luajit_call *calls = cursor_bytes(&held, chain->call_count * sizeof *calls);
        bool is_saved = chain->is_in_helper && fp - chain->stack < chain->stack_size;
        // More calls of the VM than cframes would mean that another state's frames are missing.
        if (chain->saved_base == (is_saved ? fp : 0))
            return vm->caller_count <= chain->cframe_count ||
                           chain->call_count == SCRIPT_STACK_MAX_DEPTH
                       ? calls
                       : NULL;
    }
    return NULL;
}

static bool name_calls(void *state, struct remote *memory, const struct runtime_thread *thread,
                       const struct runtime_walk *walk, struct script_stack *stack)
{
    struct luajit *lua = state;
    struct buffer held = stack->text;
    stack->text = lua->held;
    lua->held = held;
    script_stack_clear(stack);

    struct vm_frames vm = find_vm_frames(lua, walk);
    struct luajit_chain chain;
    const struct luajit_call *calls = choose_chain(cursor_over(held.bytes, held.size), &vm, &chain);
    if (!calls && vm.innermost)
        learn_global(lua, memory, thread, walk, vm.innermost);
    if (!calls || !chain.call_count)
        return calls || !vm.innermost;

    size_t host = runtime_find_host(walk, 0, calls->cframe);
    uint64_t address = host < walk->depth ? unwind_frame_address(&walk->frames[host]) : 0;
    bool is_generated = address && walk->is_generated(walk->context, address);
    if (walk->is_complete && !is_generated && !luajit_is_in_vm(&lua->layout, address))
        return !vm.innermost; // that state runs on another thread
    const struct luajit_trace *trace =
        chain.is_in_trace && is_generated
            ? luajit_traces_find(&lua->traces, &lua->layout, memory, chain.global, address)
            : NULL;

    luajit_functions_begin(&lua->functions, memory);
    lua->frames.count = 0;
    for (size_t i = trace && add_inlined(lua, trace, address, calls); i < chain.call_count; i++)
        if (!add_call(lua, &calls[i]))
            return false;
    name_functions(lua, thread->time);
    add_frames(lua, chain.is_in_trace, stack);
    return true;
}

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .read = read_calls,
    .complete = name_calls,
    .find_code = find_code,
    .find_lost_caller = find_lost_caller,
};
