#include "record/inspection.h"

#include <sys/param.h>

#include "base/cursor.h"
#include "base/thread.h"
#include "process/status.h"

// A holder that slept for its turn would let its thread run on, so it spins, for this long at most.
#define LONGEST_SPIN (300 * MICROSECOND)

// No tid comes round again this soon.
#define IDENTITY_LIFE (100 * MILLISECOND)

// Two deep samples in a row are most often one brief recursion, which is over before holding
// starts.
static const struct demand_rule depth_rule = {.needs_to_start = 3, .most_credit = 5000};

// How often a runtime is asked whether it wants its samples held.
#define QUESTION_PAUSE (10 * MILLISECOND)

// What is read is this, then each runtime's part, and then pieces of stack.
struct held_header {
    uint32_t serial; // of the process, which may have exec'ed meanwhile
    uint32_t runtime_count;
};

// Its frames and then its text follow, padded to 8 bytes.
struct script_header {
    uint32_t is_read, depth, text_size, padding;
    uint64_t evidence;
};

// ---- On the sampler's threads ----

static bool wants(void *context, pid_t pid)
{
    struct inspections *all = context;
    LOCK(&all->lock);
    return map_get(&all->by_pid, pid);
}

static void release(struct inspection *inspection)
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

struct runtime_thread inspection_describe_thread(const struct event *event)
{
    const struct event_registers *registers = event->sample.registers;
    return (struct runtime_thread){
        .time = event->time,
        .tid = event->tid,
        .pc = registers->pc,
        .sp = registers->stack_pointer,
        .registers = registers->has_only_these ? NULL : registers->general,
        .stack = event->sample.stack,
        .stack_size = event->sample.stack_size,
    };
}

static void identify(struct inspection *inspection, struct runtime_thread *thread)
{
    struct thread_identity *known =
        &inspection->identities[thread->tid % ARRAY_LENGTH(inspection->identities)];
    if (known->tid != thread->tid || thread->time > known->time + IDENTITY_LIFE) {
        *known = (struct thread_identity){.tid = thread->tid, .time = thread->time};
        known->descriptor = status_thread_descriptor(thread->tid);
        CLEANUP(status_deinit) struct status status = {0};
        if (!known->descriptor && status_init(&status, thread->tid))
            known->inner_tid = status.inner_tid;
    }
    thread->descriptor = known->descriptor;
    thread->inner_tid = known->inner_tid;
}

static enum hold_outcome read_scripts(struct inspection *inspection, size_t count,
                                      const struct event *event, uint64_t deadline,
                                      struct buffer *out, bool *has_claims)
{
    enum hold_outcome outcome = HOLD_DONE;
    struct runtime_thread thread = inspection_describe_thread(event);
    identify(inspection, &thread);
    struct script_stack *stack = &inspection->stack;
    remote_reset(inspection->remote, deadline);
    inspection->remote->copy = thread.stack;
    inspection->remote->copy_start = thread.sp;
    inspection->remote->copy_size = thread.stack_size;
    for (size_t i = 0; i < count; i++) {
        const struct attached_runtime *attached = &inspection->runtimes[i];
        script_stack_clear(stack);
        inspection->remote->failed = false;
        bool is_read = !attached->runtime->read ||
                       attached->runtime->read(attached->state, inspection->remote, &thread, stack);
        if (!is_read || inspection->remote->timed_out) {
            outcome = inspection->remote->timed_out ? HOLD_TIMED_OUT : HOLD_INCONSISTENT;
            is_read = false;
            script_stack_clear(stack);
        }
        *has_claims |= (attached->runtime->read && !attached->runtime->is_read_optional) ||
                       stack->frames.count || stack->text.size || stack->evidence;
        while (stack->text.size % sizeof(uint64_t))
            buffer_append_byte(&stack->text, 0);
        buffer_append(out,
                      &(struct script_header){is_read, stack->frames.count, stack->text.size, 0,
                                              stack->evidence},
                      sizeof(struct script_header));
        buffer_append(out, stack->frames.items, stack->frames.count * sizeof *stack->frames.items);
        buffer_append(out, stack->text.bytes, stack->text.size);
    }
    return outcome;
}

static bool take_turn(struct inspection *inspection)
{
    for (uint64_t end = clock_now() + LONGEST_SPIN; pthread_mutex_trylock(&inspection->turn) != 0;)
        if (clock_now() > end)
            return false;
    return true;
}

