#include "sample/spawners.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sample/ring.h"

// A parent is guarded once this many of its children have ended young, each within MEMORY of the
// last. What is MEMORY old is forgotten.
#define BRIEF_CHILDREN 3
#define YOUTH (50 * MILLISECOND)
#define MEMORY (500 * MILLISECOND)

// A young thread, or the parent of some.
struct relative {
    uint64_t time; // of its birth, or of its last brief child's end
    pid_t parent;
    unsigned brief_children;
    int guard;
};

static struct relative *find_or_add(struct map *relatives, pid_t tid)
{
    struct relative *relative = map_get_pointer(relatives, tid);
    if (!relative) {
        relative = must_allocate(1, sizeof *relative);
        relative->guard = -1;
        map_put_pointer(relatives, tid, relative);
    }
    return relative;
}

static void forget_before(struct map *relatives, uint64_t time)
{
    struct map kept = {0};
    map_for_each (entry, relatives) {
        struct relative *relative = entry->pointer;
        if (relative->time >= time) {
            map_put_pointer(&kept, entry->key, relative);
        } else {
            close_indirect(&relative->guard);
            free(relative);
        }
    }
    map_deinit(relatives);
    *relatives = kept;
}

void spawners_deinit(struct spawners *spawners)
{
    forget_before(&spawners->births, UINT64_MAX);
    forget_before(&spawners->parents, UINT64_MAX);
}

// It is of the same kind as the sampling event, since older kernels swap each kind by itself.
static int open_guard(const struct spawners *spawners, pid_t tid)
{
    struct perf_event_attr attributes = {
        .type = spawners->counter_type,
        .config = spawners->counter_config,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    return ring_open_event(&attributes, tid, -1, 0);
}

uint64_t spawners_age(const struct spawners *spawners, const struct event *event)
{
    const struct relative *child = map_get_pointer(&spawners->births, event->tid);
    return child ? event->time - child->time : UINT64_MAX;
}

void spawners_note(struct spawners *spawners, const struct event *event)
{
    if (event->kind == EVENT_FORK) {
        struct relative *child = find_or_add(&spawners->births, event->tid);
        child->time = event->time;
        child->parent = event->parent.tid;
    }
    if (event->kind != EVENT_EXIT)
        return;

    struct relative *self = map_get_pointer(&spawners->parents, event->tid);
    if (self) {
        close_indirect(&self->guard);
        *self = (struct relative){.guard = -1};
    }
    const struct relative *child = map_get_pointer(&spawners->births, event->tid);
    if (spawners_age(spawners, event) > YOUTH || child->parent <= 0)
        return;
    struct relative *parent = find_or_add(&spawners->parents, child->parent);
    parent->time = event->time;
    if (++parent->brief_children == BRIEF_CHILDREN)
        parent->guard = open_guard(spawners, child->parent);
}

void spawners_sweep(struct spawners *spawners, uint64_t time)
{
    if (time < spawners->next_sweep || time < MEMORY)
        return;
    spawners->next_sweep = time + MEMORY;
    forget_before(&spawners->births, time - YOUTH);
    forget_before(&spawners->parents, time - MEMORY);
}
