#include "process/process.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "process/moved_text.h"
#include "process/status.h"

// Reloading is spaced out so that it takes no more than a fiftieth of our time.
#define RELOAD_PAUSE (50 * MILLISECOND)
#define RELOAD_PAUSE_FACTOR 50

// Unmapped regions are looked for once there are this many more than twice the live ones.
#define SPARE_REGIONS 32

#define SETTLING_TIME (5 * SECOND)

struct change {
    struct process *process;
    uint64_t time;
};

static void forget_range(void *context, uint64_t start, uint64_t end)
{
    const struct change *change = context;
    change->process->observer->range_replaced(change->process, start, end, change->time);
}

// A process can change its root or its user at any time, and no record tells of it.
static void update_access(struct process *process)
{
    struct file_access *present = status_file_access(process->memory.tid, process->access);
    // One that has gone may have been started in a container that nothing was needed of before.
    for (size_t i = 0; !present && i < process->unasked_ancestors; i++)
        present = status_file_access(process->ancestors[i], process->access);
    process->unasked_ancestors = 0;
    if (present) {
        file_access_release(process->access);
        process->access = present;
    }
    if (!process->first_access)
        process->first_access = file_access_retain(process->access);
}

struct file_access *process_first_access(struct process *process)
{
    if (!process->first_access)
        update_access(process);
    return process->first_access;
}

static struct region resolve(struct process *process, const struct mapping *mapping, uint64_t time)
{
    if (objects_must_open(process->objects, mapping, time))
        update_access(process);
    struct mapper mapper = {&process->memory, process->access, time};
    struct region region = {.start = mapping->start, .end = mapping->end, .time = time};
    region.is_stack = !strcmp(mapping->path, "[stack]");
    region.object = objects_find(process->objects, &mapper, mapping, &region.bias);
    return region;
}

static void apply(struct process *process, const struct region *region,
                  const struct mapping *mapping)
{
    address_space_map(&process->space, region, forget_range,
                      &(struct change){process, region->time});
    process->objects->has_generated |= region->object->kind == OBJECT_GENERATED;
    if (!process->machine && region->object->binary)
        process->machine = region->object->binary->machine;
    process->observer->range_mapped(process->observer->context, process, region, mapping);
}

void process_map(struct process *process, const struct mapping *mapping, uint64_t time)
{
    if (process->has_ended)
        return;
    struct region region = resolve(process, mapping, time);
    const struct region *old = address_space_find(&process->space, mapping->start);
    if (old && region.object->kind == OBJECT_GENERATED) {
        const struct binary *binary = old->object->binary;
        if (binary && moved_text_matches(&region, &process->memory, binary, old->bias)) {
            region.object = old->object;
            region.bias = old->bias;
        } else if (binary || old->was_binary) {
            region.was_binary = process->is_stale = true; // the copying may not be done yet
        }
    }
    apply(process, &region, mapping);
}

// `all` is in order of address.
static void look_for_moved_text(struct process *process, struct region *region,
                                const struct mapping_list *all, const struct mapping *mapping)
{
    struct mapper mapper = {&process->memory, process->access, clock_now()};
    if (mapping > all->mappings.items &&
        moved_text_adopt(region, process->objects, &mapper, mapping - 1))
        return;
    if (mapping < &vector_last(&all->mappings))
        moved_text_adopt(region, process->objects, &mapper, mapping + 1);
}

static void reload_mapping(struct process *process, const struct mapping_list *all,
                           const struct mapping *mapping, uint64_t time)
{
    const struct region *first = address_space_find(&process->space, mapping->start);
    const struct region *last = address_space_find(&process->space, mapping->end - 1);
    if (first && last && !process->is_stale)
        return;

    struct region region = resolve(process, mapping, clock_now());
    region.time = time;
    if (region.object->kind == OBJECT_GENERATED)
        look_for_moved_text(process, &region, all, mapping);
    bool is_as_known = first && first->object == region.object && first->bias == region.bias;
    if (first && first == last && is_as_known)
        return;
    if (process->is_stale || is_as_known || (!first && !last))
        apply(process, &region, mapping);
}

void process_reload(struct process *process, uint64_t time)
{
    if (process->has_ended || process->replaced_time || time < process->next_reload)
        return;
    uint64_t began = clock_now();
    update_access(process);
    CLEANUP(mapping_list_deinit) struct mapping_list all;
    bool is_read = mapping_list_init(&all, process->memory.tid);
    vector_for_each (mapping, &all.mappings)
        if (mapping->is_executable && strcmp(mapping->path, "[vsyscall]")) // which is emulated
            reload_mapping(process, &all, mapping, time);
    process->is_stale &= !is_read;
    // The first reading also opens binaries, which says nothing about the cost of the next.
    uint64_t cost = process->next_reload ? clock_now() - began : 0;
    process->next_reload = time + MAX(RELOAD_PAUSE, RELOAD_PAUSE_FACTOR * cost);
}

// A JIT may have made its code writable for a moment, so any kind of mapping keeps a region.
static void mark_unmapped(struct process *process)
{
    CLEANUP(mapping_list_deinit) struct mapping_list all;
    process->live_regions = process->space.regions.count;
    if (!mapping_list_init(&all, process->memory.tid))
        return;
    uint64_t now = clock_now();
    size_t below = all.mappings.count; // how many start before the region's end
    vector_for_each (region, &process->space.regions) {
        while (below && all.mappings.items[below - 1].start >= region->end)
            below--;
        if (!below || all.mappings.items[below - 1].end <= region->start) {
            region->unmapped_time = region->unmapped_time ?: now;
            process->live_regions--;
        }
    }
}

void process_sweep(struct process *process, uint64_t time)
{
    target_memory_close(&process->memory); // thousands of processes may have needed it once
    if (!process->live_threads)
        return;
    // Having lasted this long, it may load a library just before it exits, too late for asking.
    if (time > process->start_time + SETTLING_TIME)
        process_first_access(process);
    address_space_drop_unmapped(&process->space, time, forget_range,
                                &(struct change){process, time});
    if (process->space.regions.count > 2 * process->live_regions + SPARE_REGIONS)
        mark_unmapped(process);
}

bool process_is_unreadable(struct process *process)
{
    const struct region *any = process->space.regions.items;
    errno = 0;
    return any && !target_memory_read(&process->memory, any->start, &(char){0}, 1) &&
           (errno == EACCES || errno == EPERM);
}
