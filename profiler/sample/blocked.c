#include "sample/blocked.h"

#include <errno.h>

#include "base/clock.h"
#include "process/status.h"
#include "process/target_memory.h"
#include "sample/machine.h"

struct watched_thread {
    pid_t pid, tid;
    bool is_preempted;
    uint64_t switched_in, switched_out, stack_time, visit_time; // the latest of each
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
    free(blocked->stack);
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
                                                         : &thread->stack_time;
    if (event->time < *latest)
        return;
    *latest = event->time;
    if (event->kind == EVENT_SWITCH_OUT)
        thread->is_preempted = event->is_preempted;
}

static size_t read_stack(struct blocked_threads *blocked, const struct watched_thread *thread,
                         uint64_t address)
{
    struct target_memory *memory = map_get_pointer(&blocked->memories, thread->pid);
    if (!memory)
        map_put_pointer(&blocked->memories, thread->pid, memory = must_allocate(1, sizeof *memory));
    if (!blocked->stack)
        blocked->stack = must_allocate(blocked->stack_size, 1);
    memory->tid = thread->tid;
    size_t size = target_memory_read_stack(memory, address, blocked->stack, blocked->stack_size);
    if (size)
        return size;
    target_memory_close(memory); // it may be that of the program before an exec
    return target_memory_read_stack(memory, address, blocked->stack, blocked->stack_size);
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
        if (thread->switched_out <= thread->switched_in || thread->is_preempted ||
            thread->stack_time > thread->switched_in)
            continue;

        most--;
        uint64_t began = clock_now();
        struct event_registers registers = {.has_only_these = true};
        if (!status_blocked_at(thread->tid, &registers.stack_pointer, &registers.pc)) {
            if (errno != EAGAIN)
                forget(blocked, thread->tid);
            continue;
        }
        thread->stack_time = began;
        registers.general[sample_machine.stack_pointer] = registers.stack_pointer;
        struct event event = {EVENT_BLOCKED_STACK, .pid = thread->pid, .tid = thread->tid};
        event.sample = (struct event_sample){.period = interval, .registers = &registers};
        if (registers.pc)
            event.sample.stack_size = read_stack(blocked, thread, registers.stack_pointer);
        event.sample.stack = blocked->stack;
        event.time = clock_now();
        event.sample.reading_time = event.time - began;
        take(context, &event);
    }
}
