#include "runtime/cpython/cpython.h"

#include "runtime/cpython/code.h"
#include "runtime/cpython/threads.h"

enum {
    INSTRUCTION_SIZE = 2,
    REFERENCE_TAGS = 3,      // the low bits of a frame's pointer to its code, from 3.14
    THREAD_STATE_SIZE = 512, // at most, in 3.10
    MOST_STEPS = 4 * SCRIPT_STACK_MAX_DEPTH,
};

// A frame's notes: the address of its code object if that was trusted, and its identity.
enum {
    TRUSTED_CODE,
    IDENTITY,
};

struct cpython {
    struct cpython_heap heap, later_heap; // for `read`, and for `complete`
    struct cpython_threads threads;
    struct cpython_codes codes;
    VECTOR(uint64_t) anchors;
};

static void *recognize(struct elf_file *binary, struct error *error)
{
    return cpython_layout_find(binary, error);
}

static void *attach(const void *layout, uint64_t bias)
{
    struct cpython *python = must_allocate(1, sizeof *python);
    python->heap.layout = *(const struct cpython_layout *)layout;
    python->heap.layout.runtime += bias;
    python->later_heap = python->heap;
    return python;
}

static void detach(void *state)
{
    struct cpython *python = state;
    vector_deinit(&python->threads.states);
    cpython_codes_deinit(&python->codes);
    vector_deinit(&python->anchors);
    free(python);
}

// ---- Frames ----

// The index of the frame's instruction, which is negative before its first.
static int64_t read_instruction(const struct cpython_heap *heap, uint64_t frame, uint64_t code)
{
    const struct cpython_layout *layout = &heap->layout;
    if (!layout->code_bytecode)
        return (int32_t)remote_u32(heap->memory, frame + layout->frame_instruction);
    uint64_t bytecode = code + layout->code_bytecode;
    // Without the GIL, each thread specialises a copy of its own. Their list starts with its
    // length.
    uint32_t copy = layout->frame_bytecode_copy
                        ? remote_u32(heap->memory, frame + layout->frame_bytecode_copy)
                        : 0;
    if (copy)
        bytecode =
            remote_u64(heap->memory, remote_u64(heap->memory, code + layout->code_bytecode_copies) +
                                         (UINT64_C(1) + copy) * sizeof code);
    return (int64_t)(remote_u64(heap->memory, frame + layout->frame_instruction) - bytecode) /
           INSTRUCTION_SIZE;
}

static uint8_t owner_of(const struct cpython_heap *heap, uint64_t frame)
{
    return heap->layout.frame_owner
               ? remote_number(heap->memory, frame + heap->layout.frame_owner, 1)
               : 0;
}

static bool is_entry(const struct cpython_heap *heap, uint64_t frame)
{
    return heap->layout.owner_entry && owner_of(heap, frame) >= heap->layout.owner_entry;
}

// CPython itself shows no frame that is still being set up, nor those that only tidy up after a
// call.
static bool add_frame(struct cpython *python, uint64_t frame, struct script_stack *stack)
{
    struct cpython_heap *heap = &python->heap;
    uint64_t address =
        remote_u64(heap->memory, frame + heap->layout.frame_code) & ~(uint64_t)REFERENCE_TAGS;
    struct cpython_code *code = cpython_codes_find(&python->codes, heap, address, frame);
    if (!code)
        return false;
    int64_t instruction = read_instruction(heap, frame, address);
    if (instruction < code->first_traceable &&
        (!heap->layout.frame_owner || owner_of(heap, frame) != heap->layout.owner_generator))
        return true;
    uint32_t line = instruction >= 0 && instruction < INT32_MAX
                        ? cpython_code_line(code, heap->layout.minor, instruction)
                        : 0;
    uint64_t trusted = code->checked == python->codes.sample ? 0 : address;
    return script_stack_add(
        stack, code->function,
        (struct script_frame){.line = line, .notes = {trusted, code->identity}});
}

static void anchor_last(struct script_stack *stack, uint64_t anchor)
{
    if (stack->frames.count && !vector_last(&stack->frames).anchor)
        vector_last(&stack->frames).anchor = anchor;
}

// Adds the frames from `frame` up to `end`, which may be 0. Each entry frame lies in the native
// frame that runs those before it.
static bool add_frames(struct cpython *python, uint64_t frame, uint64_t end,
                       struct script_stack *stack)
{
    struct cpython_heap *heap = &python->heap;
    for (int steps = 0; frame != end;
         frame = remote_u64(heap->memory, frame + heap->layout.frame_previous)) {
        if (!frame || ++steps > MOST_STEPS || heap->memory->failed)
            return false;
        if (is_entry(heap, frame))
            anchor_last(stack, frame);
        else if (!add_frame(python, frame, stack))
            return stack->frames.count == SCRIPT_STACK_MAX_DEPTH;
    }
    return !heap->memory->failed;
}

