#include "runtime/ruby/placement.h"

#include "runtime/ruby/frames.h"

// In another binary, a frame is taken for a function's if it is at most this far past its start.
#define LARGEST_FUNCTION 8192

// The script frames from `first` up to `end`, and the walked frames from `low` up to `high` that
// they run in. The frame at `high` is that of `rb_vm_exec`, unless the walk ends there.
struct segment {
    struct script_frame *first, *end;
    size_t low, high;
};

static bool is_ruby(const struct ruby_placement *placement, uint64_t address)
{
    return address - placement->bias - placement->binary->text.start < placement->binary->text.size;
}

// A number that is the same throughout one function of Ruby's binary, and 0 outside that.
static uint64_t function_at(const struct ruby_placement *placement, uint64_t address)
{
    const struct ruby_binary *binary = placement->binary;
    return is_ruby(placement, address)
               ? unwind_next_function(binary->index_bytes, binary->index.size, binary->index.start,
                                      address - placement->bias)
               : 0;
}

void ruby_placement_init(struct ruby_placement *placement, const struct ruby_binary *binary,
                         uint64_t bias)
{
    *placement = (struct ruby_placement){binary, bias,
                                         .jit_stub = script_function_create("Ruby JIT stub", "")};
    placement->vm_exec = binary->vm_exec ? function_at(placement, binary->vm_exec + bias) : 0;
}

void ruby_placement_deinit(struct ruby_placement *placement)
{
    free(placement->jit_stub);
    vector_deinit(&placement->calls);
}

// The outermost walked frame from `low` up to `high` that is in the function at `code`; or `high`.
static size_t find_function(const struct ruby_placement *placement, const struct runtime_walk *walk,
                            size_t low, size_t high, uint64_t code)
{
    uint64_t function = function_at(placement, code);
    for (size_t i = high; code && i-- > low;) {
        uint64_t address = unwind_frame_address(&walk->frames[i]);
        if (function ? function_at(placement, address) == function
                     : address - code < LARGEST_FUNCTION)
            return i;
    }
    return high;
}

// In a stripped binary, `rb_vm_exec` is known as the interpreter's caller.
static void learn_vm_exec(struct ruby_placement *placement, const struct runtime_walk *walk,
                          const struct script_frame *frame)
{
    size_t interpreter = find_function(placement, walk, 0, walk->depth, frame->code_start);
    if (interpreter + 1 < walk->depth)
        placement->vm_exec =
            function_at(placement, unwind_frame_address(&walk->frames[interpreter + 1]));
}

// The outermost generated frame that Ruby itself called, or `high`.
static size_t find_generated(const struct ruby_placement *placement,
                             const struct runtime_walk *walk, size_t low, size_t high)
{
    for (size_t i = high; i-- > low;) {
        uint64_t address = unwind_frame_address(&walk->frames[i]);
        if (!is_ruby(placement, address))
            return walk->is_generated(walk->context, address) ? i : high;
    }
    return high;
}

// The last walked frame has no known extent, so what it runs goes past the end of the walk.
static uint64_t anchor_in(const struct runtime_walk *walk, size_t index)
{
    return index + 1 < walk->depth ? walk->frames[index].sp : walk->is_complete ? 0 : UINT64_MAX;
}

