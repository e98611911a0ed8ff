#include "record/event_handler.h"

#include <malloc.h>
#include <sys/param.h>

#include "base/clock.h"
#include "elf/frame_tables.h"
#include "process/status.h"

// What was learnt for one interval serves the next ones for this long.
#define KNOWLEDGE_LIFE (60 * SECOND)

// ---- What the process table reports ----

static void process_started(void *context, struct process *process, const struct process *parent,
                            uint64_t time)
{
    struct event_handler *handler = context;
    process->walker =
        walker_create(process, parent, handler->jit_watch, &handler->inspections, time);
}

static void process_ended(void *context, struct process *process, uint64_t time)
{
    struct event_handler *handler = context;
    jit_names_finish(process->walker->jit, time);
    profile_builder_end_process(handler->builder, process, time);
    // It lived too briefly for its code to be read, and its siblings are likely to.
    struct process *parent =
        map_get_pointer(&handler->processes.processes, process->walker->parent);
    if (process->walker->lacks_code && parent && parent->walker)
        inspection_hold_always(parent->walker->inspection);
    walker_destroy(process->walker);
    process->walker = NULL;
}

static void range_mapped(void *context, struct process *process, const struct region *region,
                         const struct mapping *mapping)
{
    jit_names_note_mapping(process->walker->jit, mapping, region->object->kind == OBJECT_GENERATED);
    // Without a copy of the stack, a runtime's frames have no place among the native ones.
    if (((struct event_handler *)context)->options->unwind_mode != UNWIND_MODE_CHAIN)
        inspection_note_region(process->walker->inspection, region);
}

static void range_replaced(struct process *process, uint64_t start, uint64_t end, uint64_t time)
{
    walker_forget(process->walker, start, end);
    jit_names_note_replaced(process->walker->jit, start, end, time);
}

static void thread_found_blocked(void *context, struct thread *thread, uint64_t time)
{
    struct event_handler *handler = context;
    if (!handler->options->is_wall_clock)
        return;
    waits_begin(&handler->waits, thread, PROFILE_SLEEPING, time);
    sampler_note_blocked(handler->sampler, thread->process->pid, thread->tid);
}

static void thread_renamed(void *context, struct thread *thread)
{
    profile_builder_rename_thread(((struct event_handler *)context)->builder, thread);
}

static void thread_ended(void *context, struct thread *thread, uint64_t time)
{
    waits_remove_thread(&((struct event_handler *)context)->waits, thread, time);
    if (thread->process->walker)
        inspection_forget_thread(thread->process->walker->inspection, thread->tid);
}

static void thread_freed(void *context, struct thread *thread)
{
    profile_builder_forget_thread(((struct event_handler *)context)->builder, thread);
}

void event_handler_init(struct event_handler *handler)
{
    struct process_observer observer = {process_started, process_ended,        range_mapped,
                                        range_replaced,  thread_found_blocked, thread_renamed,
                                        thread_ended,    thread_freed,         handler};
    process_table_init(&handler->processes, &handler->options->debug_search, &observer);
    handler->inspections.sampler = handler->sampler;
    handler->forgetting_time = clock_now();
    waits_init(&handler->waits, sampler_setup(handler->sampler)->period);
}

void event_handler_deinit(struct event_handler *handler)
{
    waits_deinit(&handler->waits);
    handler->inspections.sampler = NULL;
    process_table_deinit(&handler->processes);
    inspections_deinit(&handler->inspections);
    script_frames_deinit(&handler->walk.scripts);
    script_frames_deinit(&handler->chain_walk.scripts);
}

void event_handler_set_builder(struct event_handler *handler, struct profile_builder *builder)
{
    handler->builder = builder;
    waits_set_builder(&handler->waits, builder);
}

// ---- Samples ----

static void check_chain(struct event_handler *handler, struct thread *thread,
                        const struct event *event, const struct call_stack *stack)
{
    struct recorder_walks walks = {*stack, .lacks_record = handler->lacks_record};
    for (size_t i = 0; i < stack->user_depth && thread->process->walker->unwinder; i++)
        handler->lacks_record[i] =
            unwind_lacks_frame_record(thread->process->walker->unwinder, &stack->user_frames[i]);
    handler->chain_walk.round = handler->walk.round;
    if (stack->user_depth)
        walks.chain = walker_walk(thread, event, UNWIND_MODE_CHAIN, &handler->chain_walk);
    handler->options->chain_check(handler->options->chain_check_context, &walks);
}

