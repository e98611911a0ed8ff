#include "runtime/php/frames.h"

#include <sys/param.h>

enum {
    MOST_STEPS = 4 * SCRIPT_STACK_MAX_DEPTH,
    MOST_DELEGATES = 1024,
    HELPER_STACK_SIZE = 2048, // where the C functions that an opline calls save registers
};

struct reading {
    struct php_functions *functions;
    const struct php_layout *layout;
    struct remote *memory;
    const struct runtime_thread *thread;
    struct script_stack *stack;
};

static bool is_on_stack(const struct runtime_thread *thread, uint64_t word)
{
    struct cursor words = cursor_over(thread->stack, MIN(thread->stack_size, HELPER_STACK_SIZE));
    while (words.left >= sizeof word)
        if (cursor_u64(&words) == word)
            return true;
    return false;
}

// The interpreter keeps its opline in a register, and stores it only before what may call or throw.
// So the innermost frame's stored opline can be an old one. It is believed only if a C function
// that has taken over the register has saved that same value.
static uint32_t find_running_line(const struct reading *reading, struct php_function *function,
                                  uint64_t stored)
{
    const struct php_layout *layout = reading->layout;
    const struct runtime_thread *thread = reading->thread;
    if (thread->registers) {
        int number = layout->machine == EM_AARCH64 ? 28 : layout->machine == EM_RISCV ? 19 : 15;
        uint64_t live = thread->registers[number];
        uint32_t line =
            php_functions_line(reading->functions, layout, reading->memory, function, live);
        if (line)
            return line;
    }
    return !php_is_hybrid(layout) || is_on_stack(thread, stored)
               ? php_functions_line(reading->functions, layout, reading->memory, function, stored)
               : 0;
}

// The frames below that of a fiber's start belong to the native stack that resumed it.
static bool is_bottom_of_fiber(const struct reading *reading, uint64_t frame)
{
    const struct php_layout *layout = reading->layout;
    uint64_t fiber = remote_u64(reading->memory, layout->globals + layout->globals_fiber);
    return fiber && remote_u64(reading->memory, fiber + layout->fiber_bottom) == frame;
}

static bool add_frame(const struct reading *reading, uint64_t frame, bool is_entry)
{
    const struct php_layout *layout = reading->layout;
    struct remote *memory = reading->memory;
    struct script_stack *stack = reading->stack;
    uint64_t opline = remote_u64(memory, frame + layout->frame_opline);
    struct php_function *function =
        php_functions_find(reading->functions, layout, memory,
                           remote_u64(memory, frame + layout->frame_function), opline);
    if (!function || !function->shown)
        return function;
    struct script_frame added = {.anchor = is_entry && function->is_user ? PHP_ENTRY : 0};
    if (function->is_user)
        added.line = stack->frames.count
                         ? php_functions_line(reading->functions, layout, memory, function, opline)
                         : find_running_line(reading, function, opline);
    return script_stack_add(stack, function->shown, added);
}

// Under `yield from`, the innermost generator is run directly, and one placeholder stands for all
// those that wait for it. It lies in the outermost, and each of them points at the next one in.
static bool add_delegators(const struct reading *reading, uint64_t placeholder)
{
    const struct php_layout *layout = reading->layout;
    struct remote *memory = reading->memory;
    uint64_t generator = remote_u64(memory, placeholder + layout->frame_this);
    if (generator + layout->generator_placeholder != placeholder)
        return true;
    uint64_t frames[MOST_DELEGATES];
    size_t count = 0;
    for (uint64_t next; (next = remote_u64(memory, generator + layout->generator_delegate));
         generator = next) {
        if (count == MOST_DELEGATES)
            return false;
        frames[count++] = remote_u64(memory, generator + layout->generator_frame);
    }
    // They stand where the generator that runs does.
    struct script_stack *stack = reading->stack;
    if (!count || !stack->frames.count)
        return true;
    vector_last(&stack->frames).anchor = 0;
    while (count--)
        if (!add_frame(reading, frames[count], count == 0))
            return false;
    return true;
}

bool php_frames_read(struct php_functions *functions, const struct php_layout *layout,
                     struct remote *memory, const struct runtime_thread *thread,
                     struct script_stack *stack)
{
    struct reading reading = {functions, layout, memory, thread, stack};
    php_functions_begin(functions, layout, memory, thread->time);
    uint64_t frame = remote_u64(memory, layout->globals + layout->globals_frame);
    for (int steps = 0; frame; steps++) {
        size_t depth = stack->frames.count;
        uint64_t previous = remote_u64(memory, frame + layout->frame_previous);
        bool is_top = remote_u32(memory, frame + layout->frame_info) & layout->info_top;
        bool is_added = remote_u64(memory, frame + layout->frame_function)
                            ? add_frame(&reading, frame, is_top)
                            : add_delegators(&reading, frame);
        if (!is_added || steps == MOST_STEPS || memory->failed)
            return stack->frames.count == SCRIPT_STACK_MAX_DEPTH;
        frame = stack->frames.count == depth && is_bottom_of_fiber(&reading, frame) ? 0 : previous;
    }
    return !memory->failed;
}
