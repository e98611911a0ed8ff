#include "runtime/luajit/calls.h"

// Below a frame's base lie its closure and its link. A link is the caller's pc, or else a distance
// to the caller's base with a kind in its low bits. A metamethod's frame has two more slots.
enum {
    SLOT = 8,
    LINK_DEPTH = SLOT,
    CLOSURE_DEPTH = 2 * SLOT,
    CONTINUATION_PC_DEPTH = 3 * SLOT,
    CONTINUATION_DEPTH = 4 * SLOT,
};

// Where the interpreter keeps them, by DWARF number.
enum {
    REGISTER_BASE = 1,
    REGISTER_PC = 3,
    REGISTER_SAVED = 6,
};

enum {
    MOST_STEPS = 4 * SCRIPT_STACK_MAX_DEPTH,
    MOST_CALLS = SCRIPT_STACK_MAX_DEPTH,
    MOST_PUSHES = 6, // of registers, by a C function
};

struct reading {
    struct luajit_call_sites *sites;
    const struct luajit_layout *layout;
    struct remote *memory;
    const struct runtime_thread *thread;
    struct buffer *out;
    uint64_t lua_thread; // the one that runs
    struct luajit_chain chain;
    uint64_t last_cframe;
    unsigned steps;
};

// The innermost frame.
struct position {
    uint64_t base, pc;
    bool is_leaving; // its closure may have been overwritten by a result
};

bool luajit_is_global(struct remote *memory, uint64_t address)
{
    // It lies just after its main thread.
    enum {
        LARGEST_THREAD = 256
    };
    if (!address || address % SLOT || address >> 47)
        return false;
    uint64_t thread = remote_u64(memory, address + LUAJIT_GLOBAL_MAIN_THREAD);
    bool is_global = address - thread <= LARGEST_THREAD &&
                     luajit_has_type(memory, thread, LUAJIT_TYPE_THREAD) &&
                     remote_u64(memory, thread + LUAJIT_THREAD_GLOBAL) == address;
    memory->failed = false;
    return is_global;
}

// ---- Native frames ----

static uint64_t native_word(const struct reading *reading, uint64_t address)
{
    struct cursor copy = cursor_over(reading->thread->stack, reading->thread->stack_size);
    cursor_bytes(&copy, address - reading->thread->sp);
    uint64_t word = cursor_u64(&copy);
    return copy.failed ? remote_u64(reading->memory, address) : word;
}

static uint64_t cframe_of(const struct reading *reading, uint64_t lua_thread)
{
    return remote_u64(reading->memory, lua_thread + LUAJIT_THREAD_CFRAME) &
           ~(uint64_t)LUAJIT_CFRAME_FLAGS;
}

// Skips those that only protect a C function, such as the parser or the compiler.
static uint64_t enter_cframe(struct reading *reading, uint64_t cframe)
{
    for (; (cframe &= ~(uint64_t)LUAJIT_CFRAME_FLAGS) && ++reading->steps < MOST_STEPS;
         cframe = native_word(reading, cframe + LUAJIT_CFRAME_PREVIOUS)) {
        reading->chain.cframe_count++;
        reading->last_cframe = cframe;
        if ((int32_t)native_word(reading, cframe + LUAJIT_CFRAME_RESULTS) >= 0)
            break;
    }
    return cframe;
}

// ---- Lua's frames ----

static uint64_t closure_at(const struct reading *reading, uint64_t base)
{
    return luajit_object(remote_u64(reading->memory, base - CLOSURE_DEPTH), LUAJIT_TYPE_CLOSURE);
}

// A call instruction names the slot that holds the closure.
static uint64_t base_of_caller(uint64_t base, uint32_t instruction)
{
    return base - CLOSURE_DEPTH - (uint64_t)(instruction >> 8 & 0xff) * SLOT;
}

