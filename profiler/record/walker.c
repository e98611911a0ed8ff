#include "record/walker.h"

#include <sys/param.h>

#include "elf/frame_tables.h"
#include "sample/machine.h"

struct walker *walker_create(struct process *process, const struct process *parent,
                             struct jit_watch *jit_watch, struct inspections *inspections,
                             uint64_t time)
{
    struct walker *walker = must_allocate(1, sizeof *walker);
    walker->process = process;
    const struct walker *inherited = parent ? parent->walker : NULL;
    walker->parent = parent ? parent->pid : 0;
    walker->jit = jit_names_create(jit_watch, process, inherited ? inherited->jit : NULL, time);
    walker->inspection =
        inspection_create(inspections, process, inherited ? inherited->inspection : NULL);
    return walker;
}

void walker_destroy(struct walker *walker)
{
    unwinder_destroy(walker->unwinder);
    jit_names_destroy(walker->jit);
    inspection_destroy(walker->inspection);
    free(walker);
}

void walker_forget(struct walker *walker, uint64_t start, uint64_t end)
{
    if (walker->unwinder)
        unwinder_forget(walker->unwinder, start, end);
}

static bool find_code(void *context, uint64_t address, struct unwind_code *code)
{
    struct walker *walker = context;
    const struct region *region = address_space_find(&walker->process->space, address);
    if (!region)
        return false;
    if (region->object->binary) {
        code->tables = frame_tables_of(region->object->binary);
        code->bias = region->bias;
        return true;
    }

    code->is_generated = true;
    code->mapping_start = region->start;
    code->mapping_end = region->end;
    if (script_frames_find_code(walker->scripts, walker->process, walker->inspection, address,
                                code))
        return true;
    uint64_t until;
    const struct jitmap_function *function =
        jit_names_find(walker->jit, address, walker->time, &until);
    walker->code_epoch_end = MIN(walker->code_epoch_end, until);
    if (function) {
        code->function_start = function->start;
        code->function_end = function->start + function->size;
        code->eh_frame = function->eh_frame;
        code->eh_frame_size = function->eh_frame_size;
        code->eh_frame_address = function->eh_frame_address;
    }
    return true;
}

static enum unwind_verdict find_caller(void *context, const struct unwind_query *query,
                                       struct unwind_frame *caller)
{
    struct walker *walker = context;
    enum unwind_verdict verdict = script_frames_find_caller(
        walker->scripts, walker->process, walker->inspection, walker->time, query, caller);
    if (verdict != UNWIND_CALLER_NOT_MINE)
        jit_names_note_read(walker->jit);
    return verdict;
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    struct walker *walker = context;
    const struct region *region = address_space_find(&walker->process->space, address);
    if (!region)
        return 0;
    if (region->object->binary)
        return binary_read_code(region->object->binary, address - region->bias, bytes,
                                MIN(size, region->end - address));
    uint64_t until;
    size = jit_names_read_code(walker->jit, address, walker->time, bytes, size, &until);
    walker->code_epoch_end = MIN(walker->code_epoch_end, until);
    walker->lacks_code |= !size;
    return size;
}

// Generated code is looked at again in each round, and when a function that a walk has met is known
// to have been replaced. The low half of an epoch counts the latter.
static uint64_t code_epoch(struct walker *walker, uint64_t round)
{
    bool is_new_round = walker->code_epoch >> 32 != (uint32_t)round;
    if (is_new_round || walker->time >= walker->code_epoch_end) {
        walker->code_epoch = is_new_round ? round << 32 : walker->code_epoch + 1;
        walker->code_epoch_end = UINT64_MAX;
    }
    return walker->code_epoch;
}

static struct unwind_sample describe(const struct event_sample *sample)
{
    struct unwind_sample described = {
        .pc = event_user_pc(sample),
        .stack = sample->stack,
        .stack_size = sample->stack_size,
        .chain = sample->user_chain,
        .chain_length = sample->user_depth,
    };
    if (!sample->registers)
        return described;
    _Static_assert(EVENT_MAX_REGISTERS == UNWIND_MAX_REGISTERS, "registers are copied whole");
    memcpy(described.registers, sample->registers->general, sizeof described.registers);
    described.has_only_sp = sample->registers->has_only_these;
    if (sample_machine.signature_bits)
        described.signature_bits = sample_machine.signature_bits();
    return described;
}

