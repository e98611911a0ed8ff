#include "record/held_sample.h"

#include <sys/param.h>

#include "base/cursor.h"
#include "base/thread.h"
#include "process/status.h"

// A holder that slept for its turn would let its thread run on, so it spins, for this long at most.
#define LONGEST_SPIN (300 * MICROSECOND)

// No tid comes round again this soon.
#define IDENTITY_LIFE (100 * MILLISECOND)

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

struct runtime_thread held_sample_thread(const struct event *event)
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
    struct runtime_thread thread = held_sample_thread(event);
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
    inspection_release(inspection);
    return outcome;
}

struct inspector held_sample_inspector(struct inspections *all)
{
    return (struct inspector){wants, read_held, all};
}

// ---- On the walking thread ----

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

void held_sample_unpack(const struct inspection *inspection, const struct event_sample *sample,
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
