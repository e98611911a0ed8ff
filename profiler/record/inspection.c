#include "record/inspection.h"

#include <sys/param.h>

#include "base/thread.h"

// Two deep samples in a row are most often one brief recursion, which is over before holding
// starts.
static const struct demand_rule depth_rule = {.needs_to_start = 3, .most_credit = 5000};

// How often a runtime is asked whether it wants its samples held.
#define QUESTION_PAUSE (10 * MILLISECOND)

void inspection_release(struct inspection *inspection)
{
    pthread_mutex_lock(&inspection->all->lock);
    bool is_last = !--inspection->references;
    pthread_mutex_unlock(&inspection->all->lock);
    if (!is_last)
        return;
    for (size_t i = 0; i < inspection->runtime_count; i++)
        inspection->runtimes[i].runtime->detach(inspection->runtimes[i].state);
    map_for_each (entry, &inspection->reaches)
        free(entry->pointer);
    map_deinit(&inspection->reaches);
    script_stack_deinit(&inspection->stack);
    target_memory_close(&inspection->memory);
    free(inspection->remote);
    free(inspection);
}

void inspections_deinit(struct inspections *all)
{
    map_deinit(&all->by_pid);
}

// After this, any thread may read through it.
static void open_memory(struct inspection *inspection)
{
    if (inspection->is_held || inspection->is_readable)
        return;
    inspection->memory.tid = inspection->process->memory.tid;
    inspection->is_readable = target_memory_open(&inspection->memory);
}

static void set_held(struct inspection *inspection, bool is_held)
{
    struct inspections *all = inspection->all;
    if (inspection->is_held == is_held)
        return;
    pthread_mutex_lock(&all->lock);
    inspection->is_held = is_held;
    if (is_held)
        map_put_pointer(&all->by_pid, inspection->process->pid, inspection);
    else
        map_remove(&all->by_pid, inspection->process->pid);
    size_t count = all->by_pid.count;
    pthread_mutex_unlock(&all->lock);
    if (all->sampler)
        sampler_set_inspected(all->sampler, count);
}

static void update_holding(struct inspection *inspection)
{
    bool is_wanted =
        inspection->wants_depth || inspection->is_wanted_by_runtime || inspection->is_always_held;
    if (is_wanted)
        open_memory(inspection);
    set_held(inspection, is_wanted);
}

void inspection_hold_always(struct inspection *inspection)
{
    inspection->is_always_held = true;
    update_holding(inspection);
}

size_t inspection_read_memory(void *memory, uint64_t address, void *bytes, size_t size)
{
    return target_memory_read(memory, address, bytes, size);
}

static void attach(struct inspection *inspection, size_t index, struct object *object,
                   uint64_t bias)
{
    size_t count = inspection->runtime_count;
    for (size_t i = 0; i < count; i++)
        if (inspection->runtimes[i].runtime == runtimes[index] &&
            inspection->runtimes[i].object == object && inspection->runtimes[i].bias == bias)
            return;
    if (count == INSPECTION_MAX_RUNTIMES)
        return;
    if (!inspection->remote) {
        inspection->remote = must_allocate(1, sizeof *inspection->remote);
        inspection->remote->read = inspection_read_memory;
        inspection->remote->context = &inspection->memory;
    }
    object->users++;
    inspection->runtimes[count] = (struct attached_runtime){
        runtimes[index], runtimes[index]->attach(object->runtime_layouts.items[index], bias),
        object, bias};
    inspection->runtime_count++;
    open_memory(inspection);
    inspection->has_scripts |= !runtimes[index]->only_names;
    if (runtimes[index]->read && !runtimes[index]->wants_holding)
        inspection_hold_always(inspection);
}

static void ask_runtimes(struct inspection *inspection)
{
    inspection->is_wanted_by_runtime = false;
    for (size_t i = 0; i < inspection->runtime_count && !inspection->is_always_held; i++) {
        const struct attached_runtime *attached = &inspection->runtimes[i];
        if (!attached->runtime->wants_holding || !inspection->is_readable)
            continue;
        struct remote memory = {.read = inspection_read_memory, .context = &inspection->memory};
        remote_reset(&memory, UINT64_MAX);
        inspection->is_wanted_by_runtime |=
            attached->runtime->wants_holding(attached->state, &memory);
    }
    update_holding(inspection);
}

static void attach_all(struct inspection *inspection, struct object *object, uint64_t bias)
{
    for (size_t i = 0; i < object->runtime_layouts.count; i++)
        if (object->runtime_layouts.items[i])
            attach(inspection, i, object, bias);
}

