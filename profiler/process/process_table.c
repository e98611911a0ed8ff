#include "process/process_table.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/status.h"

#define EXITED_THREAD_LIFE (500 * MILLISECOND)

void process_table_init(struct process_table *table, const struct debug_search *debug_search,
                        const struct process_observer *observer)
{
    *table = (struct process_table){.observer = *observer};
    objects_init(&table->objects, debug_search);
}

static void end_process(struct process_table *table, struct process *process, uint64_t time)
{
    if (process->has_ended)
        return;
    table->observer.process_ended(table->observer.context, process, time);
    process->has_ended = true;
    target_memory_close(&process->memory);
    address_space_deinit(&process->space);
}

static void end_thread(struct process_table *table, struct thread *thread, uint64_t time)
{
    if (thread->exit_time)
        return;
    table->observer.thread_ended(table->observer.context, thread, time);
    thread->exit_time = time;
    thread->process->live_threads--;
}

static void free_thread(struct process_table *table, struct thread *thread, uint64_t time)
{
    end_thread(table, thread, time);
    table->observer.thread_freed(table->observer.context, thread);
    free(thread);
}

static void free_process(struct process_table *table, struct process *process, uint64_t time)
{
    map_for_each (entry, &process->threads)
        free_thread(table, entry->pointer, time);
    map_deinit(&process->threads);
    end_process(table, process, time);
    file_access_release(process->access);
    file_access_release(process->first_access);
    free(process);
}

static void remove_process(struct process_table *table, pid_t pid, uint64_t time)
{
    struct process *process = map_get_pointer(&table->processes, pid);
    map_remove(&table->processes, pid);
    if (process)
        free_process(table, process, time);
}

void process_table_deinit(struct process_table *table)
{
    map_for_each (entry, &table->processes)
        free_process(table, entry->pointer, clock_now());
    map_deinit(&table->processes);
    objects_deinit(&table->objects);
}

// `access` is how it likely sees files. `parent` may be null.
static struct process *add_process(struct process_table *table, pid_t pid, const char *name,
                                   struct file_access *access, const struct process *parent,
                                   uint64_t time)
{
    struct process *process = must_allocate(1, sizeof *process);
    process->pid = process->memory.tid = pid;
    process->serial = ++table->last_serial;
    snprintf(process->name, sizeof process->name, "%s", name);
    process->start_time = time;
    process->objects = &table->objects;
    process->observer = &table->observer;
    process->access = file_access_retain(access);
    const struct process *before_exec = map_get_pointer(&table->processes, pid);
    if (parent) {
        process->first_access = parent->first_access ? file_access_retain(access) : NULL;
        if (!parent->first_access)
            process->unasked_ancestors =
                MIN(parent->unasked_ancestors + 1, ARRAY_LENGTH(process->ancestors));
        process->live_regions = parent->live_regions;
        process->ancestors[0] = parent->pid;
        memcpy(process->ancestors + 1, parent->ancestors, sizeof parent->ancestors - sizeof(pid_t));
    } else if (before_exec && before_exec->live_threads) {
        memcpy(process->ancestors, before_exec->ancestors, sizeof process->ancestors);
        process->unasked_ancestors = before_exec->unasked_ancestors;
    }

    remove_process(table, pid, time);
    map_put_pointer(&table->processes, pid, process);
    table->observer.process_started(table->observer.context, process, parent, time);
    return process;
}

static struct thread *add_thread(struct process_table *table, struct process *process, pid_t tid,
                                 const char *name, uint64_t time)
{
    struct thread *thread = must_allocate(1, sizeof *thread);
    *thread = (struct thread){.tid = tid, .serial = ++table->last_serial, .process = process};
    snprintf(thread->name, sizeof thread->name, "%s", name);
    process->live_threads++;

    struct thread *earlier = map_get_pointer(&process->threads, tid);
    if (earlier)
        free_thread(table, earlier, time);
    map_put_pointer(&process->threads, tid, thread);
    return thread;
}

