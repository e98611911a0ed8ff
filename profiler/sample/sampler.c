#include "sample/sampler.h"

#include <errno.h>
#include <sched.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "process/cgroup.h"
#include "sample/attach.h"
#include "sample/refusal.h"
#include "sample/ring_reader.h"
#include "sample/spawners.h"

// The kernel lifts a throttle at its next tick, at 100 Hz or more, or when the thread next runs.
#define LONGEST_THROTTLE (10 * MILLISECOND)

struct sampler {
    const struct counter *counter;
    struct plan plan;
    struct attachment attachment;
    struct ring_reader *reader;
    struct round *round;
    struct sampler_target target; // without its pids
    struct spawners spawners;

    struct map sources;         // (tid, ring and kind) -> the one event whose samples count there
    struct map throttled_since; // by ring
    struct sampler_totals totals;
};

struct sampler *sampler_create(const struct sampler_options *options, struct error *error)
{
    struct sampler *sampler = must_allocate(1, sizeof *sampler);
    sampler->counter = options->counter;
    sampler->attachment = (struct attachment)ATTACHMENT_NONE;
    sampler->spawners.counter_type = options->counter->type;
    sampler->spawners.counter_config = options->counter->config;
    if (plan_init(&sampler->plan, options, error) &&
        (sampler->reader = ring_reader_start(&sampler->plan, &sampler->attachment, error)))
        return sampler;
    sampler_destroy(sampler);
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    spawners_deinit(&sampler->spawners);
    ring_reader_give_back(sampler->reader, sampler->round);
    ring_reader_destroy(sampler->reader);
    attachment_deinit(&sampler->attachment);
    plan_deinit(&sampler->plan);
    map_deinit(&sampler->sources);
    map_deinit(&sampler->throttled_since);
    free(sampler);
}

const struct sampler_setup *sampler_setup(const struct sampler *sampler)
{
    return &sampler->plan.setup;
}

bool sampler_start(struct sampler *sampler, const struct sampler_target *target,
                   struct error *error)
{
    sampler->target = (struct sampler_target){.kind = target->kind, .cgroup = target->cgroup};
    if (target->kind == TARGET_CGROUP)
        ring_reader_add_wakeup(sampler->reader, attachment_watch_cgroup(target));
    return attachment_open(&sampler->attachment, &sampler->plan, target, sampler->counter, error);
}

const struct map *sampler_processes(const struct sampler *sampler)
{
    return &sampler->attachment.processes;
}

void sampler_note_blocked(struct sampler *sampler, pid_t pid, pid_t tid)
{
    ring_reader_note_blocked(sampler->reader, pid, tid);
}

void sampler_stop(struct sampler *sampler)
{
    attachment_disable(&sampler->attachment);
    ring_reader_stop(sampler->reader);
}

void sampler_set_prompt(struct sampler *sampler, bool is_prompt)
{
    ring_reader_set_prompt(sampler->reader, is_prompt);
}

void sampler_hurry(struct sampler *sampler)
{
    ring_reader_hurry(sampler->reader);
}

void sampler_set_inspected(struct sampler *sampler, size_t processes)
{
    ring_reader_set_inspected(sampler->reader, processes);
}

int sampler_descriptor(const struct sampler *sampler)
{
    return ring_reader_descriptor(sampler->reader);
}

// Where two events watch one thread on one CPU, the one opened later was not needed, by that thread
// or any other. Until it is closed, its samples are ignored; its other records do no harm.
static bool is_duplicate(struct sampler *sampler, const struct event *event)
{
    if (event->kind == EVENT_EXIT)
        for (size_t ring = 0; ring < 2 * sampler->plan.setup.cpu_count; ring++)
            map_remove(&sampler->sources, map_key_pair(event->tid, ring));
    if (event->kind != EVENT_SAMPLE)
        return false;
    bool is_waking = map_get(&sampler->attachment.waking_sources, event->source);
    uint64_t key = map_key_pair(event->tid, 2 * event->ring + is_waking),
             source = map_get(&sampler->sources, key);
    if (!source || event->source < source)
        map_put(&sampler->sources, key, event->source);
    if (!source || source == event->source)
        return false;
    attachment_drop(&sampler->attachment, MAX(source, event->source));
    return true;
}

