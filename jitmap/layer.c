#include "layer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_SHIFT = 7, // class N holds sizes up to 1 << (SMALLEST_SHIFT + 2 * N)
    LAST_CLASS = 28,    // has two buckets in all, so it holds any size
    SMALLEST_TABLE = 16,
};

struct jitmap_bucket {
    uint64_t key; // 0 in a free slot
    uint32_t count, capacity;
    struct jitmap_entry **entries; // oldest first
};

static unsigned class_shift(unsigned class)
{
    return SMALLEST_SHIFT + 2 * class;
}

static unsigned class_of(uint64_t size)
{
    unsigned class = 0;
    while (class < LAST_CLASS && size > UINT64_C(1) << class_shift(class))
        class += 1;
    return class;
}

static uint64_t key_of(unsigned class, uint64_t start)
{
    return start >> class_shift(class) << SMALLEST_SHIFT | (class + 1);
}

// The bucket with this key, or the free slot for it.
static struct jitmap_bucket *slot_of(const struct jitmap_layer *layer, uint64_t key)
{
    __uint128_t product = (__uint128_t)key * 0x9e3779b97f4a7c15;
    for (size_t at = (uint64_t)product ^ (uint64_t)(product >> 64);; at++) {
        struct jitmap_bucket *slot = &layer->buckets[at & (layer->capacity - 1)];
        if (slot->key == key || !slot->key)
            return slot;
    }
}

// Moves the buckets that still hold entries to a table with room for as many again.
static int rebuild(struct jitmap_layer *layer)
{
    struct jitmap_layer old = *layer;
    size_t used = 0, capacity = SMALLEST_TABLE;
    for (size_t i = 0; i < old.capacity; i++)
        used += old.buckets[i].count != 0;
    while (capacity < 2 * used)
        capacity *= 2;
    struct jitmap_bucket *buckets = calloc(capacity, sizeof *buckets);
    if (!buckets)
        return -ENOMEM;
    layer->buckets = buckets;
    layer->capacity = capacity;
    layer->bucket_count = used;
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.buckets[i].count)
            *slot_of(layer, old.buckets[i].key) = old.buckets[i];
        else
            free(old.buckets[i].entries);
    }
    free(old.buckets);
    return 0;
}

void jitmap_layer_deinit(struct jitmap_layer *layer)
{
    for (size_t i = 0; i < layer->capacity; i++) {
        struct jitmap_bucket *bucket = &layer->buckets[i];
        for (size_t j = 0; j < bucket->count; j++)
            free(bucket->entries[j]);
        free(bucket->entries);
    }
    free(layer->buckets);
}

