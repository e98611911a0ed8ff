#include "sample/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/thread.h"
#include "process/members.h"
#include "process/procfs.h"
#include "sample/refusal.h"

enum {
    // A thread escapes a pass only if its parent escaped the pass before, so a process that never
    // stops spawning is covered long before this.
    MAX_PASSES = 8,

    // A thread that is half made has missed its parent's events, yet is not listed. So the threads
    // are listed once more, this many microseconds later.
    BIRTH_TIME = 20000,

    SPARE_DESCRIPTORS = 16, // for binaries, without which no stack can be walked
};

// An event cannot be changed once it has been inherited. So beside the one that samples quietly
// there is one that wakes its ring at each sample, and on each CPU one of the two is enabled.
enum {
    WAKING_SAMPLES,
    SAMPLES,
    EVERY_SWITCH,
    SOME_SWITCHES,
    EVENTS_PER_CPU,
};

// The events of one thread on one CPU. A descriptor may be -1.
struct attached {
    int descriptors[EVENTS_PER_CPU];
    uint64_t sources[SAMPLES + 1];
    int subject;
    uint32_t ring;
};

struct opening {
    struct attachment *attachment;
    const struct plan *plan;
    const struct sampler_target *target;
};

static int open_event(const struct opening *opening, struct perf_event_attr attributes,
                      const struct ring *ring, int subject, bool is_enabled)
{
    int kind = opening->target->kind;
    attributes.enable_on_exec = is_enabled && kind == TARGET_COMMAND;
    if (kind == TARGET_CGROUP || kind == TARGET_MACHINE)
        attributes.inherit = false;
    AUTO_CLOSE int descriptor = ring_open_event(&attributes, subject, ring->cpu,
                                                kind == TARGET_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
    struct rlimit limit;
    if (descriptor >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        (rlim_t)descriptor + SPARE_DESCRIPTORS > limit.rlim_cur) {
        errno = EMFILE;
        return -1;
    }
    if (descriptor < 0 || ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0 ||
        (is_enabled && kind != TARGET_COMMAND && ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0))
        return -1;
    return take_descriptor(&descriptor);
}

// `subject` is a tid, a cgroup's descriptor, or -1. Fails with errno set.
static bool open_events(const struct opening *opening, int subject)
{
    const struct plan *plan = opening->plan;
    struct attachment *attachment = opening->attachment;
    LOCK(&attachment->lock);
    for (size_t cpu = 0; cpu < plan->samples.rings.count; cpu++) {
        vector_push(&attachment->events,
                    (struct attached){{-1, -1, -1, -1}, .subject = subject, .ring = cpu});
        struct attached *added = &vector_last(&attachment->events);
        int *opened = added->descriptors;
        for (int kind = attachment->can_wake ? WAKING_SAMPLES : SAMPLES; kind <= SAMPLES; kind++) {
            struct perf_event_attr attributes = plan_sampling_attributes(plan, cpu);
            attributes.wakeup_events = kind == WAKING_SAMPLES;
            attributes.context_switch |=
                kind == WAKING_SAMPLES && !plan->setup.has_real_time_holders;
            opened[kind] =
                open_event(opening, attributes, &plan->samples.rings.items[cpu], subject,
                           attributes.wakeup_events == map_get(&attachment->waking_rings, cpu));
            if (opened[kind] < 0 ||
                ioctl(opened[kind], PERF_EVENT_IOC_ID, &added->sources[kind]) != 0)
                return false;
            if (kind == WAKING_SAMPLES)
                map_put(&attachment->waking_sources, added->sources[kind], true);
        }
        for (int kind = EVERY_SWITCH; plan->setup.has_switch_stacks && kind <= SOME_SWITCHES;
             kind++) {
            struct perf_event_attr attributes = plan->switch_stacks.attributes;
            attributes.sample_period = kind == EVERY_SWITCH ? 1 : ATTACHMENT_SPARSE_PERIOD;
            opened[kind] = open_event(opening, attributes, &plan->switch_stacks.rings.items[cpu],
                                      subject, kind == SOME_SWITCHES || !attachment->is_sparse);
            if (opened[kind] < 0)
                return false;
        }
    }
    return true;
}

// Opens the threads that are not in `known`, and adds them to it. Fails with errno set.
static bool open_new_threads(const struct opening *opening, pid_t pid, struct map *known)
{
    errno = 0;
    CLEANUP(id_list_deinit) id_list threads = procfs_list(pid, "task");
    if (!threads.count)
        return !errno || errno == ENOENT;
    vector_for_each (tid, &threads) {
        if (map_get(known, *tid))
            continue;
        map_put(known, *tid, true);
        if (!open_events(opening, *tid) && errno != ESRCH)
            return false;
    }
    return true;
}

// Fails with errno set.
static bool open_process(const struct opening *opening, pid_t pid, struct map *known)
{
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        size_t before = known->count;
        if (!open_new_threads(opening, pid, known))
            return false;
        if (known->count == before)
            break;
        opening->attachment->may_overlap |= before > 0;
    }
    return true;
}