static struct thread *discover_thread(struct process_table *table, struct process *process,
                                      pid_t tid, uint64_t time, bool *is_blocked)
{
    struct status status;
    bool is_there = status_init(&status, tid);
    struct thread *thread =
        add_thread(table, process, tid, is_there ? status.name : process->name, time);
    if (status.state == 'Z' || process->has_ended)
        end_thread(table, thread, time);
    *is_blocked = is_there && !thread->exit_time && status.state != 'R';
    if (is_there && !thread->exit_time)
        process->memory.tid = tid;
    table->may_have_missed_exits |= !is_there;
    status_deinit(&status);
    return thread;
}

// The kernel names a process after its first thread, which some runtimes call just that.
static bool names_only_a_thread(const char *name)
{
    return !fnmatch("*main*thread", name, FNM_CASEFOLD);
}

static struct process *discover_process(struct process_table *table, pid_t pid, uint64_t time)
{
    remove_process(table, pid, time);
    CLEANUP(status_deinit) struct status status;
    status_init(&status, pid);
    AUTO_FREE char *program = names_only_a_thread(status.name) ? procfs_link(pid, "exe") : NULL;
    struct process *process =
        add_process(table, pid, program ? text_base_name(program) : status.name, file_access_own(),
                    NULL, status_start_time(pid) ?: time);
    CLEANUP(id_list_deinit) id_list threads = procfs_list(pid, "task");
    VECTOR(struct thread *) blocked = {0};
    vector_for_each (tid, &threads) {
        bool is_blocked;
        struct thread *thread = discover_thread(table, process, *tid, time, &is_blocked);
        if (is_blocked)
            vector_push(&blocked, thread);
    }
    process->is_stale = true;
    process_reload(process, time);
    // Only now can their stacks be made sense of.
    vector_for_each (thread, &blocked)
        table->observer.thread_found_blocked(table->observer.context, *thread, time);
    vector_deinit(&blocked);
    return process;
}

struct thread *process_table_thread(struct process_table *table, pid_t pid, pid_t tid,
                                    uint64_t time)
{
    struct process *process = map_get_pointer(&table->processes, pid);
    if (!process)
        process = discover_process(table, pid, time);
    struct thread *thread = map_get_pointer(&process->threads, tid);
    bool is_blocked = false;
    if (!thread)
        thread = discover_thread(table, process, tid, time, &is_blocked);
    if (is_blocked)
        table->observer.thread_found_blocked(table->observer.context, thread, time);
    // The first thread usually lives longest.
    const struct thread *first = map_get_pointer(&process->threads, pid);
    process->memory.tid = first && !first->exit_time ? pid : tid;
    return thread;
}

struct thread *process_table_fork(struct process_table *table, struct thread *parent, pid_t pid,
                                  pid_t tid, uint64_t time)
{
    struct process *process = parent->process;
    if (pid != process->pid) {
        const struct process *source = process;
        process = add_process(table, pid, source->name, source->access, source, time);
        process->machine = source->machine;
        process->is_stale = source->is_stale;
        address_space_copy(&process->space, &source->space);
    }
    char name[PROCESS_NAME_SIZE];
    memcpy(name, parent->name, sizeof name);
    return add_thread(table, process, tid, name, time);
}

void process_table_exec(struct process_table *table, pid_t pid, const char *name, uint64_t time)
{
    const struct process *earlier = map_get_pointer(&table->processes, pid);
    struct file_access *access = earlier ? earlier->access : file_access_own();
    struct process *process = add_process(table, pid, name, access, NULL, time);
    add_thread(table, process, pid, name, time);
}