// Returns whether the event was only about what went unseen.
static bool count_unseen(struct sampler *sampler, const struct event *event)
{
    struct sampler_totals *totals = &sampler->totals;
    uint64_t since;
    switch (event->kind) {
    case EVENT_LOST:
        totals->lost_samples += event->amount;
        sampler->round->has_gap = true;
        return true;
    case EVENT_THROTTLE:
        map_put(&sampler->throttled_since, event->ring, event->time);
        return true;
    case EVENT_UNTHROTTLE:
        since = map_get(&sampler->throttled_since, event->ring);
        if (since)
            totals->throttled_time += MIN(event->time - since, LONGEST_THROTTLE);
        map_remove(&sampler->throttled_since, event->ring);
        return true;
    default:
        return false;
    }
}

// A thread starts a period of its own on each CPU, and takes the last ones with it. The kernel
// would tell how much that is (`inherit_stat`), but then it slows each switch of threads.
static void follow_threads(struct sampler *sampler, const struct event *event)
{
    const struct sampler_setup *setup = &sampler->plan.setup;
    if (event->kind == EVENT_EXIT)
        sampler->totals.short_thread_time +=
            MIN(spawners_age(&sampler->spawners, event), setup->period * setup->cpu_count);
    spawners_note(&sampler->spawners, event);
}

static int compare_events(const void *a, const void *b)
{
    const struct event *left = a, *right = b;
    return left->time != right->time ? COMPARE(left->time, right->time)
                                     : COMPARE(left->sequence, right->sequence);
}

const struct round *sampler_next_round(struct sampler *sampler)
{
    ring_reader_give_back(sampler->reader, sampler->round);
    struct round *round = sampler->round = ring_reader_take(sampler->reader);
    if (!round)
        return NULL;
    vector_sort(&round->events, compare_events);

    size_t kept = 0;
    vector_for_each (event, &round->events) {
        if (sampler->target.kind <= TARGET_PROCESSES)
            follow_threads(sampler, event);
        // Thread 0 is the idle task, and a thread that has been reaped is -1.
        if (!count_unseen(sampler, event) && (pid_t)event->tid > 0 && (pid_t)event->pid > 0 &&
            !(sampler->attachment.may_overlap && is_duplicate(sampler, event)))
            round->events.items[kept++] = *event;
    }
    round->events.count = kept;
    spawners_sweep(&sampler->spawners, round->horizon);
    if (sampler->target.kind == TARGET_CGROUP)
        attachment_follow_cgroup(&sampler->attachment, &sampler->plan, &sampler->target);
    return round;
}

struct sampler_totals sampler_totals(struct sampler *sampler, bool asks_kernel)
{
    struct sampler_totals totals = sampler->totals;
    ring_reader_count(sampler->reader, &totals);
    totals.cgroup_failure = sampler->attachment.cgroup_failure;
    struct sampler_totals kernel = {0};
    if (asks_kernel)
        attachment_read(&sampler->attachment, &kernel);
    if (sampler->counter->type == PERF_TYPE_HARDWARE)
        totals.multiplexed = kernel.multiplexed;
    bool includes_idle =
        sampler->target.kind == TARGET_MACHINE || sampler->attachment.cgroup == CGROUP_ROOT_ID;
    if (!includes_idle || !sampler->counter->is_clock)
        totals.counted = kernel.counted;
    // A loss gets its record only with the next write to that ring. The kernel's total has no such
    // delay, but can include periods for which a virtual machine was not run at all.
    if (totals.lost_samples || ring_reader_has_found_full(sampler->reader))
        totals.lost_samples = MAX(totals.lost_samples, kernel.lost_samples);
    return totals;
}

bool sampler_may_sample_machine(struct error *error)
{
    const struct counter *clock = counter_find(NULL, error);
    struct perf_event_attr attributes = {
        .type = clock->type, .config = clock->config, .disabled = true, .exclude_kernel = true};
    AUTO_CLOSE int descriptor = ring_open_event(&attributes, -1, sched_getcpu(), 0);
    return descriptor >= 0 || refusal_explain(errno, REFUSED_MACHINE, clock, error);
}