static enum hold_outcome read_process(struct inspection *inspection,
                                      const struct stack_reach *reach, const struct event *event,
                                      uint64_t deadline, struct buffer *out)
{
    struct held_header header = {inspection->serial, inspection->runtime_count};
    if (!inspection->is_readable)
        return HOLD_UNREADABLE;
    if (header.runtime_count && !take_turn(inspection))
        return HOLD_BUSY;
    buffer_append(out, &header, sizeof header);
    enum hold_outcome outcome = HOLD_DONE;
    bool has_claims = false;
    if (header.runtime_count) {
        outcome = read_scripts(inspection, header.runtime_count, event, deadline, out, &has_claims);
        pthread_mutex_unlock(&inspection->turn);
    }
    size_t scripts_end = out->size;
    if (inspection->wants_depth &&
        !stack_reach_read(reach, &inspection->memory, event->sample.registers->stack_pointer,
                          event->sample.stack_size, deadline, out))
        outcome = HOLD_TIMED_OUT;
    if (!has_claims && out->size == scripts_end)
        out->size = 0; // nothing needs proving
    return outcome;
}

static enum hold_outcome read_held(void *context, const struct event *event, uint64_t deadline,
                                   struct buffer *out)
{
    struct inspections *all = context;
    pthread_mutex_lock(&all->lock);
    struct inspection *inspection =
        event->sample.registers ? map_get_pointer(&all->by_pid, event->pid) : NULL;
    const struct stack_reach *known =
        inspection ? map_get_pointer(&inspection->reaches, event->tid) : NULL;
    struct stack_reach reach = known ? *known : (struct stack_reach){0};
    if (inspection)
        inspection->references++;
    pthread_mutex_unlock(&all->lock);
    if (!inspection)
        return HOLD_NOT_TRIED;
    enum hold_outcome outcome = read_process(inspection, &reach, event, deadline, out);
    release(inspection);
    return outcome;
}

struct inspector inspections_inspector(struct inspections *all)
{
    return (struct inspector){wants, read_held, all};
}

// ---- On the walking thread ----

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
    release(inspection);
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

void held_sample_deinit(struct held_sample *held)
{
    vector_deinit(&held->pieces);
    array_for_each (script, held->scripts)
        script_stack_deinit(script);
}

static int compare_pieces(const void *a, const void *b)
{
    return COMPARE(((const struct unwind_piece *)a)->start,
                   ((const struct unwind_piece *)b)->start);
}

void inspection_unpack(const struct inspection *inspection, const struct event_sample *sample,
                       struct held_sample *held)
{
    held->pieces.count = 0;
    for (size_t i = 0; i < inspection->runtime_count; i++) {
        script_stack_clear(&held->scripts[i]);
        held->has_scripts[i] = false;
    }
    struct cursor cursor = cursor_over(sample->held, sample->held_size);
    const struct held_header *header = cursor_bytes(&cursor, sizeof *header);
    if (!header || header->serial != inspection->serial)
        return;
    for (size_t i = 0; i < header->runtime_count; i++) {
        const struct script_header *script = cursor_bytes(&cursor, sizeof *script);
        struct script_stack *stack = &held->scripts[i];
        held->has_scripts[i] = script->is_read;
        stack->evidence = script->evidence;
        const struct script_frame *frames = cursor_bytes(&cursor, script->depth * sizeof *frames);
        for (size_t j = 0; j < script->depth; j++)
            vector_push(&stack->frames, frames[j]);
        buffer_append(&stack->text, cursor_bytes(&cursor, script->text_size), script->text_size);
    }
    while (cursor.left) {
        struct unwind_piece piece = {.start = cursor_u64(&cursor)};
        piece.size = cursor_u64(&cursor);
        piece.bytes = cursor_bytes(&cursor, piece.size);
        vector_push(&held->pieces, piece);
    }
    if (!held->pieces.count)
        return;
    // A copy of less than a word would hide the piece that starts where it does.
    if (sample->stack_size >= sizeof(uint64_t))
        vector_push(&held->pieces,
                    (struct unwind_piece){sample->stack, sample->registers->stack_pointer,
                                          sample->stack_size});
    vector_sort(&held->pieces, compare_pieces);
}
