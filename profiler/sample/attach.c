#include "sample/attach.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/map.h"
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

// The events of one thread on one CPU. A descriptor may be -1.
struct attached {
    int samples, switch_stacks;
    uint64_t source;
};

struct opening {
    struct attachment *attachment;
    const struct plan *plan;
    const struct sampler_target *target;
};

static int open_event(const struct opening *opening, const struct channel *channel,
                      const struct ring *ring, int subject)
{
    int kind = opening->target->kind;
    struct perf_event_attr attributes = channel->attributes;
    attributes.enable_on_exec = kind == TARGET_COMMAND;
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
        (kind != TARGET_COMMAND && ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0))
        return -1;
    return take_descriptor(&descriptor);
}

// `subject` is a tid, a cgroup's descriptor, or -1. Fails with errno set.
static bool open_events(const struct opening *opening, int subject)
{
    const struct plan *plan = opening->plan;
    for (size_t cpu = 0; cpu < plan->samples.rings.count; cpu++) {
        vector_push(&opening->attachment->events, (struct attached){-1, -1, 0});
        struct attached *added = &vector_last(&opening->attachment->events);
        added->samples =
            open_event(opening, &plan->samples, &plan->samples.rings.items[cpu], subject);
        if (added->samples < 0 || ioctl(added->samples, PERF_EVENT_IOC_ID, &added->source) != 0)
            return false;
        if (!plan->setup.has_switch_stacks)
            continue;
        added->switch_stacks = open_event(opening, &plan->switch_stacks,
                                          &plan->switch_stacks.rings.items[cpu], subject);
        if (added->switch_stacks < 0)
            return false;
    }
    return true;
}

// Opens the threads that are not in `known`, and adds them to it. Fails with errno set.
static bool open_new_threads(const struct opening *opening, pid_t pid, struct map *known)
{
    AUTO_FREE char *path = must_format("/proc/%d/task", pid);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL), failure = 0;
    if (count < 0)
        return errno == ENOENT;
    for (int i = 0; i < count; i++) {
        pid_t tid = strtol(entries[i]->d_name, NULL, 10);
        if (tid && !failure && !map_get(known, tid)) {
            map_put(known, tid, true);
            if (!open_events(opening, tid) && errno != ESRCH)
                failure = errno;
        }
        free(entries[i]);
    }
    free(entries);
    errno = failure;
    return !failure;
}

static bool open_processes(const struct opening *opening, struct map *known,
                           const struct counter *counter, struct error *error)
{
    for (size_t i = 0; i < opening->target->pid_count; i++) {
        pid_t pid = opening->target->pids[i];
        for (int pass = 0; pass < MAX_PASSES; pass++) {
            size_t before = known->count;
            if (!open_new_threads(opening, pid, known)) {
                struct error cause;
                refusal_explain(errno, REFUSED_OTHER_PROCESS, counter, &cause);
                error_set(error, "pid %d: %s", pid, cause.message);
                return error_suggest(error, "%s", cause.fix);
            }
            if (known->count == before)
                break;
            opening->attachment->may_overlap |= before > 0;
        }
    }
    return true;
}

// Fails with errno set.
static bool open_cgroup(const struct opening *opening)
{
    AUTO_CLOSE int cgroup = open(opening->target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat directory;
    if (cgroup < 0 || fstat(cgroup, &directory) != 0)
        return false;
    opening->attachment->cgroup = directory.st_ino;
    return open_events(opening, cgroup);
}

bool attachment_init(struct attachment *attachment, const struct plan *plan,
                     const struct sampler_target *target, const struct counter *counter,
                     struct error *error)
{
    *attachment = (struct attachment){0};
    struct opening opening = {attachment, plan, target};
    CLEANUP(map_deinit) struct map known = {0};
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

static void close_events(struct attached *events)
{
    close_indirect(&events->samples);
    close_indirect(&events->switch_stacks);
    *events = (struct attached){-1, -1, 0};
}

void attachment_deinit(struct attachment *attachment)
{
    vector_for_each (events, &attachment->events)
        close_events(events);
    vector_deinit(&attachment->events);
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
    attachment_read(attachment, &attachment->counted, &attachment->lost);
    attachment_deinit(attachment);
    open_cgroup(&(struct opening){attachment, plan, target});
}

void attachment_disable(const struct attachment *attachment)
{
    vector_for_each (events, &attachment->events) {
        if (events->switch_stacks >= 0)
            ioctl(events->switch_stacks, PERF_EVENT_IOC_DISABLE, 0);
        if (events->samples >= 0)
            ioctl(events->samples, PERF_EVENT_IOC_DISABLE, 0);
    }
}

void attachment_drop(struct attachment *attachment, uint64_t source)
{
    vector_for_each (events, &attachment->events)
        if (events->source == source)
            close_events(events);
}

void attachment_read(const struct attachment *attachment, uint64_t *counted, uint64_t *lost)
{
    *counted = attachment->counted;
    *lost = attachment->lost;
    vector_for_each (events, &attachment->events) {
        uint64_t values[2] = {0};
        if (events->samples >= 0 && read(events->samples, values, sizeof values) > 0) {
            *counted += values[0];
            *lost += values[1];
        }
    }
}