// V8 maps its builtins a second time, near its generated code. That is no second runtime.
static bool is_part_mapped_again(const struct region *region)
{
    vector_for_each (segment, &region->object->binary->segments)
        if (region->start - region->bias > segment->address &&
            region->end - region->bias < segment->address + segment->size)
            return true;
    return false;
}

void inspection_note_region(struct inspection *inspection, const struct region *region)
{
    struct object *object = region->object;
    if (object->binary && is_part_mapped_again(region))
        return;
    if (object->binary && !object->runtime_layouts.count) {
        struct elf_file *file = elf_file_create(object->binary->descriptor, &object->binary->stamp);
        for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
            struct error error = {0};
            vector_push(&object->runtime_layouts, file && file->word_size == sizeof(uint64_t)
                                                      ? (*runtime)->recognize(file, &error)
                                                      : NULL);
            if (*error.message && !object->runtime_problem)
                object->runtime_problem = must_duplicate(error.message);
        }
        elf_file_destroy(file);
    }
    attach_all(inspection, object, region->bias);
    ask_runtimes(inspection);
}

struct inspection *inspection_create(struct inspections *all, const struct process *process,
                                     const struct inspection *parent)
{
    struct inspection *inspection = must_allocate(1, sizeof *inspection);
    *inspection = (struct inspection){.all = all,
                                      .serial = process->serial,
                                      .references = 1,
                                      .process = process,
                                      .turn = PTHREAD_MUTEX_INITIALIZER};
    if (!parent)
        return inspection;
    inspection->wants_depth = parent->wants_depth;
    inspection->depth_demand = parent->depth_demand;
    inspection->is_wanted_by_runtime = parent->is_wanted_by_runtime;
    inspection->is_always_held = parent->is_always_held;
    for (size_t i = 0; i < parent->runtime_count; i++)
        attach_all(inspection, parent->runtimes[i].object, parent->runtimes[i].bias);
    update_holding(inspection);
    return inspection;
}

void inspection_destroy(struct inspection *inspection)
{
    set_held(inspection, false);
    for (size_t i = 0; i < inspection->runtime_count; i++)
        inspection->runtimes[i].object->users--;
    inspection_release(inspection);
}

void inspection_note_walk(struct inspection *inspection, const struct event *event,
                          const struct unwind_frame *frames, size_t depth, enum unwind_end end)
{
    if (event->time >= inspection->next_question) {
        inspection->next_question = event->time + QUESTION_PAUSE;
        ask_runtimes(inspection);
    }
    // A runtime's frames cannot be placed among those of the kernel's chain.
    bool is_short =
        end == UNWIND_END_STACK_COPY || (frames[depth - 1].method == UNWIND_BY_CHAIN &&
                                         (end == UNWIND_END_TOO_DEEP || inspection->has_scripts));
    if (!frames[0].sp || (!is_short && !inspection->depth_demand.credit))
        return;
    uint64_t top = frames[depth - 1].sp;
    bool is_deep = is_short || (top && top - frames[0].sp > event->sample.stack_size);
    // A blocked thread is read only once, so it is enough by itself.
    unsigned needs = event->kind == EVENT_SAMPLE ? 1 : depth_rule.needs_to_start;
    demand_note(&inspection->depth_demand, depth_rule, is_deep ? needs : 0);
    if (end == UNWIND_END_ROOT && event->sample.is_stack_short && inspection->is_readable)
        stack_reach_bridge_gap(&inspection->memory, frames, depth, event->sample.stack_size);
    pid_t tid = event->tid;
    // Only this thread changes them, so it may read them without the lock.
    struct stack_reach *kept = map_get_pointer(&inspection->reaches, tid);
    struct stack_reach reach = kept ? *kept : (struct stack_reach){0};
    stack_reach_learn(&reach, frames, depth, end,
                      inspection->wants_depth && event->sample.hold == HOLD_DONE);
    if (!kept || memcmp(kept, &reach, sizeof reach) != 0) {
        kept = kept ?: must_allocate(1, sizeof *kept);
        LOCK(&inspection->all->lock);
        *kept = reach;
        map_put_pointer(&inspection->reaches, tid, kept);
    }
    inspection->wants_depth = inspection->depth_demand.is_on;
    update_holding(inspection);
}

void inspection_forget_thread(struct inspection *inspection, pid_t tid)
{
    LOCK(&inspection->all->lock);
    free(map_get_pointer(&inspection->reaches, tid));
    map_remove(&inspection->reaches, tid);
}