void process_table_rename(struct process_table *table, struct thread *thread, const char *name)
{
    struct process *process = thread->process;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    if (thread->tid != process->pid || names_only_a_thread(name)) {
        table->observer.thread_renamed(table->observer.context, thread);
        return;
    }
    snprintf(process->name, sizeof process->name, "%s", name);
    map_for_each (entry, &process->threads)
        table->observer.thread_renamed(table->observer.context, entry->pointer);
}

const struct process *process_table_exit(struct process_table *table, pid_t pid, pid_t tid,
                                         uint64_t time)
{
    struct process *process = map_get_pointer(&table->processes, pid);
    struct thread *thread = process ? map_get_pointer(&process->threads, tid) : NULL;
    if (!thread || thread->exit_time)
        return NULL;
    end_thread(table, thread, time);
    if (process->live_threads)
        return NULL;
    // A thread whose birth was among lost records may be running still, so leave it to the sweep.
    if (process->is_stale)
        return NULL;
    end_process(table, process, time);
    return process;
}

void process_table_mark_stale(struct process_table *table)
{
    map_for_each (entry, &table->processes)
        ((struct process *)entry->pointer)->is_stale = true;
    table->may_have_missed_exits = true;
}

static bool shows_another_program(const struct process *process)
{
    CLEANUP(status_deinit) struct status status;
    return status_init(&status, process->pid) && status.state != 'Z' &&
           strcmp(status.name, process->name) != 0 && !names_only_a_thread(status.name);
}

// /proc shows the present, so the exec that it shows may have come after the sample, and its record
// may yet come too. Until a sample cannot be the old program's, that keeps the mappings it had.
struct thread *process_table_check_exec(struct process_table *table, struct thread *thread,
                                        uint64_t pc, uint64_t time)
{
    struct process *process = thread->process;
    if (!process->is_stale || time < process->next_reload)
        return thread;
    bool may_be_old = address_space_find(&process->space, pc) &&
                      (!process->replaced_time || time <= process->replaced_time);
    if (may_be_old && process->replaced_time)
        return thread;
    process->replaced_time = shows_another_program(process) ? clock_now() : 0;
    if (may_be_old || !process->replaced_time)
        return thread;
    pid_t pid = process->pid, tid = thread->tid;
    discover_process(table, pid, time);
    return process_table_thread(table, pid, tid, time);
}

// Returns whether any thread is left.
static bool sweep_threads(struct process_table *table, struct process *process, uint64_t time)
{
    VECTOR(struct thread *) expired = {0};
    map_for_each (entry, &process->threads) {
        struct thread *thread = entry->pointer;
        // Its exit may have been lost, or may be among the events that we have yet to reach.
        if (table->may_have_missed_exits && !thread->exit_time && !thread->missed_time &&
            !procfs_stat(thread->tid, "", &(struct stat){0}) && errno == ENOENT)
            thread->missed_time = clock_now();
        if (thread->missed_time && thread->missed_time < time)
            end_thread(table, thread, thread->missed_time);
        if (thread->exit_time && thread->exit_time + EXITED_THREAD_LIFE < time)
            vector_push(&expired, thread);
    }
    vector_for_each (thread, &expired) {
        map_remove(&process->threads, (*thread)->tid);
        free_thread(table, *thread, time);
    }
    vector_deinit(&expired);
    return process->threads.count;
}

void process_table_sweep(struct process_table *table, uint64_t time)
{
    VECTOR(struct process *) expired = {0};
    map_for_each (entry, &table->processes) {
        struct process *process = entry->pointer;
        process_sweep(process, time);
        if (!sweep_threads(table, process, time))
            vector_push(&expired, process);
    }
    vector_for_each (process, &expired)
        remove_process(table, (*process)->pid, time);
    vector_deinit(&expired);
    table->may_have_missed_exits = false;
    objects_sweep(&table->objects, time);
}

size_t process_table_count_live(const struct process_table *table)
{
    size_t count = 0;
    map_for_each (entry, &table->processes)
        count += ((const struct process *)entry->pointer)->live_threads > 0;
    return count;
}
