#include "record/script_frames.h"

#include <sys/param.h>

// A runtime that is this slow has met records that make no sense.
#define LONGEST_COMPLETION (100 * MILLISECOND)

struct walked {
    struct process *process;
    const struct event_sample *sample;
    const struct held_sample *held;
};

void script_frames_deinit(struct script_frames *frames)
{
    held_sample_deinit(&frames->held);
    script_stack_deinit(&frames->merged);
}

static bool is_generated(void *context, uint64_t address)
{
    const struct region *region =
        address_space_find(&((struct walked *)context)->process->space, address);
    return region && region->object->kind == OBJECT_GENERATED;
}

static bool read_piece(const struct unwind_piece *piece, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - piece->start;
    return offset < piece->size && piece->size - offset >= sizeof *word &&
           memcpy(word, piece->bytes + offset, sizeof *word);
}

static bool read_stack(void *context, uint64_t address, uint64_t *word)
{
    const struct walked *walked = context;
    const struct event_sample *sample = walked->sample;
    vector_for_each (piece, &walked->held->pieces)
        if (read_piece(piece, address, word))
            return true;
    return read_piece(
        &(struct unwind_piece){sample->stack, sample->registers->stack_pointer, sample->stack_size},
        address, word);
}

static bool note_resident(void *found, uint64_t address, size_t size)
{
    (void)address, (void)size;
    return *(bool *)found = true;
}

static bool is_resident(void *context, uint64_t address)
{
    bool found = false;
    target_memory_visit_present(&((struct walked *)context)->process->memory, address, address + 1,
                                note_resident, &found);
    return found;
}

static struct remote *fresh_memory(struct script_frames *frames, struct process *process)
{
    frames->remote.read = inspection_read_memory;
    frames->remote.context = &process->memory;
    remote_reset(&frames->remote, clock_now() + LONGEST_COMPLETION);
    return &frames->remote;
}

void script_frames_begin(struct script_frames *frames, const struct inspection *inspection,
                         const struct event *event)
{
    for (size_t i = 0; i < inspection->runtime_count && event->sample.registers; i++) {
        const struct attached_runtime *attached = &inspection->runtimes[i];
        if (!attached->runtime->begin_walk)
            continue;
        struct runtime_thread thread = held_sample_thread(event);
        thread.was_read = frames->held.has_scripts[i];
        attached->runtime->begin_walk(attached->state, &thread, &frames->held.scripts[i]);
    }
}

bool script_frames_find_code(struct script_frames *frames, struct process *process,
                             const struct inspection *inspection, uint64_t address,
                             struct unwind_code *code)
{
    for (size_t i = 0; i < inspection->runtime_count && inspection->is_readable; i++) {
        const struct attached_runtime *attached = &inspection->runtimes[i];
        if (attached->runtime->find_code &&
            attached->runtime->find_code(attached->state, fresh_memory(frames, process), address,
                                         code))
            return true;
    }
    return false;
}

enum unwind_verdict script_frames_find_caller(struct script_frames *frames, struct process *process,
                                              const struct inspection *inspection, uint64_t time,
                                              const struct unwind_query *query,
                                              struct unwind_frame *caller)
{
    enum unwind_verdict verdict = UNWIND_CALLER_NOT_MINE;
    for (size_t i = 0; i < inspection->runtime_count && inspection->is_readable && !verdict; i++) {
        const struct attached_runtime *attached = &inspection->runtimes[i];
        if (attached->runtime->find_caller)
            verdict = attached->runtime->find_caller(attached->state, fresh_memory(frames, process),
                                                     time, query, caller);
    }
    return verdict;
}

bool script_frames_find_lost_caller(struct script_frames *frames, struct process *process,
                                    const struct inspection *inspection, const struct event *event,
                                    const struct unwind_frame *walked_frames, size_t depth,
                                    struct unwind_frame *caller)
{
    struct walked walked = {process, &event->sample, &frames->held};
    struct runtime_walk walk = {.frames = walked_frames,
                                .depth = depth,
                                .is_generated = is_generated,
                                .read_stack = read_stack,
                                .context = &walked};
    for (size_t i = 0; i < inspection->runtime_count; i++) {
        const struct attached_runtime *attached = &inspection->runtimes[i];
        if (attached->runtime->find_lost_caller && frames->held.has_scripts[i] &&
            attached->runtime->find_lost_caller(attached->state, &frames->held.scripts[i], &walk,
                                                caller))
            return true;
    }
    return false;
}

