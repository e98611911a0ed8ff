#include "process/process.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "process/moved_text.h"

// Reloading is spaced out so that it takes no more than a fiftieth of our time.
#define RELOAD_PAUSE (50 * MILLISECOND)
#define RELOAD_PAUSE_FACTOR 50

void process_empty(struct process *process)
{
    if (process->unwinder)
        unwinder_destroy(process->unwinder);
    if (process->jit)
        jit_names_destroy(process->jit);
    process->unwinder = NULL;
    process->jit = NULL;
    target_memory_close(&process->memory);
    snapshots_deinit(&process->snapshots);
    space_deinit(&process->space);
}

struct change {
    struct process *process;
    uint64_t time;
};

static void forget_range(void *context, uint64_t start, uint64_t end)
{
    const struct change *change = context;
    struct process *process = change->process;
    if (process->unwinder)
        unwinder_forget(process->unwinder, start, end);
    snapshots_forget(&process->snapshots, start, end);
    jit_names_note_replaced(process->jit, start, end, change->time);
}

// A process can change its root or its user at any time, and no record tells of it.
static void update_viewpoint(struct process *process)
{
    struct viewpoint *present = viewpoint_of(process->memory.tid, process->viewpoint);
    if (!present)
        return;
    viewpoint_release(process->viewpoint);
    process->viewpoint = present;
}

static struct region resolve(struct process *process, const struct mapping *mapping, uint64_t time)
{
    if (images_must_open(process->images, mapping))
        update_viewpoint(process);
    struct mapper mapper = {&process->memory, process->viewpoint, time};
    struct region region = {.start = mapping->start, .end = mapping->end, .time = time};
    region.is_stack = !strcmp(mapping->path, "[stack]");
    region.image = images_find(process->images, &mapper, mapping, &region.bias);
    return region;
}

static void apply(struct process *process, const struct region *region,
                  const struct mapping *mapping)
{
    space_map(&process->space, region, forget_range, &(struct change){process, region->time});
    process->images->has_generated |= region->image->kind == IMAGE_GENERATED;
    if (!process->machine && region->image->object)
        process->machine = region->image->object->machine;
    jit_names_note_mapping(process->jit, mapping, region->image->kind == IMAGE_GENERATED);
}

void process_map(struct process *process, const struct mapping *mapping, uint64_t time)
{
    if (!process->jit)
        return;
    struct region region = resolve(process, mapping, time);
    const struct region *old = space_find(&process->space, mapping->start);
    if (old && region.image->kind == IMAGE_GENERATED) {
        const struct object *object = old->image->object;
        if (object && moved_text_matches(&region, &process->memory, object, old->bias)) {
            region.image = old->image;
            region.bias = old->bias;
        } else if (object || old->was_binary) {
            region.was_binary = process->is_stale = true; // the copying may not be done yet
        }
    }
    apply(process, &region, mapping);
}

// `all` is in order of address.
static void look_for_moved_text(struct process *process, struct region *region,
                                const struct mapping_list *all, const struct mapping *mapping)
{
    struct mapper mapper = {&process->memory, process->viewpoint, clock_now()};
    if (mapping > all->mappings.items &&
        moved_text_adopt(region, process->images, &mapper, mapping - 1))
        return;
    if (mapping < &vector_last(&all->mappings))
        moved_text_adopt(region, process->images, &mapper, mapping + 1);
}

static void reload_mapping(struct process *process, const struct mapping_list *all,
                           const struct mapping *mapping, uint64_t time)
{
    const struct region *first = space_find(&process->space, mapping->start);
    const struct region *last = space_find(&process->space, mapping->end - 1);
    if (first && last && !process->is_stale)
        return;

    struct region region = resolve(process, mapping, clock_now());
    region.time = time;
    if (region.image->kind == IMAGE_GENERATED)
        look_for_moved_text(process, &region, all, mapping);
    bool is_as_known = first && first->image == region.image && first->bias == region.bias;
    if (first && first == last && is_as_known)
        return;
    if (process->is_stale || is_as_known || (!first && !last))
        apply(process, &region, mapping);
}

void process_reload(struct process *process, uint64_t time)
{
    if (!process->jit || time < process->next_reload)
        return;
    uint64_t began = clock_now();
    update_viewpoint(process);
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

bool process_is_unreadable(struct process *process)
{
    const struct region *any = process->space.regions.items;
    errno = 0;
    return any && !target_memory_read(&process->memory, any->start, &(char){0}, 1) &&
           (errno == EACCES || errno == EPERM);
}

const struct jitmap_function *process_find_function(const struct process *process, uint64_t address,
                                                    uint64_t time, uint64_t *until)
{
    struct jitmap *map = process->jit ? jit_names_map(process->jit) : NULL;
    *until = UINT64_MAX;
    return map ? jitmap_find(map, address, time, until) : NULL;
}

static size_t read_generated(struct process *process, uint64_t address, uint64_t time, void *bytes,
                             size_t size)
{
    struct snapshot_window window = {.time = time};
    const struct jitmap_function *function =
        process_find_function(process, address, time, &window.until);
    if (!function || function->time > time)
        window.until = UINT64_MAX;
    else
        window.from = function->time;
    process->code_epoch_end = MIN(process->code_epoch_end, window.until);

    // Memory is preferred to a jitdump's copy, which its runtime may have patched since.
    size_t done =
        snapshots_read(&process->snapshots, &process->memory, address, bytes, size, &window);
    if (!done && function && function->code) {
        done = MIN(size, function->start + function->size - address);
        memcpy(bytes, (const uint8_t *)function->code + (address - function->start), done);
    }
    return done;
}

size_t process_read_code(struct process *process, uint64_t address, uint64_t time, void *bytes,
                         size_t size)
{
    const struct region *region = space_find(&process->space, address);
    if (!region)
        return 0;
    const struct object *object = region->image->object;
    if (!object)
        return read_generated(process, address, time, bytes, size);
    return object_read_code(object, address - region->bias, bytes,
                            MIN(size, region->end - address));
}
