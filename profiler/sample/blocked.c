#include "sample/blocked.h"

#include <errno.h>

#include "base/clock.h"
#include "process/status.h"
#include "process/target_memory.h"
#include "sample/machine.h"

// A blocked thread does not wait for its reading, which may be its only one.
#define LONGEST_READING (20 * MILLISECOND)

struct watched_thread {
    pid_t pid, tid;
    bool is_preempted;
    uint64_t switched_in, switched_out, switch_stack_time, read_time,
        visit_time; // the latest of each
};

static void close_memories(struct blocked_threads *blocked)
{
    map_for_each (entry, &blocked->memories) {
        target_memory_close(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&blocked->memories);
}

void blocked_threads_deinit(struct blocked_threads *blocked)
{
    close_memories(blocked);
    map_deinit(&blocked->positions);
    vector_deinit(&blocked->threads);
    buffer_deinit(&blocked->stack);
    buffer_deinit(&blocked->held);
}

static struct watched_thread *find_or_add(struct blocked_threads *blocked,
                                          const struct event *event)
{
    size_t position = map_get(&blocked->positions, event->tid);
    if (!position) {
        vector_push(&blocked->threads,
                    (struct watched_thread){.tid = event->tid, .visit_time = event->time});
        map_put(&blocked->positions, event->tid, position = blocked->threads.count);
    }
    blocked->threads.items[position - 1].pid = event->pid;
    return &blocked->threads.items[position - 1];
}

static void forget(struct blocked_threads *blocked, pid_t tid)
{
    size_t position = map_get(&blocked->positions, tid);
    if (!position)
        return;
    map_put(&blocked->positions, vector_last(&blocked->threads).tid, position);
    blocked->threads.items[position - 1] = blocked->threads.items[--blocked->threads.count];
    map_remove(&blocked->positions, tid);
}

void blocked_threads_note(struct blocked_threads *blocked, const struct event *event)
{
    if (event->kind == EVENT_EXIT)
        forget(blocked, event->tid);
    if (event->kind < EVENT_SWITCH_STACK || event->kind > EVENT_SWITCH_IN || (pid_t)event->tid <= 0)
        return;
    struct watched_thread *thread = find_or_add(blocked, event);
    uint64_t *latest = event->kind == EVENT_SWITCH_IN    ? &thread->switched_in
                       : event->kind == EVENT_SWITCH_OUT ? &thread->switched_out
                                                         : &thread->switch_stack_time;
    if (event->time < *latest)
        return;
    *latest = event->time;
    if (event->kind == EVENT_SWITCH_OUT)
        thread->is_preempted = event->is_preempted;
}

void blocked_threads_ask(struct blocked_threads *blocked, const struct event *event)
{
    blocked_threads_note(blocked, event);
    struct watched_thread *thread = find_or_add(blocked, event);
    thread->switch_stack_time = thread->read_time = 0;
}

static bool is_inspected(const struct blocked_threads *blocked, pid_t pid)
{
    return blocked->inspector.wants && blocked->inspector.wants(blocked->inspector.context, pid);
}

struct stack_copy {
    struct target_memory *memory;
    uint64_t start;
    struct buffer *bytes;
};

// As the kernel's copy does, it stops at the first page that is not there.
static bool copy_run(void *context, uint64_t address, size_t size)
{
    struct stack_copy *copy = context;
    if (address != copy->start + copy->bytes->size)
        return false;
    copy->bytes->size +=
        target_memory_read(copy->memory, address, buffer_reserve(copy->bytes, size), size);
    return true;
}

static void read_stack(struct blocked_threads *blocked, struct event *event)
{
    struct target_memory *memory = map_get_pointer(&blocked->memories, event->pid);
    if (!memory)
        map_put_pointer(&blocked->memories, event->pid, memory = must_allocate(1, sizeof *memory));
    memory->tid = event->tid;
    struct event_sample *sample = &event->sample;
    struct stack_copy copy = {memory, sample->registers->stack_pointer, &blocked->stack};
    blocked->stack.size = blocked->held.size = 0;
    for (int attempt = 0; attempt < 2 && !blocked->stack.size; attempt++) {
        if (attempt)
            target_memory_close(memory); // it may be that of the program before an exec
        target_memory_visit_present(memory, copy.start, copy.start + SAMPLER_MAX_STACK_SIZE,
                                    copy_run, &copy);
    }
    sample->stack = blocked->stack.bytes;
    sample->stack_size = blocked->stack.size;
    if (!is_inspected(blocked, event->pid))
        return;
    sample->hold = blocked->inspector.read(blocked->inspector.context, event,
                                           clock_now() + LONGEST_READING, &blocked->held);
    sample->held = blocked->held.bytes;
    sample->held_size = blocked->held.size;
}

// A stack from a switch has nothing that the inspector would add.
static bool needs_visit(const struct blocked_threads *blocked, const struct watched_thread *thread)
{
    return thread->switched_out > thread->switched_in && !thread->is_preempted &&
           thread->read_time <= thread->switched_in &&
           (thread->switch_stack_time <= thread->switched_in || is_inspected(blocked, thread->pid));
}

void blocked_threads_visit(struct blocked_threads *blocked, size_t most,
                           void (*take)(void *context, struct event *event), void *context)
{
    uint64_t now = clock_now();
    if (now > blocked->closing_time) {
        close_memories(blocked);
        blocked->closing_time = now + SECOND;
    }
    for (size_t left = blocked->threads.count; left && most && blocked->threads.count; left--) {
        blocked->next = (blocked->next + 1) % blocked->threads.count;
        struct watched_thread *thread = &blocked->threads.items[blocked->next];
        uint64_t interval = now - thread->visit_time;
        thread->visit_time = now;
        if (!needs_visit(blocked, thread))
            continue;

        most--;
        uint64_t began = clock_now();
        struct event_registers registers = {.has_only_these = true};
        if (!status_blocked_at(thread->tid, &registers.stack_pointer, &registers.pc)) {
            if (errno != EAGAIN)
                forget(blocked, thread->tid);
            continue;
        }
        thread->read_time = began;
        registers.general[sample_machine.stack_pointer] = registers.stack_pointer;
        struct event event = {EVENT_BLOCKED_STACK, .pid = thread->pid, .tid = thread->tid};
        event.sample = (struct event_sample){.period = interval, .registers = &registers};
        if (registers.pc)
            read_stack(blocked, &event);
        event.time = clock_now();
        event.sample.reading_time = event.time - began;
        take(context, &event);
    }
}
