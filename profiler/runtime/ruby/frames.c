#include "runtime/ruby/frames.h"

#include <sys/param.h>

#include "base/hash.h"

const char ruby_interpreted[] = "interpreted", ruby_compiled[] = "YJIT";

enum {
    TYPE_MASK = 0x7fff0001,
    TYPE_METHOD = 0x11110001,
    TYPE_BLOCK = 0x22220001,
    TYPE_CLASS = 0x33330001,
    TYPE_TOP = 0x44440001,
    TYPE_C_METHOD = 0x55550001,
    TYPE_C_BLOCK = 0x66660001,
    TYPE_EVAL = 0x77770001,
    TYPE_RESCUE = 0x78880001,
    TYPE_DUMMY = 0x79990001,

    FLAG_LOCAL = 0x02,       // the environment is not nested in another
    FLAG_FINISH = 0x20,      // `rb_vm_exec` returns when this frame does
    FLAG_METHOD_BODY = 0x40, // a block that runs as a method

    POINTER_TAGS = 3,
    DEEPEST_NESTING = 256,
    MOST_CONTROLS = 2 * SCRIPT_STACK_MAX_DEPTH,
    LARGEST_COPY = 1 << 20,
};

struct control {
    uint64_t pc, iseq, self, environment, jit_return;
};

// It ends at a frame's environment pointer, and follows the local variables.
struct environment {
    uint64_t method; // or a lexical scope, or the holder of $~ and $_ with either in it, or 0
    uint64_t outer, flags;
};

void ruby_frames_deinit(struct ruby_frames *frames)
{
    ruby_functions_deinit(&frames->functions);
    vector_deinit(&frames->controls);
    vector_deinit(&frames->values);
}

static struct control control_at(const struct ruby_frames *frames, const struct ruby_layout *layout,
                                 size_t index)
{
    const size_t word = sizeof(uint64_t);
    const uint64_t *words = frames->controls.items + index * layout->frame_size / word;
    return (struct control){words[layout->frame_pc / word], words[layout->frame_iseq / word],
                            words[layout->frame_self / word],
                            words[layout->frame_environment / word],
                            words[layout->frame_jit_return / word]};
}

// Control frames grow down from the end of the stack, and values, with most environments, up from
// its start. Returns the number of frames.
static size_t copy_stack(struct ruby_frames *frames, struct ruby_heap *heap, uint64_t context)
{
    const struct ruby_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    uint64_t start = remote_u64(memory, context + layout->context_stack);
    uint64_t end = start + remote_u64(memory, context + layout->context_stack_size) * sizeof start;
    uint64_t top = remote_u64(memory, context + layout->context_frame);
    if (top < start || top > end || (end - top) % layout->frame_size) {
        memory->failed = true;
        return 0;
    }
    size_t count = MIN((end - top) / layout->frame_size, MOST_CONTROLS);
    vector_resize(&frames->controls, count * layout->frame_size / sizeof top);
    if (!count || !remote_read(memory, top, frames->controls.items, count * layout->frame_size))
        return 0;

    size_t words = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = control_at(frames, layout, i).environment - start;
        if (offset < MIN(top - start, LARGEST_COPY))
            words = MAX(words, offset / sizeof offset + 1);
    }
    frames->values_start = start;
    vector_resize(&frames->values, words);
    return !words || remote_read(memory, start, frames->values.items, words * sizeof start) ? count
                                                                                            : 0;
}

enum role {
    HIDDEN,
    C_METHOD,
    BYTECODE,
    INVALID
};

// As in Ruby's backtraces, frames that run no method and no bytecode are hidden. One of them stands
// for an extension library while that is loaded.
static enum role role_of(struct control control, uint64_t flags)
{
    switch (flags & TYPE_MASK) {
    case TYPE_C_METHOD:
        return C_METHOD;
    case TYPE_C_BLOCK:
    case TYPE_DUMMY:
        return HIDDEN;
    case TYPE_TOP:
        return control.pc ? BYTECODE : HIDDEN;
    case TYPE_METHOD:
    case TYPE_BLOCK:
    case TYPE_CLASS:
    case TYPE_EVAL:
    case TYPE_RESCUE:
        return control.iseq ? BYTECODE : INVALID;
    default:
        return INVALID;
    }
}

// Fails for one that a Proc has captured, which is on the heap.
static bool find_on_stack(const struct ruby_frames *frames, uint64_t pointer,
                          struct environment *environment)
{
    uint64_t offset = pointer - offsetof(struct environment, flags) - frames->values_start;
    uint64_t size = frames->values.count * sizeof offset;
    return offset < size && size - offset >= sizeof *environment &&
           memcpy(environment, (const uint8_t *)frames->values.items + offset, sizeof *environment);
}

static struct environment read_environment(const struct ruby_frames *frames, struct remote *memory,
                                           uint64_t pointer)
{
    struct environment environment;
    if (!find_on_stack(frames, pointer, &environment))
        remote_read(memory, pointer - offsetof(struct environment, flags), &environment,
                    sizeof environment);
    return environment;
}

// A block's method is in one of the environments around it. A value that is cached as this code's
// method needs no look at its kind.
static uint64_t find_method(struct ruby_frames *frames, struct ruby_heap *heap, uint64_t iseq,
                            struct environment environment, uint64_t time)
{
    for (int depth = 0; depth < DEEPEST_NESTING && !heap->memory->failed; depth++) {
        for (uint64_t value = environment.method, tries = 0; value && tries < 2; tries++) {
            if (ruby_functions_recall(&frames->functions, (struct ruby_callee){iseq, value}, time))
                return value;
            uint32_t kind = ruby_kind(heap, value);
            if (kind == heap->layout.kind_method)
                return value;
            value = kind == heap->layout.kind_svar
                        ? remote_u64(heap->memory, value + heap->layout.svar_method)
                        : 0;
        }
        if (environment.flags & FLAG_LOCAL)
            return 0;
        environment =
            read_environment(frames, heap->memory, environment.outer & ~(uint64_t)POINTER_TAGS);
    }
    heap->memory->failed = true;
    return 0;
}

