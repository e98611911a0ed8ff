// The entries from one source, indexed by address and time. A zeroed layer is empty.
//
// Entries may overlap and may come in any order. Each is filed under its size class and its start,
// rounded down to the largest size of that class. So adding takes constant time, and whatever
// covers an address is in one of two buckets for each class in use.
#pragma once

#include "entry.h"

struct jitmap_layer {
    struct jitmap_bucket *buckets; // a hash table
    size_t bucket_count, capacity;
    uint32_t classes; // one bit for each size class in use
    size_t count, memory;
};

// Frees the entries too.
void jitmap_layer_deinit(struct jitmap_layer *layer);

// Takes the entry over, and frees it on failure.
int jitmap_layer_add(struct jitmap_layer *layer, struct jitmap_entry *entry);

// Frees the entry.
void jitmap_layer_remove(struct jitmap_layer *layer, struct jitmap_entry *entry);

// The newest entry that covers `address` at `time`, or null. Lowers `*until` to the time of the
// next one that does.
const struct jitmap_entry *jitmap_layer_find(const struct jitmap_layer *layer, uint64_t address,
                                             uint64_t time, uint64_t *until);

// Whether any entry that is older than `entry` shares a byte with it.
bool jitmap_layer_lies_under(const struct jitmap_layer *layer, const struct jitmap_entry *entry);

// Entries, oldest first, among which are all that have this very range.
struct jitmap_entry **jitmap_layer_neighbours(const struct jitmap_layer *layer, uint64_t start,
                                              uint64_t size, size_t *count);

// Frees the entries for which `is_needed` is false. That function may search the layer.
void jitmap_layer_prune(struct jitmap_layer *layer,
                        bool (*is_needed)(const void *context, const struct jitmap_layer *layer,
                                          const struct jitmap_entry *entry),
                        const void *context);
