#include "runtime/php/php.h"

#include "runtime/php/frames.h"
#include "runtime/php/jit_buffer.h"

struct php {
    struct php_layout layout;
    struct php_functions functions; // for `read`

    // For the walking thread.
    struct php_jit_buffer jit;
    struct map call_sites; // the return addresses of calls of `execute_ex` that have been seen
    VECTOR(size_t) hosts;  // the walked frames that are such calls, leaf first
    struct script_function *interpreter;
};

static void *recognize(struct elf_file *binary, struct error *error)
{
    return php_layout_find(binary, error);
}

static void *attach(const void *layout, uint64_t bias)
{
    struct php *php = must_allocate(1, sizeof *php);
    php->layout = *(const struct php_layout *)layout;
    php->layout.globals += bias;
    php->layout.server += bias;
    php->layout.interpreter += bias;
    php->interpreter = script_function_create("execute_ex", "");
    return php;
}

static void detach(void *state)
{
    struct php *php = state;
    php_functions_deinit(&php->functions);
    map_deinit(&php->call_sites);
    vector_deinit(&php->hosts);
    free(php->interpreter);
    free(php);
}

static bool read_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                        struct script_stack *stack)
{
    struct php *php = state;
    return php_frames_read(&php->functions, &php->layout, memory, thread, stack);
}

// On x86-64, `execute_ex` keeps room for the JIT's code, which jumps in and out and has no frame.
static bool find_code(void *state, struct remote *memory, uint64_t address,
                      struct unwind_code *code)
{
    struct php *php = state;
    const struct php_layout *layout = &php->layout;
    if (!php_jit_buffer_holds(&php->jit, address) &&
        !php_jit_buffer_find(&php->jit, memory, code->mapping_start, code->mapping_end))
        return false;
    if (layout->machine != EM_X86_64 || !php_is_hybrid(layout))
        return false;
    code->host_pc = layout->interpreter + layout->interpreter_size / 2;
    if (address < php->jit.stubs_end) {
        code->frame_size = php_jit_saved_size(memory, address + 1);
        code->may_be_called = !code->frame_size;
    }
    return true;
}

// ---- Placing the frames ----

// The compiler moves the rare parts of `execute_ex` to a function without a symbol, and the JIT's
// code can stand in for it. What calls them is the same.
static bool is_host(struct php *php, const struct runtime_walk *walk, size_t index)
{
    const struct php_layout *layout = &php->layout;
    uint64_t address = unwind_frame_address(&walk->frames[index]);
    const struct unwind_frame *caller = index + 1 < walk->depth ? &walk->frames[index + 1] : NULL;
    bool is_interpreter = address - layout->interpreter < layout->interpreter_size;
    if (!caller)
        return is_interpreter;
    if (is_interpreter && walk->is_complete)
        map_put(&php->call_sites, caller->pc, true);
    return is_interpreter || map_get(&php->call_sites, caller->pc) ||
           (php_is_hybrid(layout) && php_jit_buffer_holds(&php->jit, address) &&
            !php_jit_buffer_holds(&php->jit, caller->pc));
}

static void remove_innermost(struct script_stack *stack, size_t count)
{
    stack->frames.count -= count;
    memmove(stack->frames.items, stack->frames.items + count,
            stack->frames.count * sizeof *stack->frames.items);
}

// The index after the first entry frame from `first` on, or 0 if there is none.
static size_t end_of_run(const struct script_stack *stack, size_t first)
{
    for (size_t i = first; i < stack->frames.count; i++)
        if (stack->frames.items[i].anchor == PHP_ENTRY)
            return i + 1;
    return 0;
}

// A host may be compiled code, or have the handler of whichever opline is running inlined in it. It
// gets one name, so that what it runs is not split by that.
static bool name_host(struct php *php, struct script_stack *stack, size_t index, uint64_t anchor)
{
    if (!script_stack_add(
            stack, php->interpreter,
            (struct script_frame){.anchor = anchor, .is_host = true, .is_stub = true}))
        return false;
    struct script_frame *frames = stack->frames.items, added = vector_last(&stack->frames);
    memmove(frames + index + 1, frames + index, (stack->frames.count - 1 - index) * sizeof added);
    frames[index] = added;
    return true;
}

// Whether the JIT's code runs in a host, or was called from it.
static bool is_compiled(const struct php *php, const struct runtime_walk *walk, size_t host)
{
    return php_jit_buffer_holds(&php->jit, walk->frames[host].pc) ||
           (host && php_jit_buffer_holds(&php->jit, walk->frames[host - 1].pc));
}

// Only of a host's innermost PHP function is it known how it runs. Compiled code keeps no opline in
// a register, and stores one only before a call.
static void set_tier(struct script_stack *stack, size_t first, size_t end, bool is_compiled)
{
    size_t i = first;
    while (i + 1 < end && !stack->text.bytes[stack->frames.items[i].file])
        i++;
    stack->frames.items[i].tier = is_compiled ? "JIT" : "interpreted";
    if (is_compiled && i == 0)
        stack->frames.items[i].line = 0;
}

// Each run of frames up to an entry frame belongs to one call of `execute_ex`. The innermost run is
// linked in a little before that call, and unlinked a little before it returns, so the two are
// paired from the root if that was reached.
static bool place_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                         const struct runtime_walk *walk, struct script_stack *stack)
{
    (void)memory;
    struct php *php = state;
    php->hosts.count = 0;
    for (size_t i = 0; i < walk->depth; i++)
        if (is_host(php, walk, i))
            vector_push(&php->hosts, i);
    size_t hosts = php->hosts.count, runs = 0, next_host = 0;
    if (!thread->was_read)
        return false;

    bool is_cut = stack->frames.count == SCRIPT_STACK_MAX_DEPTH;
    vector_for_each (frame, &stack->frames)
        runs += frame->anchor == PHP_ENTRY;
    if (walk->is_complete && !is_cut) {
        if (!hosts) // it may be another thread
            stack->frames.count = 0;
        else if (runs == hosts + 1)
            remove_innermost(stack, end_of_run(stack, 0));
        else if (runs + 1 == hosts)
            next_host = 1;
        else if (runs != hosts)
            return false;
    }

    size_t first = 0;
    for (size_t end; (end = end_of_run(stack, first)); first = end, next_host++) {
        if (next_host >= hosts) {
            stack->frames.items[end - 1].anchor = UINT64_MAX;
            continue;
        }
        size_t host = php->hosts.items[next_host];
        uint64_t anchor = walk->frames[host].sp;
        stack->frames.items[end - 1].anchor = anchor;
        set_tier(stack, first, end, is_compiled(php, walk, host));
        end += name_host(php, stack, end, anchor);
    }
    if (!is_cut) // what is left are built-in functions that no PHP code called
        stack->frames.count = first;
    else if (next_host < hosts)
        vector_last(&stack->frames).anchor = walk->frames[php->hosts.items[next_host]].sp;
    return true;
}

const struct runtime php_runtime = {
    .name = "PHP",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .read = read_frames,
    .complete = place_frames,
    .find_code = find_code,
};