static bool is_named(const struct sampler_target *target, pid_t pid)
{
    for (size_t i = 0; i < target->pid_count; i++)
        if (target->pids[i] == pid)
            return true;
    return false;
}

static bool open_processes(const struct opening *opening, struct map *known,
                           const struct counter *counter, struct error *error)
{
    struct map *processes = &opening->attachment->processes;
    for (size_t i = 0; i < opening->target->pid_count; i++)
        map_put(processes, opening->target->pids[i], SAMPLER_ATTACHED);
    members_add_descendants(processes, SAMPLER_ATTACHED);
    map_for_each (process, processes) {
        pid_t pid = process->key;
        if (open_process(opening, pid, known))
            continue;
        if ((errno == EACCES || errno == EPERM) && !is_named(opening->target, pid)) {
            process->value = SAMPLER_REFUSED;
            continue;
        }
        struct error cause;
        refusal_explain(errno, REFUSED_OTHER_PROCESS, counter, &cause);
        error_set(error, "pid %d: %s", pid, cause.message);
        return error_suggest(error, "%s", cause.fix);
    }
    return true;
}

// Fails with errno set.
static bool open_cgroup(const struct opening *opening)
{
    AUTO_CLOSE int cgroup = open(opening->target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat directory;
    if (cgroup < 0 || fstat(cgroup, &directory) != 0 || !open_events(opening, cgroup))
        return false;
    opening->attachment->cgroup = directory.st_ino;
    return true;
}

// Whether the waking events leave enough descriptors for the others.
static bool has_room_to_wake(const struct plan *plan, const struct sampler_target *target)
{
    size_t threads = 0;
    for (size_t i = 0; i < target->pid_count; i++) {
        CLEANUP(id_list_deinit) id_list listed = procfs_list(target->pids[i], "task");
        threads += listed.count;
    }
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return MAX(threads, 1) * plan->setup.cpu_count * EVENTS_PER_CPU < limit.rlim_cur / 2;
}

bool attachment_open(struct attachment *attachment, const struct plan *plan,
                     const struct sampler_target *target, const struct counter *counter,
                     struct error *error)
{
    struct opening opening = {attachment, plan, target};
    CLEANUP(map_deinit) struct map known = {0};
    attachment->can_wake = plan->setup.can_hold && has_room_to_wake(plan, target);
    switch (target->kind) {
    case TARGET_COMMAND:
        return open_events(&opening, target->pids[0]) ||
               refusal_explain(errno, REFUSED_OWN_PROCESS, counter, error);
    case TARGET_PROCESSES:
        if (!open_processes(&opening, &known, counter, error))
            return false;
        usleep(BIRTH_TIME);
        return open_processes(&opening, &known, counter, error);
    case TARGET_MACHINE:
        return open_events(&opening, -1) || refusal_explain(errno, REFUSED_MACHINE, counter, error);
    case TARGET_CGROUP:
        break;
    }
    if (access(target->cgroup, F_OK) == 0)
        return open_cgroup(&opening) || refusal_explain(errno, REFUSED_CGROUP, counter, error);
    error_set(error, "cannot open the cgroup %s: %m", target->cgroup);
    return error_suggest(error,
                         "give its directory, such as /sys/fs/cgroup/system.slice/NAME.service");
}

static void close_events(struct attached *events, int first, int end)
{
    for (int kind = first; kind < end; kind++)
        close_indirect(&(int){take_descriptor(&events->descriptors[kind])});
}

static void close_all(struct attachment *attachment)
{
    LOCK(&attachment->lock);
    vector_for_each (events, &attachment->events)
        close_events(events, 0, EVENTS_PER_CPU);
    vector_deinit(&attachment->events);
}

void attachment_deinit(struct attachment *attachment)
{
    close_all(attachment);
    map_deinit(&attachment->processes);
    map_deinit(&attachment->waking_rings);
    map_deinit(&attachment->waking_sources);
}

int attachment_watch_cgroup(const struct sampler_target *target)
{
    AUTO_FREE char *parent = must_format("%s/..", target->cgroup);
    int descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(descriptor, parent, IN_CREATE);
    return descriptor;
}

void attachment_follow_cgroup(struct attachment *attachment, const struct plan *plan,
                              const struct sampler_target *target)
{
    struct stat directory;
    if (stat(target->cgroup, &directory) != 0 || directory.st_ino == attachment->cgroup)
        return;
    attachment_read(attachment, &attachment->closed);
    close_all(attachment);
    if (!open_cgroup(&(struct opening){attachment, plan, target}))
        attachment->cgroup_failure = errno;
}

#define ALL_RINGS UINT32_MAX

static void control(const struct attachment *attachment, int kind, uint32_t ring, bool is_enabled)
{
    vector_for_each (events, &attachment->events)
        if (events->descriptors[kind] >= 0 && (ring == ALL_RINGS || events->ring == ring))
            ioctl(events->descriptors[kind],
                  is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void attachment_disable(struct attachment *attachment)
{
    LOCK(&attachment->lock);
    attachment->is_disabled = true;
    for (int kind = EVENTS_PER_CPU; kind--;)
        control(attachment, kind, ALL_RINGS, false);
}

void attachment_set_sparse(struct attachment *attachment, bool is_sparse)
{
    LOCK(&attachment->lock);
    attachment->is_sparse = is_sparse;
    control(attachment, EVERY_SWITCH, ALL_RINGS, !is_sparse && !attachment->is_disabled);
}

// For a moment both are enabled, so that no record is missed. Those that come twice do no harm.
bool attachment_set_waking(struct attachment *attachment, uint32_t ring, bool is_waking)
{
    LOCK(&attachment->lock);
    if (!attachment->can_wake || attachment->is_disabled)
        return false;
    if (is_waking)
        map_put(&attachment->waking_rings, ring, true);
    else
        map_remove(&attachment->waking_rings, ring);
    control(attachment, is_waking ? WAKING_SAMPLES : SAMPLES, ring, true);
    control(attachment, is_waking ? SAMPLES : WAKING_SAMPLES, ring, false);
    return true;
}

void attachment_drop(struct attachment *attachment, uint64_t source)
{
    LOCK(&attachment->lock);
    vector_for_each (events, &attachment->events) {
        if (events->sources[WAKING_SAMPLES] == source)
            close_events(events, WAKING_SAMPLES, SAMPLES);
        if (events->sources[SAMPLES] == source)
            close_events(events, SAMPLES, EVENTS_PER_CPU);
    }
}

struct event_counts {
    uint64_t count, enabled, running, lost;
};

static struct event_counts read_counts(const struct attached *events)
{
    struct event_counts sum = {0};
    for (int kind = WAKING_SAMPLES; kind <= SAMPLES; kind++) {
        struct event_counts one = {0};
        if (events->descriptors[kind] >= 0 && read(events->descriptors[kind], &one, sizeof one) > 0)
            sum = (struct event_counts){sum.count + one.count, sum.enabled + one.enabled,
                                        sum.running + one.running, sum.lost + one.lost};
    }
    return sum;
}

void attachment_read(const struct attachment *attachment, struct sampler_totals *totals)
{
    uint64_t counted = 0, lost = 0;
    double enabled = 0, running = 0, thread_enabled = 0;
    vector_for_each (events, &attachment->events) {
        struct event_counts values = read_counts(events);
        counted += values.count;
        lost += values.lost;
        running += values.running;
        // A thread's event for one CPU counts as enabled on whichever CPU the thread runs.
        bool is_same_thread = !attachment->cgroup && events->subject > 0 &&
                              events > attachment->events.items &&
                              events[-1].subject == events->subject;
        enabled -= is_same_thread ? thread_enabled : 0;
        thread_enabled = MAX(values.enabled, is_same_thread ? thread_enabled : 0);
        enabled += thread_enabled;
    }
    uint64_t multiplexed = running && enabled > running ? counted * (enabled / running - 1) : 0;
    totals->counted = attachment->closed.counted + counted;
    totals->multiplexed = attachment->closed.multiplexed + multiplexed;
    totals->lost_samples = attachment->closed.lost_samples + lost;
}
