#include "runtime/gdb_jit/list.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"

enum {
    INTERFACE_VERSION = 1,
    // LLVM puts the names of symbols and the addresses of sections at the end of an object.
    IDENTITY_SIZE = 4096,
    MOST_ENTRIES = 1 << 18,
    MOST_BYTES = 512 << 20,
    GLANCE_ENTRIES = 16,
    GLANCE_BYTES = 256 << 10,
    REST_PER_WALK = 30, // so that whole walks take at most about 3% of the time
};

#define LONGEST_WALK (100 * MILLISECOND)
#define SWEEP_INTERVAL (250 * MILLISECOND)

struct listed_object {
    struct jit_object *object;
    uint64_t entry, identity, size;
    uint64_t since, until; // it was listed from the one to the other
    uint64_t checked;      // when it was last seen itself
    bool is_current;       // that was in this period, so `until` is the period's end
    bool has_left;
};

static uint64_t identify_bytes(const struct jit_entry *entry, const uint8_t *end, size_t size)
{
    return (hash_bytes(end, size) ^ hash_number(entry->image ^ hash_number(entry->size))) | 1;
}

// The allocator gives a new entry and its object the addresses of the last, so bytes must tell
// them apart. Returns 0 if they cannot be read.
static uint64_t identify(struct remote *memory, uint64_t address, struct jit_entry *entry)
{
    uint8_t end[IDENTITY_SIZE];
    if (!remote_read_fresh(memory, address, entry, sizeof *entry))
        return 0;
    size_t size = MIN(entry->size, sizeof end);
    return remote_read_fresh(memory, entry->image + entry->size - size, end, size)
               ? identify_bytes(entry, end, size)
               : 0;
}

static bool is_linked(const struct jit_list *list, struct remote *memory, uint64_t address,
                      const struct jit_entry *entry)
{
    uint64_t link, first = list->address + offsetof(struct jit_descriptor, first_entry);
    return remote_read_fresh(memory, entry->previous ?: first, &link, sizeof link) &&
           link == address;
}

// Ends the period if anything has changed. Returns the time, or 0 if the list cannot be read.
static uint64_t look(struct jit_list *list, struct remote *memory)
{
    uint64_t now = clock_now();
    struct jit_descriptor descriptor;
    struct jit_entry entry;
    if (!remote_read_fresh(memory, list->address, &descriptor, sizeof descriptor) ||
        descriptor.version != INTERFACE_VERSION)
        return 0;
    uint64_t first = descriptor.first_entry ? identify(memory, descriptor.first_entry, &entry) : 0;
    if (first != list->first_identity ||
        memcmp(&descriptor, &list->descriptor, sizeof descriptor) != 0) {
        vector_for_each (listed, &list->objects) {
            if ((*listed)->is_current)
                (*listed)->until = list->period_end;
            (*listed)->is_current = false;
        }
        list->descriptor = descriptor;
        list->first_identity = first;
        list->period_start = now = clock_now();
    }
    return list->period_end = now;
}

static void note_departure(struct jit_list *list, struct listed_object *listed)
{
    if (listed->is_current) // the looks missed a change
        listed->until = listed->checked;
    listed->is_current = false;
    listed->has_left = true;
    map_remove(&list->by_entry, listed->entry);
}

static struct listed_object *copy_object(struct jit_list *list, struct remote *memory,
                                         uint64_t address, const struct jit_entry *entry,
                                         uint64_t identity)
{
    // Some JITs, such as Erlang's, list a format of their own, for a plug-in of the debugger.
    char magic[SELFMAG];
    if (!remote_read_fresh(memory, entry->image, magic, SELFMAG) ||
        memcmp(magic, ELFMAG, SELFMAG) != 0 || entry->size > JIT_OBJECT_MAX_SIZE ||
        list->total_size + entry->size > MOST_BYTES || list->objects.count >= MOST_ENTRIES)
        return NULL;
    uint8_t *image = must_have(malloc(entry->size));
    size_t size = MIN(entry->size, IDENTITY_SIZE);
    if (!remote_read_fresh(memory, entry->image, image, entry->size) ||
        identify_bytes(entry, image + entry->size - size, size) != identity) {
        free(image);
        return NULL;
    }
    struct listed_object *listed = must_allocate(1, sizeof *listed);
    *listed = (struct listed_object){jit_object_create(image, entry->size), address, identity,
                                     entry->size, .since = UINT64_MAX};
    list->total_size += entry->size;
    vector_push(&list->objects, listed);
    map_put_pointer(&list->by_entry, address, listed);
    return listed;
}