static bool add_call(struct reading *reading, uint64_t base, struct luajit_call call)
{
    // An error handler is called from a frame that has the thread in place of a closure.
    if (!(call.closure = closure_at(reading, base)))
        return luajit_object(remote_u64(reading->memory, base - CLOSURE_DEPTH), LUAJIT_TYPE_THREAD);
    if (!call.is_trusted) {
        call.function = luajit_identify_closure(reading->memory, call.closure);
        if (!call.function.key ||
            (call.instruction && call.pc - call.function.proto > call.function.size))
            return false;
        if (call.instruction)
            luajit_call_sites_note(reading->sites,
                                   (struct luajit_call_site){.pc = call.pc,
                                                             .instruction = call.instruction,
                                                             .function = call.function},
                                   reading->thread->time);
    }
    buffer_append(reading->out, &call, sizeof call);
    reading->chain.call_count++;
    return true;
}

// Moves `call` on to the caller of the frame at `base`, and returns that caller's base, or 0.
static uint64_t follow_link(struct reading *reading, uint64_t base, struct luajit_call *call)
{
    struct remote *memory = reading->memory;
    *call = (struct luajit_call){.cframe = call->cframe};
    uint64_t link = remote_u64(memory, base - LINK_DEPTH);
    if (link % SLOT == LUAJIT_LINK_VARARG) { // the frame was copied above its extra arguments
        base -= link - LUAJIT_LINK_VARARG;
        link = remote_u64(memory, base - LINK_DEPTH);
    }
    if (link % 4 == LUAJIT_LINK_LUA) {
        const struct luajit_call_site *site =
            luajit_call_sites_find(reading->sites, link, reading->thread->time);
        call->pc = link;
        call->instruction = site ? site->instruction : remote_u32(memory, link - 4);
        call->is_trusted = site != NULL;
        if (site)
            call->function = site->function;
        return base_of_caller(base, call->instruction);
    }
    bool is_continued = link % SLOT == LUAJIT_LINK_CONTINUATION;
    if (is_continued)
        call->pc = remote_u64(memory, base - CONTINUATION_PC_DEPTH);
    if (link % 4 == LUAJIT_LINK_C ||
        (is_continued &&
         remote_u64(memory, base - CONTINUATION_DEPTH) == LUAJIT_CONTINUATION_CALLBACK)) {
        call->cframe =
            enter_cframe(reading, native_word(reading, call->cframe + LUAJIT_CFRAME_PREVIOUS));
        call->pc = call->cframe ? native_word(reading, call->cframe + LUAJIT_CFRAME_PC) : 0;
    }
    return link >= SLOT && link < base ? base - (link - link % SLOT) : 0;
}

static bool add_stack(struct reading *reading, uint64_t lua_thread, struct position position)
{
    struct remote *memory = reading->memory;
    uint64_t bottom = remote_u64(memory, lua_thread + LUAJIT_THREAD_STACK) + CLOSURE_DEPTH;
    uint64_t base = position.base;
    struct luajit_call call = {.pc = position.pc,
                               .cframe = enter_cframe(reading, cframe_of(reading, lua_thread))};
    if (position.is_leaving && base > bottom && call.cframe)
        base = follow_link(reading, base, &call);
    for (; base > bottom && reading->chain.call_count < MOST_CALLS;
         base = follow_link(reading, base, &call))
        if (++reading->steps >= MOST_STEPS || !call.cframe || memory->failed ||
            !add_call(reading, base, call))
            return false;
    return !memory->failed &&
           (reading->chain.call_count == MOST_CALLS || (base == bottom && !call.cframe));
}

// A coroutine has no link to the one that resumed it. If Lua did that, the VM called itself. If C
// did, only the main thread can be found.
static uint64_t find_resumer(const struct reading *reading)
{
    uint64_t above = reading->last_cframe + LUAJIT_CFRAME_SIZE;
    uint64_t resumer =
        luajit_is_in_vm(reading->layout, native_word(reading, above - SLOT))
            ? native_word(reading, above + LUAJIT_CFRAME_THREAD)
            : remote_u64(reading->memory, reading->chain.global + LUAJIT_GLOBAL_MAIN_THREAD);
    return cframe_of(reading, resumer) >= above ? resumer : 0;
}