// The result lasts until the next walk.
static struct call_stack walk(struct event_handler *handler, struct thread *thread,
                              const struct event *event)
{
    uint64_t began = clock_now();
    struct call_stack stack =
        walker_walk(thread, event, handler->options->unwind_mode, &handler->walk);
    struct recorder_statistics *statistics = &handler->statistics;
    statistics->walk_time += clock_now() - began;
    statistics->walks += stack.user_depth > 0;
    statistics->complete_walks += stack.end == PROFILE_END_ROOT;
    statistics->frames += stack.user_depth;
    statistics->copied_bytes += event->sample.stack_size + event->sample.trimmed_size;
    statistics->chain_frames += event->sample.user_depth;
    return stack;
}

static void take_sample(struct event_handler *handler, struct thread *thread,
                        const struct event *event)
{
    handler->sampled += event->sample.period;
    if (handler->options->is_wall_clock)
        waits_note_running(&handler->waits, thread, event->time + event->sample.held_time);
    thread->cgroup = event->sample.cgroup;
    struct call_stack stack = walk(handler, thread, event);
    // Walks go on during a pause, since they show which processes need holding.
    if (handler->paused_since)
        return;
    if (handler->options->chain_check)
        check_chain(handler, thread, event, &stack);
    struct profile_sample sample = {
        .time = event->time,
        .stack = profile_builder_add_stack(handler->builder, thread, &stack),
        .end = stack.end,
        .count = 1,
        .weight = handler->options->counter->is_clock ? 1 : event->sample.period,
    };
    profile_builder_add_sample(handler->builder, thread, sample);
    handler->statistics.samples++;
    if (event->sample.held_time && event->sample.hold != HOLD_LATE) {
        handler->statistics.held_samples++;
        handler->statistics.held_time += event->sample.held_time + SAMPLER_RELEASE_TIME;
    }
    if (call_stack_is_partial(&stack))
        handler->unheld[event->sample.hold == HOLD_DONE && stack.end == PROFILE_END_NO_SCRIPT
                            ? HOLD_INCONSISTENT
                            : event->sample.hold]++;
    if (profile_is_truncated(&sample) && thread->process->machine == EM_386)
        profile_warn(profile_builder_profile(handler->builder),
                     "A 32-bit process can be walked only by its frame pointers, under "
                     "--unwind auto or fp. Build it with -fno-omit-frame-pointer.");
}

// ---- Other events ----

static void take_mapping(struct process *process, const struct event *event)
{
    const struct event_mapping *made = &event->mapping;
    struct mapping mapping = {
        .start = made->start,
        .end = made->start + made->size,
        .offset = made->offset,
        .device = made->device,
        .inode = made->inode,
        .is_executable = true,
        .is_writable = made->is_writable,
        .path = made->path,
    };
    process_map(process, &mapping, event->time);
}

static void take_fork(struct event_handler *handler, const struct event *event)
{
    // A parent outside our pid namespace has no number.
    if ((pid_t)event->parent.pid <= 0)
        return;
    struct process_table *table = &handler->processes;
    struct thread *parent =
        process_table_thread(table, event->parent.pid, event->parent.tid, event->time);
    struct thread *child = process_table_fork(table, parent, event->pid, event->tid, event->time);
    if (handler->options->is_wall_clock)
        waits_begin(&handler->waits, child, PROFILE_RUNNABLE, event->time);
}

static void take_exit(struct event_handler *handler, const struct event *event)
{
    const struct process *ended =
        process_table_exit(&handler->processes, event->pid, event->tid, event->time);
    if (ended && handler->follows_processes && status_is_running(event->pid))
        profile_warn(
            profile_builder_profile(handler->builder),
            "%s ran a set-user-ID, privileged or unreadable program. The kernel lets no "
            "profiler follow that, so it ran unsampled; root can see it with -a or --cgroup.",
            ended->name);
}

