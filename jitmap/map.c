#include "map.h"

#include <errno.h>
#include <stdlib.h>

enum {
    // A runtime that writes both files may write a function's line this long before its record.
    DUPLICATE_LEAD_NANOSECONDS = 10 * 1000 * 1000,
    DUPLICATE_SEARCH_LENGTH = 256,

    // A line that seems to follow a fork this closely may have come just before it.
    FORK_TOLERANCE_NANOSECONDS = 10 * 1000 * 1000,

    LEAST_GROWTH = 64, // in entries, between two searches for those that can be freed
};

struct jitmap *jitmap_create(void)
{
    return calloc(1, sizeof(struct jitmap));
}

struct jitmap *jitmap_fork(struct jitmap *parent, uint64_t time)
{
    struct jitmap *child = jitmap_create();
    if (!child)
        return NULL;
    child->parent = parent;
    child->fork_time = time;
    LIST_INSERT_HEAD(&parent->children, child, siblings);
    return child;
}

void jitmap_destroy(struct jitmap *map)
{
    if (map)
        map->is_destroyed = true;
    while (map && map->is_destroyed && LIST_EMPTY(&map->children)) {
        struct jitmap *parent = map->parent;
        if (parent)
            LIST_REMOVE(map, siblings);
        jitmap_layer_deinit(&map->listed);
        jitmap_layer_deinit(&map->dumped);
        jitmap_layer_deinit(&map->ended);
        free(map);
        map = parent;
    }
}

static int add_to(struct jitmap *map, struct jitmap_layer *layer, const struct jitmap_entry *model,
                  size_t name_length)
{
    struct jitmap_entry *entry = jitmap_entry_create(model, name_length);
    map->revision++;
    return entry ? jitmap_layer_add(layer, entry) : -ENOMEM;
}

int jitmap_end_range(struct jitmap *map, uint64_t start, uint64_t end, uint64_t time)
{
    struct jitmap_entry model = {.function = {.start = start, .size = end - start, .time = time}};
    return start < end ? add_to(map, &map->ended, &model, 0) : 0;
}

// A line and a record with the same range describe one function, whichever file is ahead. Finds the
// oldest entry of the other source that has no such duplicate yet.
static struct jitmap_entry *find_duplicate(struct jitmap *map, bool is_line,
                                           const struct jitmap_function *function)
{
    size_t count;
    struct jitmap_entry *duplicate = NULL;
    struct jitmap_entry **others = jitmap_layer_neighbours(is_line ? &map->dumped : &map->listed,
                                                           function->start, function->size, &count);
    for (size_t i = count; i-- && count - i <= DUPLICATE_SEARCH_LENGTH;) {
        const struct jitmap_function *other = &others[i]->function;
        uint64_t listed = is_line ? function->time : other->time;
        uint64_t dumped = is_line ? other->time : function->time;
        if (other->start == function->start && other->size == function->size &&
            !(is_line && others[i]->is_listed) &&
            (dumped <= listed || dumped - listed <= DUPLICATE_LEAD_NANOSECONDS))
            duplicate = others[i];
    }
    return duplicate;
}

int jitmap_add(struct jitmap *map, bool is_from_jitdump, const struct jitmap_entry *model,
               size_t name_length)
{
    const struct jitmap_function *function = &model->function;
    if (function->size > UINT64_MAX - function->start || name_length > JITMAP_MAX_LINE_SIZE ||
        map->listed.memory + map->dumped.memory > JITMAP_MAX_MEMORY)
        return -ERANGE;
    if (!function->size)
        return 0;
    map->has_functions = true;

    struct jitmap_entry *duplicate = find_duplicate(map, !is_from_jitdump, function);
    struct jitmap_entry entry = *model;
    entry.is_listed = !is_from_jitdump || duplicate;
    if (is_from_jitdump) {
        if (duplicate)
            jitmap_layer_remove(&map->listed, duplicate);
        if (function->time > map->dumped_until)
            map->dumped_until = function->time;
        return add_to(map, &map->dumped, &entry, name_length);
    }
    if (!duplicate)
        return add_to(map, &map->listed, &entry, name_length);
    duplicate->is_listed = true;
    map->revision++;
    return 0;
}

// What the map itself, without its ancestors, has at `address`: a function, an end, or null.
static const struct jitmap_entry *find_own(const struct jitmap *map, uint64_t address,
                                           uint64_t time, uint64_t *until)
{
    *until = UINT64_MAX;
    const struct jitmap_entry *listed = jitmap_layer_find(&map->listed, address, time, until);
    const struct jitmap_entry *dumped = jitmap_layer_find(&map->dumped, address, time, until);
    const struct jitmap_entry *ended = jitmap_layer_find(&map->ended, address, time, until);
    if (jitmap_entry_is_newer(dumped, ended))
        return listed && listed->function.time > map->dumped_until ? listed : dumped;
    return jitmap_entry_is_newer(listed, ended) ? listed : ended;
}

