#include "process/census.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/status.h"

#define AFTERLIFE (500 * MILLISECOND)
#define SNAPSHOT_LIFE (10 * SECOND)

void census_init(struct census *census, struct jit_watch *jit_watch,
                 const struct debug_search *debug_search, const struct census_observer *observer)
{
    *census = (struct census){.jit_watch = jit_watch, .observer = *observer};
    images_init(&census->images, debug_search);
}

static void end_process(struct census *census, struct process *process, uint64_t time)
{
    if (!process->jit)
        return;
    jit_names_finish(process->jit, time);
    census->observer.process_ended(census->observer.context, process, time);
    process_empty(process);
}

static void end_thread(struct census *census, struct thread *thread, uint64_t time)
{
    if (thread->exit_time)
        return;
    census->observer.thread_ended(census->observer.context, thread, time);
    thread->exit_time = time;
    thread->process->live_threads--;
}

static void free_thread(struct census *census, struct thread *thread, uint64_t time)
{
    end_thread(census, thread, time);
    census->observer.thread_freed(census->observer.context, thread);
    free(thread);
}

static void free_process(struct census *census, struct process *process, uint64_t time)
{
    map_for_each (entry, &process->threads)
        free_thread(census, entry->pointer, time);
    map_deinit(&process->threads);
    end_process(census, process, time);
    viewpoint_release(process->viewpoint);
    free(process);
}

void census_deinit(struct census *census)
{
    map_for_each (entry, &census->processes)
        free_process(census, entry->pointer, clock_now());
    map_deinit(&census->processes);
    images_deinit(&census->images);
}

// Takes `viewpoint`. The caller sets `jit`.
static struct process *add_process(struct census *census, pid_t pid, const char *name,
                                   struct viewpoint *viewpoint, uint64_t time)
{
    struct process *process = must_allocate(1, sizeof *process);
    process->pid = process->memory.tid = pid;
    process->serial = ++census->last_serial;
    process->start_time = time;
    snprintf(process->name, sizeof process->name, "%s", name);
    process->images = &census->images;
    process->viewpoint = viewpoint;

    struct process *earlier = map_get_pointer(&census->processes, pid);
    if (earlier)
        free_process(census, earlier, time);
    map_put_pointer(&census->processes, pid, process);
    return process;
}

static struct thread *add_thread(struct census *census, struct process *process, pid_t tid,
                                 const char *name, uint64_t time)
{
    struct thread *thread = must_allocate(1, sizeof *thread);
    *thread = (struct thread){.tid = tid, .serial = ++census->last_serial, .process = process};
    snprintf(thread->name, sizeof thread->name, "%s", name);
    process->live_threads++;

    struct thread *earlier = map_get_pointer(&process->threads, tid);
    if (earlier)
        free_thread(census, earlier, time);
    map_put_pointer(&process->threads, tid, thread);
    return thread;
}

// Its present viewpoint, or else the likely one. With neither, the process gets our own.
static struct viewpoint *best_viewpoint(pid_t tid, struct viewpoint *likely)
{
    struct viewpoint *viewpoint = viewpoint_of(tid, likely);
    if (viewpoint)
        return viewpoint;
    return likely ? viewpoint_retain(likely) : viewpoint_own();
}

static struct thread *discover_thread(struct census *census, struct process *process, pid_t tid,
                                      uint64_t time)
{
    struct status status;
    bool is_there = status_init(&status, tid);
    struct thread *thread =
        add_thread(census, process, tid, is_there ? status.name : process->name, time);
    if (status.state == 'Z' || !process->jit)
        end_thread(census, thread, time);
    else if (is_there)
        census->observer.thread_found(census->observer.context, thread, status.state != 'R', time);
    if (is_there && !thread->exit_time)
        process->memory.tid = tid;
    census->has_doubts |= !is_there;
    status_deinit(&status);
    return thread;
}

static void discover_threads(struct census *census, struct process *process, uint64_t time)
{
    AUTO_FREE char *path = must_format("/proc/%d/task", process->pid);
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        pid_t tid = strtol(entry->d_name, NULL, 10);
        if (tid)
            discover_thread(census, process, tid, time);
    }
    closedir(directory);
}

// The kernel names a process after its first thread, which some runtimes call just that.
static bool names_only_a_thread(const char *name)
{
    return !fnmatch("*main*thread", name, FNM_CASEFOLD);
}

static struct process *discover_process(struct census *census, pid_t pid, uint64_t time)
{
    struct status status;
    status_init(&status, pid);
    AUTO_FREE char *program = names_only_a_thread(status.name) ? status_program(pid) : NULL;
    struct process *process =
        add_process(census, pid, program ? text_base_name(program) : status.name, NULL, time);
    status_deinit(&status);
    uint64_t start_time = status_start_time(pid);
    process->start_time = start_time ? start_time : time;
    process->viewpoint = best_viewpoint(pid, NULL);
    process->jit =
        jit_names_create(census->jit_watch, pid, process->start_time, process->viewpoint);
    discover_threads(census, process, time);
    process->is_stale = true;
    process_reload(process, time);
    return process;
}