static void take_thread_event(struct event_handler *handler, const struct event *event)
{
    struct thread *thread =
        process_table_thread(&handler->processes, event->pid, event->tid, event->time);
    struct waits *waits = &handler->waits;
    uint64_t pc = event_has_stack(event) ? event_user_pc(&event->sample) : 0;
    if (pc)
        thread = process_table_check_exec(&handler->processes, thread, pc, event->time);
    if (event->kind == EVENT_SAMPLE) {
        take_sample(handler, thread, event);
    } else if (thread->exit_time) {
        return;
    } else if (event->kind == EVENT_MAPPING) {
        take_mapping(thread->process, event);
    } else if (event->kind == EVENT_RENAME) {
        process_table_rename(&handler->processes, thread, event->name);
    } else if (event->kind == EVENT_SWITCH_STACK) {
        struct call_stack stack = walk(handler, thread, event);
        waits_note_stack(waits, thread, &stack);
    } else if (event->kind == EVENT_BLOCKED_STACK &&
               waits_need_stack(waits, thread, event->time - event->sample.reading_time)) {
        struct call_stack stack = walk(handler, thread, event);
        // This walk may be the one that shows that the process needs more than the copy.
        bool was_too_early = stack.end == PROFILE_END_STACK_COPY &&
                             event->sample.hold <= HOLD_DONE &&
                             !handler->walk.scripts.held.pieces.count &&
                             thread->process->walker->inspection->wants_depth;
        if (was_too_early || event->sample.hold == HOLD_BUSY)
            sampler_note_blocked(handler->sampler, event->pid, event->tid);
        waits_note_visit(waits, thread, &stack, event->sample.period);
    } else if (event->kind == EVENT_SWITCH_OUT) {
        waits_begin(waits, thread, event->is_preempted ? PROFILE_RUNNABLE : PROFILE_SLEEPING,
                    event->time);
    } else if (event->kind == EVENT_SWITCH_IN) {
        waits_end(waits, thread, event->time);
    }
}

static void count_paused_time(struct event_handler *handler, uint64_t time)
{
    if (!handler->paused_since || time < handler->paused_since)
        return;
    profile_builder_profile(handler->builder)->info.paused_time += time - handler->paused_since;
    handler->paused_since = time;
}

static void take_pauses(struct event_handler *handler, uint64_t time)
{
    for (struct pause_change change;
         handler->options->pauses && pauses_take(handler->options->pauses, time, &change);) {
        change.time = MAX(change.time, handler->horizon);
        count_paused_time(handler, change.time);
        handler->paused_since = change.is_paused ? change.time : 0;
        waits_set_paused(&handler->waits, change.is_paused, change.time);
    }
}

void event_handler_take_round(struct event_handler *handler, const struct round *round)
{
    handler->walk.round++;
    jit_names_update_all(handler->jit_watch);
    if (round->has_gap)
        process_table_mark_stale(&handler->processes);
    vector_for_each (event, &round->events) {
        take_pauses(handler, event->time);
        if (event->kind == EVENT_FORK)
            take_fork(handler, event);
        else if (event->kind == EVENT_EXEC)
            process_table_exec(&handler->processes, event->pid, event->name, event->time);
        else if (event->kind == EVENT_EXIT)
            take_exit(handler, event);
        else
            take_thread_event(handler, event);
    }
    take_pauses(handler, round->horizon);
    count_paused_time(handler, round->horizon);
    handler->horizon = MAX(handler->horizon, round->horizon);
}

// An unwinder keeps a rule for each address that it has met, even in code that is long gone.
static void forget_generated_code(struct process *process)
{
    if (!process->walker)
        return;
    uint64_t end = UINT64_MAX;
    vector_for_each (region, &process->space.regions) {
        if (region->object->binary) {
            walker_forget(process->walker, region->end, end);
            end = region->start;
        }
    }
    walker_forget(process->walker, 0, end);
}

void event_handler_forget(struct event_handler *handler, uint64_t time)
{
    if (time < handler->forgetting_time + KNOWLEDGE_LIFE)
        return;
    handler->forgetting_time = time;
    jit_names_forget_all(handler->jit_watch, time - KNOWLEDGE_LIFE);
    map_for_each (entry, &handler->processes.processes)
        forget_generated_code(entry->pointer);
#ifdef __GLIBC__ // musl lacks it
    malloc_trim(0);
#endif
}

void event_handler_sweep(struct event_handler *handler, uint64_t time)
{
    process_table_sweep(&handler->processes, time);
    bool has_new_tables = false;
    map_for_each (entry, &handler->processes.objects.by_file) {
        const struct object *object = entry->pointer;
        has_new_tables |= object->binary && frame_tables_update(object->binary);
    }
    map_for_each (entry, &handler->processes.processes) {
        struct process *process = entry->pointer;
        if (has_new_tables && process->walker)
            walker_forget(process->walker, 0, UINT64_MAX);
    }
}