// In 3.11 and 3.12 each call of the interpreter points at its innermost frame.
static bool add_by_cframes(struct cpython *python, uint64_t state, struct script_stack *stack)
{
    const struct cpython_layout *layout = &python->heap.layout;
    struct remote *memory = python->heap.memory;
    uint64_t cframe = remote_u64(memory, state + layout->thread_cframe);
    for (int steps = 0; steps < MOST_STEPS && stack->frames.count < SCRIPT_STACK_MAX_DEPTH;
         steps++) {
        uint64_t previous = remote_u64(memory, cframe + layout->cframe_previous);
        if (!previous) // it is the one inside the thread's state
            return !memory->failed;
        size_t before = stack->frames.count;
        if (!add_frames(python, remote_u64(memory, cframe + layout->cframe_frame),
                        remote_u64(memory, previous + layout->cframe_frame), stack)) {
            // The innermost call links itself in just before it sets that pointer.
            if (steps)
                return false;
            stack->frames.count = before;
            memory->failed = false;
        }
        anchor_last(stack, cframe);
        cframe = previous;
    }
    return stack->frames.count == SCRIPT_STACK_MAX_DEPTH;
}

// In 3.10 each frame has a call of the interpreter to itself. The innermost may lack either.
static bool add_paired(struct cpython *python, uint64_t state, struct script_stack *stack)
{
    const struct cpython_layout *layout = &python->heap.layout;
    struct remote *memory = python->heap.memory;
    python->anchors.count = 0;
    // The list ends at one inside the thread's state, whose link 3.10 never sets.
    for (uint64_t cframe = remote_u64(memory, state + layout->thread_cframe);
         cframe && cframe - state >= THREAD_STATE_SIZE && python->anchors.count < MOST_STEPS;
         cframe = remote_u64(memory, cframe + layout->cframe_previous))
        vector_push(&python->anchors, cframe);
    size_t first = stack->frames.count, left = python->anchors.count;
    if (!add_frames(python, remote_u64(memory, state + layout->thread_frame), 0, stack))
        return false;
    if (stack->frames.count == SCRIPT_STACK_MAX_DEPTH && left > stack->frames.count - first)
        left = stack->frames.count - first;
    for (size_t i = stack->frames.count; i > first && left;)
        stack->frames.items[--i].anchor = python->anchors.items[--left];
    return true;
}

static bool add_state(struct cpython *python, uint64_t state, struct script_stack *stack)
{
    const struct cpython_layout *layout = &python->heap.layout;
    if (!layout->thread_cframe)
        return add_frames(python, cpython_current_frame(&python->heap, state), 0, stack);
    return layout->thread_frame ? add_paired(python, state, stack)
                                : add_by_cframes(python, state, stack);
}

static bool read_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                        struct script_stack *stack)
{
    struct cpython *python = state;
    python->heap.memory = memory;
    python->codes.sample++;
    uint64_t states[CPYTHON_MAX_STATES];
    size_t count = cpython_threads_find(&python->threads, &python->heap, thread, states);
    // The newest interpreter is listed first, and is the one that the others called.
    for (size_t i = 0; i < count; i++)
        if (!add_state(python, states[i], stack))
            return false;
    return !memory->failed;
}

// With perf's trampolines on, a piece of generated code calls the interpreter for each function,
// and a perf map names it. The function's frame takes its place.
static void replace_trampolines(const struct runtime_walk *walk, struct script_stack *stack)
{
    size_t host = 0;
    vector_for_each (frame, &stack->frames) {
        if (frame->anchor && host < walk->depth)
            host = runtime_find_host(walk, host, frame->anchor);
        if (frame->anchor && host + 2 < walk->depth &&
            walk->is_generated(walk->context, walk->frames[host + 1].pc)) {
            frame->anchor = walk->frames[host + 1].sp;
            frame->is_host = true;
        }
    }
}

static bool complete(void *state, struct remote *memory, const struct runtime_thread *thread,
                     const struct runtime_walk *walk, struct script_stack *stack)
{
    struct cpython *python = state;
    python->later_heap.memory = memory;
    vector_for_each (frame, &stack->frames)
        if (frame->notes[TRUSTED_CODE] &&
            !cpython_codes_confirm(&python->codes, &python->later_heap, frame->notes[TRUSTED_CODE],
                                   frame->notes[IDENTITY], thread->time))
            return false;
    replace_trampolines(walk, stack);
    return true;
}

const struct runtime cpython_runtime = {
    .name = "CPython",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .read = read_frames,
    .complete = complete,
};