// How many of the bucket's entries are there by `time`.
static size_t count_until(struct jitmap_bucket *bucket, uint64_t time)
{
    size_t low = 0, high = bucket->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bucket->entries[middle]->function.time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The bucket with this key, with room for one more entry.
static struct jitmap_bucket *reserve(struct jitmap_layer *layer, uint64_t key)
{
    if (4 * layer->bucket_count >= 3 * layer->capacity && rebuild(layer) != 0)
        return NULL;
    struct jitmap_bucket *bucket = slot_of(layer, key);
    layer->bucket_count += !bucket->key;
    bucket->key = key;
    if (bucket->count < bucket->capacity)
        return bucket;
    uint32_t capacity = 2 * bucket->count + 3;
    struct jitmap_entry **entries = realloc(bucket->entries, capacity * sizeof *entries);
    if (!entries)
        return NULL;
    bucket->entries = entries;
    bucket->capacity = capacity;
    return bucket;
}

int jitmap_layer_add(struct jitmap_layer *layer, struct jitmap_entry *entry)
{
    unsigned class = class_of(entry->function.size);
    struct jitmap_bucket *bucket = reserve(layer, key_of(class, entry->function.start));
    if (!bucket) {
        free(entry);
        return -ENOMEM;
    }
    struct jitmap_entry **entries = bucket->entries;
    size_t at = count_until(bucket, entry->function.time);
    memmove(entries + at + 1, entries + at, (bucket->count++ - at) * sizeof *entries);
    entries[at] = entry;
    layer->classes |= UINT32_C(1) << class;
    layer->count++;
    layer->memory += entry->allocated;
    return 0;
}

static void discard(struct jitmap_layer *layer, struct jitmap_entry *entry)
{
    layer->count--;
    layer->memory -= entry->allocated;
    free(entry);
}

void jitmap_layer_remove(struct jitmap_layer *layer, struct jitmap_entry *entry)
{
    struct jitmap_bucket *bucket =
        slot_of(layer, key_of(class_of(entry->function.size), entry->function.start));
    struct jitmap_entry **entries = bucket->entries;
    size_t at = --bucket->count;
    while (entries[at] != entry)
        at--;
    memmove(entries + at, entries + at + 1, (bucket->count - at) * sizeof *entries);
    discard(layer, entry);
}

static bool covers(const struct jitmap_entry *entry, uint64_t address)
{
    return address - entry->function.start < entry->function.size;
}

static void search(struct jitmap_bucket *bucket, uint64_t address, uint64_t time,
                   const struct jitmap_entry **newest, uint64_t *until)
{
    struct jitmap_entry **entries = bucket->entries;
    size_t split = count_until(bucket, time);
    for (size_t i = split; i-- && jitmap_entry_is_newer(entries[i], *newest);)
        if (covers(entries[i], address))
            *newest = entries[i];
    for (size_t i = split; i < bucket->count && entries[i]->function.time < *until; i++)
        if (covers(entries[i], address))
            *until = entries[i]->function.time;
}

const struct jitmap_entry *jitmap_layer_find(const struct jitmap_layer *layer, uint64_t address,
                                             uint64_t time, uint64_t *until)
{
    const struct jitmap_entry *newest = NULL;
    for (uint32_t classes = layer->classes; classes; classes &= classes - 1) {
        unsigned class = __builtin_ctz(classes);
        uint64_t width = UINT64_C(1) << class_shift(class);
        search(slot_of(layer, key_of(class, address)), address, time, &newest, until);
        search(slot_of(layer, key_of(class, address - width)), address, time, &newest, until);
    }
    return newest;
}

static bool bucket_lies_under(const struct jitmap_bucket *bucket, const struct jitmap_entry *entry)
{
    for (size_t i = 0; i < bucket->count && jitmap_entry_is_newer(entry, bucket->entries[i]); i++)
        if (covers(entry, bucket->entries[i]->function.start) ||
            covers(bucket->entries[i], entry->function.start))
            return true;
    return false;
}

bool jitmap_layer_lies_under(const struct jitmap_layer *layer, const struct jitmap_entry *entry)
{
    const struct jitmap_function *range = &entry->function;
    bool is_found = false;
    // For a long range, going through all buckets is quicker than looking its own up.
    if (range->size >> SMALLEST_SHIFT >= layer->capacity) {
        for (size_t i = 0; i < layer->capacity && !is_found; i++)
            is_found = bucket_lies_under(&layer->buckets[i], entry);
        return is_found;
    }
    for (uint32_t classes = layer->classes; classes; classes &= classes - 1) {
        unsigned class = __builtin_ctz(classes), shift = class_shift(class);
        for (uint64_t i = 0; i < (range->size >> shift) + 3 && !is_found; i++)
            is_found = bucket_lies_under(
                slot_of(layer, key_of(class, range->start + ((i - 1) << shift))), entry);
    }
    return is_found;
}

struct jitmap_entry **jitmap_layer_neighbours(const struct jitmap_layer *layer, uint64_t start,
                                              uint64_t size, size_t *count)
{
    *count = 0;
    if (!layer->count)
        return NULL;
    struct jitmap_bucket *bucket = slot_of(layer, key_of(class_of(size), start));
    *count = bucket->count;
    return bucket->entries;
}

void jitmap_layer_prune(struct jitmap_layer *layer,
                        bool (*is_needed)(const void *context, const struct jitmap_layer *layer,
                                          const struct jitmap_entry *entry),
                        const void *context)
{
    for (size_t i = 0; i < layer->capacity; i++) {
        struct jitmap_bucket *bucket = &layer->buckets[i];
        struct jitmap_entry **entries = bucket->entries;
        for (size_t j = 0; j < bucket->count; j++)
            entries[j]->is_needed = is_needed(context, layer, entries[j]);
        uint32_t kept = 0;
        for (size_t j = 0; j < bucket->count; j++) {
            if (entries[j]->is_needed)
                entries[kept++] = entries[j];
            else
                discard(layer, entries[j]);
        }
        bucket->count = kept;
    }
}
