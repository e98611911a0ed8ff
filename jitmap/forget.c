// Frees the entries that no question can reach any more.
#include <stdlib.h>
#include <sys/param.h>

#include "map.h"

enum {
    LEAST_GROWTH = 64,
};

// The entries of one layer and the ends, which between them decide what shows of that layer.
struct survey {
    struct jitmap_entry **entries; // in order of start
    size_t count;
    struct jitmap_entry **heap; // the newest on top
    size_t height;
};

static void heap_push(struct survey *survey, struct jitmap_entry *entry)
{
    size_t at = survey->height++;
    for (; at && jitmap_entry_is_newer(entry, survey->heap[(at - 1) / 2]); at = (at - 1) / 2)
        survey->heap[at] = survey->heap[(at - 1) / 2];
    survey->heap[at] = entry;
}

static void heap_pop(struct survey *survey)
{
    struct jitmap_entry **heap = survey->heap, *last = heap[--survey->height];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < survey->height; at = child) {
        child += child + 1 < survey->height && jitmap_entry_is_newer(heap[child + 1], heap[child]);
        if (jitmap_entry_is_newer(last, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

// Sweeps the addresses upwards, and marks each entry that is the newest somewhere at `time`.
// Returns since when nothing had changed.
static uint64_t mark_visible(struct survey *survey, uint64_t time)
{
    uint64_t address = 0, since = 0;
    for (size_t i = 0; i <= survey->count; i++) {
        uint64_t stop = i < survey->count ? survey->entries[i]->function.start : UINT64_MAX;
        while (survey->height && address < stop) {
            struct jitmap_entry *top = survey->heap[0];
            if (jitmap_entry_end(top) > address) {
                top->is_needed = true;
                address = jitmap_entry_end(top);
            } else {
                heap_pop(survey);
            }
        }
        address = stop;
        if (i < survey->count && survey->entries[i]->function.time <= time) {
            heap_push(survey, survey->entries[i]);
            since = MAX(since, survey->entries[i]->function.time);
        }
    }
    survey->height = 0;
    return since;
}

static int compare_starts(const void *left, const void *right)
{
    uint64_t a = (*(struct jitmap_entry *const *)left)->function.start;
    uint64_t b = (*(struct jitmap_entry *const *)right)->function.start;
    return (a > b) - (a < b);
}

static void mark_layer(const struct jitmap *map, const struct jitmap_layer *layer, uint64_t time,
                       struct survey *survey)
{
    jitmap_layer_list(&map->ended, jitmap_layer_list(layer, survey->entries));
    survey->count = layer->count + map->ended.count;
    qsort(survey->entries, survey->count, sizeof *survey->entries, compare_starts);
    uint64_t seen = time, since = mark_visible(survey, time);
    // Children that were forked in a row mostly see the same.
    for (const struct jitmap *child = LIST_FIRST(&map->children); child;
         child = LIST_NEXT(child, siblings)) {
        if (child->fork_time < time && (child->fork_time < since || child->fork_time > seen)) {
            seen = child->fork_time;
            since = mark_visible(survey, seen);
        }
    }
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
    struct jitmap_entry **room = calloc(2 * count, sizeof *room);
    if (!room)
        return;
    struct survey survey = {.entries = room, .heap = room + count};
    jitmap_layer_list(&map->ended,
                      jitmap_layer_list(&map->dumped, jitmap_layer_list(&map->listed, room)));
    for (size_t i = 0; i < count; i++)
        room[i]->is_needed = room[i]->function.time > time;
    mark_layer(map, &map->listed, time, &survey);
    mark_layer(map, &map->dumped, time, &survey);
    free(room);

    jitmap_layer_prune(&map->listed);
    jitmap_layer_prune(&map->dumped);
    jitmap_layer_prune(&map->ended);
    map->count_after_forgetting = count_entries(map);
    if (map->count_after_forgetting < count) {
        map->has_forgotten = true;
        map->revision++;
    }
}
