#include "containers.h"

#include <stdlib.h>

struct unwind_index_entry {
    uint64_t key;
    const void *value; // null in a free entry
};

uint64_t unwind_hash(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = unwind_mix(seed + size);
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (size - done >= sizeof word)
            memcpy(&word, (const char *)bytes + done, sizeof word);
        else
            memcpy(&word, (const char *)bytes + done, size - done);
        hash = unwind_mix(hash ^ word);
        hash ^= hash >> 32;
    }
    return hash;
}

void *unwind_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    size_t wanted = count ? 2 * count : 16;
    if (count == *capacity && (items = reallocarray(items, wanted, item_size)))
        *capacity = wanted;
    return items;
}

static struct unwind_index_entry *probe(const struct unwind_index *index, uint64_t key)
{
    for (size_t i = unwind_mix(key) >> 32;; i++) {
        struct unwind_index_entry *entry = &index->entries[i & (index->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

const void *unwind_index_find(const struct unwind_index *index, uint64_t key)
{
    return index->count ? probe(index, key)->value : NULL;
}

static bool grow(struct unwind_index *index)
{
    struct unwind_index grown = {NULL, index->count, index->capacity ? 2 * index->capacity : 32};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < index->capacity; i++)
        if (index->entries[i].value)
            *probe(&grown, index->entries[i].key) = index->entries[i];
    free(index->entries);
    *index = grown;
    return true;
}

bool unwind_index_add(struct unwind_index *index, uint64_t key, const void *value)
{
    if (4 * index->count >= 3 * index->capacity && !grow(index))
        return false;
    *probe(index, key) = (struct unwind_index_entry){key, value};
    index->count++;
    return true;
}

void unwind_index_clear(struct unwind_index *index)
{
    free(index->entries);
    *index = (struct unwind_index){0};
}

// Weaker than unwind_hash, and several times as quick over so many words.
static uint64_t hash_rule(const struct unwind_rule *rule, size_t size)
{
    uint64_t hash = 0, word;
    for (size_t done = 0; done < size; done += sizeof word) {
        memcpy(&word, (const char *)rule + done, sizeof word);
        hash = (hash << 7 | hash >> 57) + word;
    }
    return hash ^ hash >> 32;
}

const struct unwind_rule *unwind_pool_keep(struct unwind_pool *pool, const struct unwind_rule *rule)
{
    size_t size = unwind_rule_size(rule);
    uint64_t key = hash_rule(rule, size);
    for (const struct unwind_rule *kept; (kept = unwind_index_find(&pool->by_hash, key)); key++)
        if (unwind_rule_size(kept) == size && memcmp(kept, rule, size) == 0)
            return kept;

    void *copy = malloc(size); // NOLINT(clang-analyzer-optin.portability.UnixAPI): never 0
    if (copy && unwind_index_add(&pool->by_hash, key, memcpy(copy, rule, size)))
        return copy;
    free(copy);
    return NULL;
}

void unwind_pool_clear(struct unwind_pool *pool)
{
    for (size_t i = 0; i < pool->by_hash.capacity; i++)
        free((void *)pool->by_hash.entries[i].value);
    unwind_index_clear(&pool->by_hash);
}