static void add_chain(struct reading *reading, struct position position, uint64_t saved_base)
{
    size_t start = reading->out->size;
    struct luajit_chain *chain = &reading->chain;
    chain->saved_base = saved_base;
    chain->call_count = chain->cframe_count = reading->steps = 0;
    buffer_append(reading->out, chain, sizeof *chain);
    for (uint64_t lua_thread = reading->lua_thread; lua_thread && chain->call_count < MOST_CALLS;) {
        if (!add_stack(reading, lua_thread, position) || ++reading->steps >= MOST_STEPS) {
            reading->out->size = start;
            reading->memory->failed = false;
            return;
        }
        if ((lua_thread = find_resumer(reading)))
            position = (struct position){
                .base = remote_u64(reading->memory, lua_thread + LUAJIT_THREAD_BASE)};
    }
    memcpy(reading->out->bytes + start, chain, sizeof *chain);
}

// ---- The innermost frame ----

static bool may_be_base(const struct reading *reading, uint64_t address)
{
    uint64_t offset = address - reading->chain.stack;
    return offset >= CLOSURE_DEPTH && offset < reading->chain.stack_size && offset % SLOT == 0;
}

static bool is_lua(const struct reading *reading, uint64_t closure)
{
    return remote_number(reading->memory, closure + LUAJIT_CLOSURE_KIND, 1) == LUAJIT_KIND_LUA;
}

// Whether the frame at `base` is of a Lua function that has `pc` in its bytecode.
static bool runs(const struct reading *reading, uint64_t base, uint64_t pc)
{
    uint64_t closure = may_be_base(reading, base) ? closure_at(reading, base) : 0;
    if (!closure || !is_lua(reading, closure))
        return false;
    uint64_t bytecode = remote_u64(reading->memory, closure + LUAJIT_CLOSURE_BYTECODE);
    uint64_t count = remote_u32(reading->memory, bytecode - LUAJIT_PROTO_HEADER_SIZE +
                                                     LUAJIT_PROTO_INSTRUCTION_COUNT);
    return pc - bytecode <= 4 * count;
}

// A call or a return changes the two registers one after the other.
static bool locate(const struct reading *reading, uint64_t base, uint64_t pc,
                   struct position *position)
{
    if (!may_be_base(reading, base))
        return false;
    *position = (struct position){.base = base, .pc = pc};
    if (runs(reading, base, pc))
        return true;
    uint64_t closure = closure_at(reading, base);
    bool is_built_in = closure && !is_lua(reading, closure);
    if (pc / SLOT == remote_u64(reading->memory, base - LINK_DEPTH) / SLOT) {
        position->is_leaving = !is_built_in;
        return true;
    }
    uint64_t caller = base_of_caller(base, remote_u32(reading->memory, pc - 4));
    reading->memory->failed = false;
    if (!runs(reading, caller, pc))
        return is_built_in;
    position->base = caller;
    return true;
}

// While the VM enters or leaves a coroutine, its registers are of neither. The function that does
// the resuming has stored its base, and `coroutine.resume` then moves the register up by a slot.
static bool is_switching(const struct reading *reading, uint64_t stored_base)
{
    uint64_t closure = closure_at(reading, stored_base);
    uint64_t current =
        remote_u64(reading->memory, reading->chain.global + reading->layout->current_thread);
    return closure && !is_lua(reading, closure) &&
           (current != reading->lua_thread ||
            cframe_of(reading, reading->lua_thread) != reading->thread->sp ||
            reading->thread->registers[REGISTER_BASE] == stored_base + SLOT);
}

