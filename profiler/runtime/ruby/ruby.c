#include "runtime/ruby/ruby.h"

#include "runtime/ruby/frames.h"
#include "runtime/ruby/placement.h"
#include "runtime/ruby/threads.h"
#include "runtime/ruby/yjit.h"

struct ruby {
    struct ruby_binary *binary;

    // For `read`.
    struct ruby_heap heap;
    struct ruby_threads threads;
    struct ruby_frames frames; // of which `complete` has a part of its own

    // For `complete`.
    struct ruby_heap later_heap;
    struct ruby_placement placement;
};

static void *recognize(struct elf_file *binary, struct error *error)
{
    return ruby_binary_find(binary, error);
}

static void *attach(const void *layout, uint64_t bias)
{
    const struct ruby_binary *binary = layout;
    size_t size = sizeof *binary + binary->index.size;
    struct ruby *ruby = must_allocate(1, sizeof *ruby);
    ruby->binary = memcpy(must_allocate(1, size), binary, size);
    ruby->heap.layout = ruby->later_heap.layout = binary->layout;
    ruby->heap.symbol_search =
        (struct ruby_range){binary->symbols.start + bias, binary->symbols.size};
    ruby->threads.vm_search = (struct ruby_range){binary->vm.start + bias, binary->vm.size};
    ruby_placement_init(&ruby->placement, ruby->binary, bias);
    return ruby;
}

static void detach(void *state)
{
    struct ruby *ruby = state;
    ruby_threads_deinit(&ruby->threads);
    ruby_frames_deinit(&ruby->frames);
    ruby_placement_deinit(&ruby->placement);
    free(ruby->binary);
    free(ruby);
}

static bool read_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                        struct script_stack *stack)
{
    struct ruby *ruby = state;
    ruby->heap.memory = memory;
    uint64_t context = ruby_threads_find(&ruby->threads, &ruby->heap, thread);
    return context ? ruby_frames_read(&ruby->frames, &ruby->heap, context, thread->time, stack)
                   : !memory->failed;
}

static bool place_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                         const struct runtime_walk *walk, struct script_stack *stack)
{
    struct ruby *ruby = state;
    ruby->later_heap.memory = memory;
    return ruby_frames_confirm(&ruby->frames, &ruby->later_heap, thread->time, stack) &&
           ruby_place(&ruby->placement, walk, stack);
}

static bool find_code(void *state, struct remote *memory, uint64_t address,
                      struct unwind_code *code)
{
    const struct ruby *ruby = state;
    const struct ruby_binary *binary = ruby->binary;
    struct ruby_range text = {binary->text.start + ruby->placement.bias, binary->text.size};
    array_for_each (exit, ruby->frames.jit_exits)
        if (binary->machine == EM_X86_64 && ruby_yjit_is_plain_exit(memory, *exit))
            code->frame_size = ruby_yjit_frame_size(memory, text, address);
    code->is_provisional = !ruby->frames.jit_exits[0]; // which only a held sample can show
    return code->frame_size;
}

const struct runtime ruby_runtime = {
    .name = "Ruby",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .read = read_frames,
    .complete = place_frames,
    .find_code = find_code,
};