// The frame's flags and method.
static struct ruby_recent_frame resolve(struct ruby_frames *frames, struct ruby_heap *heap,
                                        struct control control, size_t depth, uint64_t time)
{
    struct environment environment = {0};
    find_on_stack(frames, control.environment, &environment);
    uint64_t parts[] = {control.iseq,       control.self,      control.environment,
                        environment.method, environment.outer, environment.flags};
    struct ruby_recent_frame found = {hash_bytes(parts, sizeof parts), frames->sample, 0, 0},
                             *recent = &frames->recent[depth % ARRAY_LENGTH(frames->recent)];
    if (recent->key == found.key && recent->sample + 1 >= frames->sample) {
        recent->sample = frames->sample;
        return *recent;
    }
    environment = read_environment(frames, heap->memory, control.environment);
    found.flags = environment.flags;
    enum role role = role_of(control, found.flags);
    if (role == C_METHOD || role == BYTECODE)
        found.method =
            find_method(frames, heap, role == BYTECODE ? control.iseq : 0, environment, time);
    if (!heap->memory->failed)
        *recent = found;
    return found;
}

// Compiled code stores no `pc` in its frame before it makes a call.
static struct ruby_function *find_function(struct ruby_frames *frames, struct ruby_heap *heap,
                                           struct control control,
                                           struct ruby_recent_frame resolved, bool is_innermost,
                                           uint64_t time)
{
    enum role role = role_of(control, resolved.flags);
    if (role == INVALID || heap->memory->failed)
        return NULL;
    struct ruby_callee callee = {role == BYTECODE ? control.iseq : 0, resolved.method};
    struct ruby_function *function = ruby_functions_recall(&frames->functions, callee, time);
    if (function && (role == C_METHOD || ruby_function_holds(function, control.pc) ||
                     (is_innermost && control.jit_return)))
        return function;
    function = ruby_functions_find(&frames->functions, heap, callee,
                                   resolved.flags & FLAG_METHOD_BODY, time);
    return function &&
                   (role == C_METHOD || is_innermost || ruby_function_holds(function, control.pc))
               ? function
               : NULL;
}

// YJIT gives each frame that it runs an address to return to. That stays when the interpreter takes
// the frame over, so a run of compiled frames ends at the first that returns to C, and a frame that
// must do so shows which address that is.
static bool returns_to_c(struct ruby_frames *frames, uint64_t jit_return, bool must)
{
    if (jit_return == frames->jit_exits[0] || jit_return == frames->jit_exits[1])
        return true;
    if (must) {
        frames->jit_exits[1] = frames->jit_exits[0];
        frames->jit_exits[0] = jit_return;
    }
    return must;
}

bool ruby_frames_read(struct ruby_frames *frames, struct ruby_heap *heap, uint64_t context,
                      uint64_t time, struct script_stack *stack)
{
    const struct ruby_layout *layout = &heap->layout;
    uint64_t tag = remote_u64(heap->memory, context + layout->context_tag);
    size_t count = copy_stack(frames, heap, context);
    frames->sample++;
    bool may_be_compiled = true;
    for (size_t i = 0; i < count; i++) {
        struct control control = control_at(frames, layout, i);
        struct ruby_recent_frame resolved = resolve(frames, heap, control, count - i, time);
        if (role_of(control, resolved.flags) == HIDDEN)
            continue;
        struct ruby_function *function = find_function(frames, heap, control, resolved, !i, time);
        if (!function && (i || heap->memory->timed_out))
            return false;
        if (!function) { // the innermost frame may be half written
            heap->memory->failed = false;
            continue;
        }

        struct script_frame frame = {.code_start = function->machine_code};
        if (function->last_checked != time) {
            frame.notes[0] = function->callee.iseq;
            frame.notes[1] = function->callee.method;
            frame.code_size = function->identity;
        }
        if (function->callee.iseq) {
            bool is_outermost = resolved.flags & FLAG_FINISH;
            bool is_compiled = may_be_compiled && control.jit_return;
            bool has_interpreted_caller =
                i + 1 < count && !control_at(frames, layout, i + 1).jit_return;
            frame.line = ruby_function_line(function, layout, control.pc);
            frame.tier = is_compiled ? ruby_compiled : ruby_interpreted;
            frame.anchor = is_outermost ? tag : 0;
            bool is_entry = is_compiled && returns_to_c(frames, control.jit_return,
                                                        is_outermost || has_interpreted_caller);
            may_be_compiled = is_outermost || (is_compiled && !is_entry);
        }
        if (!script_stack_add(stack, function->script, frame))
            break;
    }
    return !heap->memory->failed;
}

bool ruby_frames_confirm(struct ruby_frames *frames, struct ruby_heap *heap, uint64_t time,
                         struct script_stack *stack)
{
    bool are_same = true;
    vector_for_each (frame, &stack->frames) {
        struct ruby_callee callee = {frame->notes[0], frame->notes[1]};
        if (frame->code_size)
            are_same &=
                ruby_functions_confirm(&frames->functions, heap, callee, frame->code_size, time);
        frame->code_size = 0;
    }
    return are_same;
}