// The function that comes to `address` at `*until`, if it may have been there earlier.
static const struct jitmap_entry *find_late(const struct jitmap *map, uint64_t address,
                                            uint64_t *until)
{
    uint64_t later;
    const struct jitmap_entry *next =
        *until == UINT64_MAX ? NULL : find_own(map, address, *until, &later);
    if (!next || !next->function.name || (next->function.has_exact_time && !next->is_listed))
        return NULL;
    *until = later;
    return next;
}

// What the ancestors had at `address` when they forked, or else what one of them listed late.
static const struct jitmap_entry *find_inherited(const struct jitmap *map, uint64_t address,
                                                 bool *is_late)
{
    const struct jitmap_entry *late = NULL;
    *is_late = true;
    for (; map->parent; map = map->parent) {
        uint64_t until;
        const struct jitmap_entry *entry = find_own(map->parent, address, map->fork_time, &until);
        if (entry && entry->function.name) {
            *is_late = false;
            return entry;
        }
        // Once it has forgotten functions, the next that it knows may not be the next that came.
        if (!late && !map->parent->has_forgotten &&
            (late = find_late(map->parent, address, &until)))
            *is_late = late->function.time - map->fork_time > FORK_TOLERANCE_NANOSECONDS;
        if (entry)
            break;
    }
    return late;
}

const struct jitmap_function *jitmap_find(struct jitmap *map, uint64_t address, uint64_t time,
                                          uint64_t *until)
{
    bool is_late = false;
    const struct jitmap_entry *entry = find_own(map, address, time, until);
    if (!entry)
        entry = find_inherited(map, address, &is_late);
    if (is_late || !entry->function.name) {
        const struct jitmap_entry *next = find_late(map, address, until);
        entry = next ? next : entry;
    }
    return entry && entry->function.name ? &entry->function : NULL;
}

bool jitmap_is_empty(const struct jitmap *map)
{
    while (map && !map->has_functions)
        map = map->parent;
    return !map;
}

uint64_t jitmap_revision(const struct jitmap *map)
{
    uint64_t revision = 0;
    for (; map; map = map->parent)
        revision += map->revision;
    return revision;
}

// Whether newer entries of `layer`, or newer ends, cover all of `entry` at `time`.
static bool is_hidden(const struct jitmap *map, const struct jitmap_layer *layer,
                      const struct jitmap_entry *entry, uint64_t time)
{
    for (uint64_t address = entry->function.start, until = 0; address < jitmap_entry_end(entry);) {
        const struct jitmap_entry *top = jitmap_layer_find(layer, address, time, &until);
        if (!jitmap_entry_is_newer(top, entry))
            top = jitmap_layer_find(&map->ended, address, time, &until);
        if (!jitmap_entry_is_newer(top, entry))
            return false;
        address = jitmap_entry_end(top);
    }
    return true;
}

// A hidden entry stays hidden, so it is enough to try the first time that a lookup could find it.
static bool is_needed(const void *context, const struct jitmap_layer *layer,
                      const struct jitmap_entry *entry)
{
    const struct jitmap *map = context;
    uint64_t time = map->horizon;
    for (struct jitmap *child = LIST_FIRST(&map->children); child;
         child = LIST_NEXT(child, siblings))
        if (child->fork_time >= entry->function.time && child->fork_time < time)
            time = child->fork_time;
    if (layer != &map->ended)
        return !is_hidden(map, layer, entry, time);
    if (entry->function.time < map->horizon && jitmap_is_empty(map->parent) &&
        !jitmap_layer_lies_under(&map->listed, entry) &&
        !jitmap_layer_lies_under(&map->dumped, entry))
        return false; // it ends nothing any more
    return !is_hidden(map, &map->listed, entry, time) || !is_hidden(map, &map->dumped, entry, time);
}

static size_t count_entries(const struct jitmap *map)
{
    return map->listed.count + map->dumped.count + map->ended.count;
}

void jitmap_forget_before(struct jitmap *map, uint64_t time)
{
    size_t count = count_entries(map);
    if (count < map->count_after_forgetting * 3 / 2 + LEAST_GROWTH)
        return;
    map->horizon = time;
    jitmap_layer_prune(&map->listed, is_needed, map);
    jitmap_layer_prune(&map->dumped, is_needed, map);
    jitmap_layer_prune(&map->ended, is_needed, map);
    map->count_after_forgetting = count_entries(map);
    if (map->count_after_forgetting < count) {
        map->has_forgotten = true;
        map->revision++;
    }
}