// Returns whether a frame is hosted by the segment's generated code, if it has any.
static bool place_segment(const struct ruby_placement *placement, const struct runtime_walk *walk,
                          struct segment segment, const struct script_frame *innermost)
{
    size_t generated = find_generated(placement, walk, segment.low, segment.high);
    bool has_generated = generated < segment.high, is_hosted = false;
    size_t host = segment.high, limit = segment.high;
    for (struct script_frame *frame = segment.end; frame-- > segment.first;) {
        if (!frame->tier) {
            size_t found = find_function(placement, walk, segment.low, limit, frame->code_start);
            if (found < limit)
                host = (limit = found) + 1;
        } else if (has_generated &&
                   (frame->tier == ruby_compiled || frame == segment.first || !frame[-1].tier)) {
            host = limit = generated;
            is_hosted = frame->is_host = true;
            if (frame->tier != ruby_compiled) // on the way in or out, or under another compiler
                frame->tier = NULL;
            if (frame == innermost) // compiled code stores its place only before a call
                frame->line = 0;
        } else {
            frame->tier = ruby_interpreted;
            size_t low = has_generated ? generated : segment.low;
            if (host == segment.high)
                host = limit = find_function(placement, walk, low, limit, frame->code_start);
        }
        frame->anchor = anchor_in(walk, host);
        frame->code_start = 0;
    }
    return is_hosted || !has_generated;
}

// Generated code still runs for a few instructions after its last frame is gone.
static void add_stub(const struct ruby_placement *placement, uint64_t anchor,
                     struct script_stack *stack)
{
    struct script_frame stub = {.anchor = anchor, .is_host = true, .is_stub = true};
    if (!script_stack_add(stack, placement->jit_stub, stub))
        return;
    stub = vector_last(&stack->frames);
    memmove(stack->frames.items + 1, stack->frames.items, (stack->frames.count - 1) * sizeof stub);
    stack->frames.items[0] = stub;
}

// C methods that no bytecode called, and whose functions were not found, go with their callees.
static void anchor_outermost(const struct runtime_walk *walk, struct script_stack *stack)
{
    uint64_t anchor = walk->frames[0].sp;
    vector_for_each (frame, &stack->frames)
        anchor = frame->anchor = frame->anchor ?: anchor;
}

bool ruby_place(struct ruby_placement *placement, const struct runtime_walk *walk,
                struct script_stack *stack)
{
    if (!walk->depth)
        return !stack->frames.count;
    size_t segments = 0;
    uint64_t on_stack = 0;
    vector_for_each (frame, &stack->frames) {
        if (frame->anchor && !placement->vm_exec)
            learn_vm_exec(placement, walk, frame);
        segments += frame->anchor != 0;
        on_stack = frame->anchor ?: on_stack;
    }
    placement->calls.count = 0;
    for (size_t i = 0; i < walk->depth && placement->vm_exec; i++)
        if (function_at(placement, unwind_frame_address(&walk->frames[i])) == placement->vm_exec)
            vector_push(&placement->calls, i);

    // A segment's first frame is pushed before `rb_vm_exec` is called, and popped before it
    // returns, so the innermost of either may lack the other. While fibers switch, Ruby's frames
    // and the native ones are of different fibers.
    size_t calls = placement->calls.count;
    bool is_whole = walk->is_complete && stack->frames.count < SCRIPT_STACK_MAX_DEPTH;
    if (is_whole && (segments > calls + 1 || calls > segments + 1 ||
                     (on_stack && (!placement->vm_exec ||
                                   runtime_find_host(walk, 0, on_stack) == walk->depth))))
        return false;
    bool is_starting = is_whole && segments > calls, is_ending = is_whole && calls > segments;

    struct script_frame *frames = stack->frames.items, *end = frames + stack->frames.count;
    struct segment segment = {.end = frames};
    size_t call = 0, stub = walk->depth;
    for (bool is_first = true; segment.end < end; is_first = false) {
        segment.first = segment.end;
        if (!(is_first && is_ending))
            while (segment.end < end && !segment.end++->anchor) {
            }
        if (!(is_first && is_starting))
            segment.high = call < calls ? placement->calls.items[call++] : walk->depth;
        if (!place_segment(placement, walk, segment, frames) && segment.end == frames)
            stub = find_generated(placement, walk, segment.low, segment.high);
        segment.low = segment.high + (segment.high < walk->depth && !(is_first && is_starting));
    }
    anchor_outermost(walk, stack);
    if (stub + 1 < walk->depth)
        add_stub(placement, walk->frames[stub].sp, stack);
    return true;
}