// Sets each frame's host. Fails if the walk shows that one is no part of this stack.
static bool place(struct script_stack *script, const struct runtime *runtime,
                  const struct runtime_walk *walk)
{
    struct script_frame *frames = script->frames.items;
    size_t host = 0, placed = 0;
    for (size_t i = 0; i < script->frames.count; i++) {
        frames[i].runtime = runtime->name;
        if (frames[i].is_inlined || !(frames[i].anchor || frames[i].is_placed))
            continue;
        if (frames[i].is_placed)
            host = frames[i].host;
        else if (host < walk->depth)
            host = runtime_find_host(walk, host, frames[i].anchor);
        if (host == walk->depth &&
            (walk->is_complete || frames[i].anchor < walk->frames[walk->depth - 1].sp))
            return false;
        for (; placed <= i; placed++)
            frames[placed].host = host;
    }
    if (script->frames.count < SCRIPT_STACK_MAX_DEPTH)
        return placed == script->frames.count;
    for (; placed < script->frames.count; placed++)
        frames[placed].host = host;
    return true;
}

static bool runs_in(const struct process *process, const struct object *object,
                    const struct runtime_walk *walk)
{
    for (size_t i = 0; i < walk->depth; i++) {
        const struct region *region = address_space_find(&process->space, walk->frames[i].pc);
        if (region && region->object == object)
            return true;
    }
    return !walk->is_complete;
}

// Both are in order of host.
static void merge(struct script_stack *merged, const struct script_stack *added)
{
    size_t kept = merged->frames.count, left = added->frames.count, offset = merged->text.size;
    buffer_append(&merged->text, added->text.bytes, added->text.size);
    vector_resize(&merged->frames, kept + left);
    for (struct script_frame *frames = merged->frames.items; left;) {
        struct script_frame *last = &frames[kept + left - 1];
        if (kept && frames[kept - 1].host > added->frames.items[left - 1].host) {
            *last = frames[--kept];
        } else {
            *last = added->frames.items[--left];
            last->name += offset;
            last->file += offset;
        }
    }
}

// Keeps the innermost frames of both kinds.
static void cut_to_limit(struct script_stack *merged, struct call_stack *stack)
{
    if (merged->frames.count + stack->user_depth < SCRIPT_STACK_MAX_DEPTH)
        return;
    const struct script_frame *frames = merged->frames.items;
    size_t kept = 0, added = 0; // of those kept, the ones that take no walked frame's place
    for (; kept < merged->frames.count && added + frames[kept].host < SCRIPT_STACK_MAX_DEPTH;
         kept++)
        added += !frames[kept].is_host || frames[kept].is_inlined;
    bool has_all = kept == merged->frames.count && kept < SCRIPT_STACK_MAX_DEPTH;
    if (has_all && added + stack->user_depth < SCRIPT_STACK_MAX_DEPTH)
        return;
    size_t hosts = has_all ? SCRIPT_STACK_MAX_DEPTH - added : kept ? frames[kept - 1].host : 0;
    merged->frames.count = kept;
    stack->user_depth = MIN(stack->user_depth, hosts);
    stack->end = PROFILE_END_TOO_DEEP;
}

void script_frames_add(struct script_frames *frames, struct process *process,
                       const struct inspection *inspection, const struct event *event,
                       struct call_stack *stack)
{
    struct walked walked = {process, &event->sample, &frames->held};
    struct runtime_walk walk = {
        stack->user_frames, stack->user_depth, stack->end == PROFILE_END_ROOT,
        is_generated,       read_stack,        &walked,
        is_resident,        &frames->merged};
    struct runtime_thread thread = held_sample_thread(event);
    script_stack_clear(&frames->merged);
    for (size_t i = 0; i < inspection->runtime_count; i++) {
        const struct attached_runtime *attached = &inspection->runtimes[i];
        const struct runtime *runtime = attached->runtime;
        struct script_stack *script = &frames->held.scripts[i];
        thread.was_read = frames->held.has_scripts[i];
        bool is_good = inspection->is_readable;
        if (is_good && runtime->complete)
            is_good = runtime->complete(attached->state, fresh_memory(frames, process), &thread,
                                        &walk, script);
        if (script->lacks_callers)
            stack->end = PROFILE_END_STACK_COPY;
        bool lacks_read = runtime->read && !runtime->is_read_optional && !thread.was_read;
        if (is_good && (!lacks_read || script->frames.count) && place(script, runtime, &walk))
            merge(&frames->merged, script);
        else if (!runtime->only_names && walk.is_complete &&
                 runs_in(process, attached->object, &walk))
            stack->end = PROFILE_END_NO_SCRIPT;
    }
    cut_to_limit(&frames->merged, stack);
    stack->has_runtime = inspection->is_readable && inspection->has_scripts;
    stack->script_frames = frames->merged.frames.items;
    stack->script_depth = frames->merged.frames.count;
    stack->script_text = (const char *)frames->merged.text.bytes;
    stack->script_text_size = frames->merged.text.size;
}
