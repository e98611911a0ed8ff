#include "process/walk.h"

#include <sys/param.h>

static bool find_code(void *context, uint64_t address, struct unwind_code *code)
{
    struct process *process = context;
    const struct region *region = space_find(&process->space, address);
    if (!region)
        return false;
    if (region->image->object) {
        code->tables = object_tables(region->image->object);
        code->bias = region->bias;
        return true;
    }

    code->is_generated = true;
    uint64_t until;
    const struct jitmap_function *function =
        process_find_function(process, address, process->walk_time, &until);
    process->code_epoch_end = MIN(process->code_epoch_end, until);
    if (function) {
        code->function_start = function->start;
        code->function_end = function->start + function->size;
        code->eh_frame = function->eh_frame;
        code->eh_frame_size = function->eh_frame_size;
        code->eh_frame_address = function->eh_frame_address;
    }
    return true;
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    struct process *process = context;
    return process_read_code(process, address, process->walk_time, bytes, size);
}

// Generated code is looked at again in each round, and when a function that a walk has met is known
// to have been replaced. The low half of an epoch counts the latter.
static uint64_t code_epoch(struct process *process, const struct walk_request *request)
{
    bool is_new_round = process->code_epoch >> 32 != (uint32_t)request->round;
    if (is_new_round || request->time >= process->code_epoch_end) {
        process->code_epoch = is_new_round ? request->round << 32 : process->code_epoch + 1;
        process->code_epoch_end = UINT64_MAX;
    }
    return process->code_epoch;
}

// The kernel's copy of a stack stops at the first page that the program has never touched. Reading
// a byte of each page maps the kernel's page of zeros there, which costs the program no memory.
static void touch_pages(struct process *process, uint64_t address, size_t size)
{
    for (size_t done = 0; done < size; done += getpagesize())
        if (!target_memory_read(&process->memory, address + done, &(char){0}, 1))
            return;
}

struct unwind_result walk_stack(struct thread *thread, struct walk_request *request,
                                struct unwind_frame *frames, size_t capacity)
{
    struct process *process = thread->process;
    // Records get lost, and mremap makes none.
    if (process->is_stale || !space_find(&process->space, request->sample.pc))
        process_reload(process, request->time);

    if (!process->unwinder && process->machine) {
        struct unwind_target target = {find_code, read_code, process};
        process->unwinder = unwinder_create(process->machine, &target);
    }
    if (!process->unwinder) {
        frames[0] = (struct unwind_frame){.pc = request->sample.pc};
        return (struct unwind_result){.depth = 1, .end = UNWIND_END_NO_RULE};
    }

    process->walk_time = request->time;
    request->sample.code_epoch = code_epoch(process, request);
    struct unwind_result result =
        unwind_walk(process->unwinder, request->mode, &request->sample, frames, capacity);

    if (request->is_chain_full && result.end != UNWIND_END_ROOT &&
        result.depth >= request->sample.chain_length &&
        frames[result.depth - 1].method == UNWIND_BY_CHAIN)
        result.end = UNWIND_END_TOO_DEEP;
    if (result.end == UNWIND_END_STACK_COPY && request->gap_size &&
        request->gap_address != thread->touched_stack) {
        touch_pages(process, request->gap_address, request->gap_size);
        thread->touched_stack = request->gap_address;
    }
    return result;
}