// Follows up to `most` entries, and copies up to `budget` bytes. With `stops_at_known`, it ends at
// the first that it has met before, since LLVM adds at the front. Returns whether it met the end.
static bool follow(struct jit_list *list, struct remote *memory, size_t most, uint64_t budget,
                   bool stops_at_known)
{
    VECTOR(struct listed_object *) met = {0};
    uint64_t address = list->descriptor.first_entry, previous = 0, period = list->period_start;
    for (uint64_t start = clock_now(); address && most-- && clock_now() - start < LONGEST_WALK;) {
        struct jit_entry entry;
        uint64_t identity = identify(memory, address, &entry);
        if (!identity || entry.previous != previous) // which also rules out a loop
            break;
        struct listed_object *listed = map_get_pointer(&list->by_entry, address);
        bool is_known = listed && listed->identity == identity;
        if (listed && !is_known)
            note_departure(list, listed);
        if (!is_known) {
            listed =
                entry.size <= budget ? copy_object(list, memory, address, &entry, identity) : NULL;
            budget -= listed ? entry.size : 0;
        }
        if (listed)
            vector_push(&met, listed);
        if (is_known && stops_at_known)
            break;
        previous = address;
        address = entry.next;
    }
    // What was met belongs to the period only if that has lasted.
    uint64_t now = look(list, memory);
    bool has_lasted = now && list->period_start == period;
    for (size_t i = 0; i < met.count && has_lasted; i++) {
        met.items[i]->since = MIN(met.items[i]->since, period);
        met.items[i]->checked = now;
        met.items[i]->is_current = true;
    }
    vector_deinit(&met);
    return has_lasted && !address;
}

uint64_t jit_list_glance(struct jit_list *list, struct remote *memory)
{
    if (pthread_mutex_trylock(&list->lock) != 0)
        return 0;
    uint64_t now = look(list, memory);
    if (now && now == list->period_start)
        follow(list, memory, GLANCE_ENTRIES, GLANCE_BYTES, true);
    pthread_mutex_unlock(&list->lock);
    return now;
}

// Reads the whole list, unless that has been done in this period or would take too much time.
static bool walk_all(struct jit_list *list, struct remote *memory)
{
    uint64_t start = clock_now();
    if (start < list->next_walk || !look(list, memory) || list->walked_period == list->period_start)
        return false;
    if (follow(list, memory, MOST_ENTRIES, MOST_BYTES, false)) {
        list->walked_period = list->period_start;
        vector_for_each (listed, &list->objects)
            if (!(*listed)->has_left && (*listed)->checked < start)
                note_departure(list, *listed);
    }
    list->next_walk = start + (clock_now() - start) * REST_PER_WALK;
    return true;
}

static void check(struct jit_list *list, struct remote *memory, struct listed_object *listed)
{
    struct jit_entry entry;
    uint64_t now = look(list, memory);
    if (!now) // the process has gone
        return;
    if (identify(memory, listed->entry, &entry) == listed->identity &&
        is_linked(list, memory, listed->entry, &entry)) {
        listed->checked = now;
        listed->is_current = true;
    } else if (look(list, memory)) {
        note_departure(list, listed);
    }
}

static struct listed_object *find_copied(struct jit_list *list, struct remote *memory,
                                         uint64_t address, uint64_t time)
{
    if (list->indexed < list->objects.count) {
        for (; list->indexed < list->objects.count; list->indexed++)
            jit_object_add_ranges(list->objects.items[list->indexed]->object, &list->code,
                                  list->indexed);
        ranges_sort(&list->code);
    }
    for (const struct range *range = NULL; (range = ranges_find(&list->code, address, range));) {
        struct listed_object *listed = list->objects.items[range->id];
        if (listed->since > time)
            continue;
        if (!listed->has_left && listed->checked < time)
            check(list, memory, listed);
        if (time <= (listed->is_current ? list->period_end : listed->until))
            return listed;
    }
    return NULL;
}

struct jit_object *jit_list_find(struct jit_list *list, struct remote *memory, uint64_t address,
                                 uint64_t time, bool *is_loaded)
{
    LOCK(&list->lock);
    struct listed_object *listed = find_copied(list, memory, address, time);
    bool is_all_known = list->walked_period == list->period_start && time <= list->period_end;
    if (!listed && !is_all_known && walk_all(list, memory))
        listed = find_copied(list, memory, address, time);
    *is_loaded = listed && listed->is_current;
    return listed ? listed->object : NULL;
}

static void destroy_listed(struct listed_object *listed)
{
    jit_object_destroy(listed->object);
    free(listed);
}

void jit_list_sweep(struct jit_list *list, struct remote *memory, uint64_t time)
{
    if (time < list->next_sweep)
        return;
    list->next_sweep = time + SWEEP_INTERVAL;
    LOCK(&list->lock);
    walk_all(list, memory);
    size_t kept = 0;
    vector_for_each (item, &list->objects) {
        struct listed_object *listed = *item;
        if (listed->has_left && listed->until + SWEEP_INTERVAL < time) {
            list->total_size -= listed->size;
            destroy_listed(listed);
        } else {
            list->objects.items[kept++] = listed;
        }
    }
    if (kept < list->objects.count)
        list->code.count = list->indexed = 0;
    list->objects.count = kept;
}

void jit_list_deinit(struct jit_list *list)
{
    vector_for_each (listed, &list->objects)
        destroy_listed(*listed);
    vector_deinit(&list->objects);
    vector_deinit(&list->code);
    map_deinit(&list->by_entry);
}