// Goes on from a caller that only a runtime knows.
static struct unwind_result walk_on(struct walker *walker, const struct event *event,
                                    enum unwind_mode mode, struct unwind_sample sample,
                                    struct unwind_frame *frames, struct unwind_result result)
{
    struct unwind_frame caller = {.method = UNWIND_BY_CFI, .is_return_address = true};
    if (!script_frames_find_lost_caller(walker->scripts, walker->process, walker->inspection, event,
                                        frames, result.depth, &caller) ||
        caller.sp - frames[0].sp > sample.stack_size)
        return result;
    sample.stack = (const uint8_t *)sample.stack + (caller.sp - frames[0].sp);
    sample.stack_size -= caller.sp - frames[0].sp;
    struct unwind_result rest =
        unwind_walk_from(walker->unwinder, mode, &sample, &caller, frames + result.depth,
                         WALKER_MAX_DEPTH - result.depth);
    return (struct unwind_result){result.depth + rest.depth, rest.end};
}

static struct unwind_result walk(struct thread *thread, const struct event *event,
                                 enum unwind_mode mode, struct walk_buffer *buffer)
{
    struct process *process = thread->process;
    struct walker *walker = process->walker;
    struct unwind_sample sample = describe(&event->sample);
    // Records get lost, and mremap makes none.
    if (process->is_stale || !address_space_find(&process->space, sample.pc))
        process_reload(process, event->time);
    held_sample_unpack(walker->inspection, &event->sample, &buffer->scripts.held);
    // Late in an exec, the registers are still those of the program that has gone.
    if (event->sample.kernel_depth && !address_space_find(&process->space, sample.pc))
        return (struct unwind_result){0};

    if (!walker->unwinder && process->machine)
        walker->unwinder = unwinder_create(
            process->machine, &(struct unwind_target){find_code, read_code, walker, find_caller});
    if (!walker->unwinder) {
        buffer->frames[0] = (struct unwind_frame){.pc = sample.pc};
        return (struct unwind_result){.depth = 1, .end = UNWIND_END_NO_RULE};
    }

    sample.pieces = buffer->scripts.held.pieces.items;
    sample.piece_count = buffer->scripts.held.pieces.count;
    walker->time = event->time;
    walker->scripts = &buffer->scripts;
    script_frames_begin(&buffer->scripts, walker->inspection, event);
    sample.code_epoch = code_epoch(walker, buffer->round);
    struct unwind_result result =
        unwind_walk(walker->unwinder, mode, &sample, buffer->frames, WALKER_MAX_DEPTH);
    if (mode != UNWIND_MODE_CHAIN && event->sample.registers &&
        (result.end == UNWIND_END_NO_RULE || result.end == UNWIND_END_BAD_FRAME))
        result = walk_on(walker, event, mode, sample, buffer->frames, result);
    if (event->sample.is_chain_full && result.end != UNWIND_END_ROOT &&
        result.depth >= sample.chain_length &&
        buffer->frames[result.depth - 1].method == UNWIND_BY_CHAIN)
        result.end = UNWIND_END_TOO_DEEP;
    if (mode != UNWIND_MODE_CHAIN)
        inspection_note_walk(walker->inspection, event, buffer->frames, result.depth, result.end);
    return result;
}

struct call_stack walker_walk(struct thread *thread, const struct event *event,
                              enum unwind_mode mode, struct walk_buffer *buffer)
{
    static const enum profile_end ends[] = {
        [UNWIND_END_ROOT] = PROFILE_END_ROOT,
        [UNWIND_END_STACK_COPY] = PROFILE_END_STACK_COPY,
        [UNWIND_END_NO_RULE] = PROFILE_END_NO_RULE,
        [UNWIND_END_BAD_FRAME] = PROFILE_END_BAD_FRAME,
        [UNWIND_END_TOO_DEEP] = PROFILE_END_TOO_DEEP,
    };
    if (!event->sample.user_depth && event->sample.stack_size && mode == UNWIND_MODE_CHAIN)
        mode = UNWIND_MODE_AUTO; // a stack that was read from outside has no chain
    struct unwind_result result = {0};
    if (event_user_pc(&event->sample) && !thread->exit_time)
        result = walk(thread, event, mode, buffer);
    struct call_stack stack = {
        .time = event->time,
        .kernel_chain = event->sample.kernel_chain,
        .kernel_depth = event->sample.kernel_depth,
        .user_frames = buffer->frames,
        .user_depth = result.depth,
        .end = result.depth ? ends[result.end] : PROFILE_END_NO_USER_STACK,
    };
    struct process *process = thread->process;
    if (result.depth && mode != UNWIND_MODE_CHAIN && event->sample.registers &&
        process->walker->inspection->runtime_count)
        script_frames_add(&buffer->scripts, process, process->walker->inspection, event, &stack);
    return stack;
}