struct thread *census_thread(struct census *census, pid_t pid, pid_t tid, uint64_t time)
{
    struct process *process = map_get_pointer(&census->processes, pid);
    if (!process)
        process = discover_process(census, pid, time);
    struct thread *thread = map_get_pointer(&process->threads, tid);
    if (!thread)
        thread = discover_thread(census, process, tid, time);
    // The first thread usually lives longest.
    const struct thread *first = map_get_pointer(&process->threads, pid);
    process->memory.tid = first && !first->exit_time ? pid : tid;
    return thread;
}

struct thread *census_fork(struct census *census, struct thread *parent, pid_t pid, pid_t tid,
                           uint64_t time)
{
    struct process *process = parent->process;
    if (pid != process->pid) {
        const struct process *source = process;
        process = add_process(census, pid, source->name, viewpoint_retain(source->viewpoint), time);
        process->jit = source->jit
                           ? jit_names_fork(source->jit, pid, time)
                           : jit_names_create(census->jit_watch, pid, time, process->viewpoint);
        process->machine = source->machine;
        process->is_stale = source->is_stale;
        space_copy(&process->space, &source->space);
    }
    char name[PROCESS_NAME_SIZE];
    memcpy(name, parent->name, sizeof name);
    return add_thread(census, process, tid, name, time);
}

void census_exec(struct census *census, pid_t pid, const char *name, uint64_t time)
{
    const struct process *earlier = map_get_pointer(&census->processes, pid);
    uint64_t start_time = earlier ? earlier->start_time : status_start_time(pid);
    struct viewpoint *viewpoint = best_viewpoint(pid, earlier ? earlier->viewpoint : NULL);
    struct process *process = add_process(census, pid, name, viewpoint, time);
    process->start_time = start_time ? start_time : time;
    process->jit = jit_names_create(census->jit_watch, pid, time, viewpoint);
    add_thread(census, process, pid, name, time);
}

void census_rename(struct census *census, struct thread *thread, const char *name)
{
    struct process *process = thread->process;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    if (thread->tid != process->pid || names_only_a_thread(name)) {
        census->observer.thread_renamed(census->observer.context, thread);
        return;
    }
    snprintf(process->name, sizeof process->name, "%s", name);
    map_for_each (entry, &process->threads)
        census->observer.thread_renamed(census->observer.context, entry->pointer);
}

const struct process *census_exit(struct census *census, pid_t pid, pid_t tid, uint64_t time)
{
    struct process *process = map_get_pointer(&census->processes, pid);
    struct thread *thread = process ? map_get_pointer(&process->threads, tid) : NULL;
    if (!thread || thread->exit_time)
        return NULL;
    end_thread(census, thread, time);
    if (process->live_threads)
        return NULL;
    // A thread whose birth was among lost records may be running still, so leave it to the sweep.
    if (process->is_stale)
        return NULL;
    end_process(census, process, time);
    return process;
}

void census_doubt(struct census *census)
{
    map_for_each (entry, &census->processes)
        ((struct process *)entry->pointer)->is_stale = true;
    census->has_doubts = true;
}

struct thread *census_check_exec(struct census *census, struct thread *thread, uint64_t pc,
                                 uint64_t time)
{
    const struct process *process = thread->process;
    if (!process->is_stale || time < process->next_reload || space_find(&process->space, pc))
        return thread;
    pid_t pid = process->pid, tid = thread->tid;
    CLEANUP(status_deinit) struct status status;
    if (!status_init(&status, pid) || !strcmp(status.name, process->name) ||
        names_only_a_thread(status.name))
        return thread;
    discover_process(census, pid, time);
    return census_thread(census, pid, tid, time);
}

// Returns whether any thread is left.
static bool sweep_threads(struct census *census, struct process *process, uint64_t time)
{
    VECTOR(struct thread *) doomed = {0};
    map_for_each (entry, &process->threads) {
        struct thread *thread = entry->pointer;
        // Its exit may have been lost, or may be among the events that we have yet to reach.
        if (census->has_doubts && !thread->exit_time && !thread->missed_time &&
            kill(thread->tid, 0) != 0 && errno == ESRCH)
            thread->missed_time = clock_now();
        if (thread->missed_time && thread->missed_time < time)
            end_thread(census, thread, thread->missed_time);
        if (thread->exit_time && thread->exit_time + AFTERLIFE < time)
            vector_push(&doomed, thread);
    }
    vector_for_each (thread, &doomed) {
        map_remove(&process->threads, (*thread)->tid);
        free_thread(census, *thread, time);
    }
    vector_deinit(&doomed);
    return process->threads.count;
}

void census_sweep(struct census *census, uint64_t time)
{
    VECTOR(struct process *) doomed = {0};
    map_for_each (entry, &census->processes) {
        struct process *process = entry->pointer;
        target_memory_close(&process->memory); // thousands of processes may have needed it once
        if (!sweep_threads(census, process, time))
            vector_push(&doomed, process);
        else if (time > SNAPSHOT_LIFE)
            snapshots_sweep(&process->snapshots, time - SNAPSHOT_LIFE);
    }
    vector_for_each (process, &doomed) {
        map_remove(&census->processes, (*process)->pid);
        free_process(census, *process, time);
    }
    vector_deinit(&doomed);
    census->has_doubts = false;
    images_sweep(&census->images, time);
}

size_t census_count_live(const struct census *census)
{
    size_t count = 0;
    map_for_each (entry, &census->processes)
        count += ((const struct process *)entry->pointer)->live_threads > 0;
    return count;
}