// Around the call of a helper, the base is in the frame pointer, or stored while that holds the
// thread.
static void add_interpreted(struct reading *reading, uint64_t stored_base)
{
    const uint64_t *registers = reading->thread->registers;
    uint64_t saved = registers[REGISTER_SAVED], pc = registers[REGISTER_PC];
    struct position position;
    if (!locate(reading, registers[REGISTER_BASE], pc, &position) &&
        !locate(reading, saved == reading->lua_thread ? stored_base : saved, pc, &position)) {
        if (!is_switching(reading, stored_base))
            return;
        position = (struct position){.base = stored_base};
    }
    add_chain(reading, position, 0);
}

static void add_helped(struct reading *reading, uint64_t stored_base)
{
    const struct runtime_thread *thread = reading->thread;
    uint64_t cframe = cframe_of(reading, reading->lua_thread);
    uint64_t pc = thread->registers ? thread->registers[REGISTER_PC] : 0;

    // The frame pointer is still in its register, or among those that the helper pushed.
    uint64_t words[1 + MOST_PUSHES] = {thread->registers ? thread->registers[REGISTER_SAVED] : 0};
    for (uint64_t i = 1; i <= MOST_PUSHES && cframe - SLOT - i * SLOT >= thread->sp; i++)
        words[i] = native_word(reading, cframe - SLOT - i * SLOT);
    reading->chain.is_in_helper = true;
    array_for_each (word, words)
        if (may_be_base(reading, *word) && closure_at(reading, *word))
            add_chain(reading, (struct position){.base = *word, .pc = pc}, *word);

    if (!runs(reading, stored_base, pc))
        pc = native_word(reading, cframe + LUAJIT_CFRAME_PC);
    add_chain(reading, (struct position){.base = stored_base, .pc = pc}, 0);
}

// A coroutine that has yielded stays the current one until the function that resumed it returns.
static uint64_t find_lua_thread(const struct reading *reading)
{
    struct remote *memory = reading->memory;
    uint64_t global = reading->chain.global, sp = reading->thread->sp;
    uint64_t current = remote_u64(memory, global + reading->layout->current_thread);
    if (current && cframe_of(reading, current))
        return current;
    for (uint64_t cframe = sp; cframe <= sp + LUAJIT_CFRAME_SIZE; cframe += SLOT) {
        uint64_t resumer = native_word(reading, cframe + LUAJIT_CFRAME_THREAD);
        bool is_found = luajit_is_in_vm(reading->layout, reading->thread->pc) &&
                        cframe_of(reading, resumer) == cframe;
        memory->failed = false;
        if (is_found)
            return resumer;
    }
    return remote_u64(memory, global + LUAJIT_GLOBAL_MAIN_THREAD);
}

void luajit_calls_read(struct luajit_call_sites *sites, const struct luajit_layout *layout,
                       struct remote *memory, const struct runtime_thread *thread, uint64_t global,
                       struct buffer *out)
{
    const uint64_t largest_native_stack = UINT64_C(1) << 30;
    struct reading reading = {sites, layout, memory, thread, out, .chain.global = global};
    reading.lua_thread = find_lua_thread(&reading);
    if (cframe_of(&reading, reading.lua_thread) - thread->sp > largest_native_stack)
        return;

    reading.chain.stack = remote_u64(memory, reading.lua_thread + LUAJIT_THREAD_STACK);
    reading.chain.stack_size =
        (uint64_t)remote_u32(memory, reading.lua_thread + LUAJIT_THREAD_STACK_SIZE) * SLOT;
    uint64_t stored_base = remote_u64(memory, reading.lua_thread + LUAJIT_THREAD_BASE);
    uint64_t trace_base = layout->traces ? remote_u64(memory, global + layout->trace_base) : 0;
    reading.chain.is_in_trace = trace_base != 0;
    if (trace_base)
        add_chain(&reading, (struct position){.base = trace_base}, 0);
    else if (thread->registers && luajit_is_in_vm(layout, thread->pc))
        add_interpreted(&reading, stored_base);
    else
        add_helped(&reading, stored_base);
}
