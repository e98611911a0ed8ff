#include "sample/pace.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"

// For this long a file that was mapped is taken to be open still, and what could not wait is
// expected again. So a script that is run repeatedly is met promptly, whatever its rhythm.
#define MEMORY (10 * SECOND)

void pace_note_inspected(struct pace *pace, uint64_t time)
{
    pace->brisk_until = time + MEMORY;
}

uint64_t pace_delay(const struct pace *pace, uint64_t time)
{
    return time < pace->brisk_until ? 0 : pace->delay;
}

// Returns whether it has been seen before, lately.
static bool see(struct pace_sighting *sightings, size_t count, uint64_t key, uint64_t time)
{
    struct pace_sighting *slot = &sightings[hash_number(key) % count];
    bool is_known = slot->key == key && time < slot->time + MEMORY;
    *slot = (struct pace_sighting){key, time};
    return is_known;
}

static bool is_new_file(struct pace *pace, const struct event_mapping *mapping, uint64_t time)
{
    uint64_t key = hash_number(hash_bytes(mapping->path, strlen(mapping->path)) ^ mapping->device) ^
                   mapping->inode;
    return !see(pace->files, ARRAY_LENGTH(pace->files), key, time);
}

bool pace_note_thread(struct pace *pace, const struct event *sample)
{
    uint64_t cgroup = sample->sample.cgroup;
    return !cgroup || !see(pace->cgroups, ARRAY_LENGTH(pace->cgroups), cgroup, sample->time);
}

// Anonymous memory has no inode, or else a file that is said to be deleted, as a memfd is.
static bool may_be_generated(const struct event_mapping *mapping)
{
    return mapping->inode ? strstr(mapping->path, " (deleted)") != NULL
                          : strcmp(mapping->path, "[vdso]") != 0;
}

bool pace_note_event(struct pace *pace, const struct event *event)
{
    if (pace->delay && event->kind == EVENT_MAPPING) {
        if (may_be_generated(&event->mapping))
            pace->brisk_until = event->time + MEMORY;
        else if (is_new_file(pace, &event->mapping, event->time))
            return true;
    }
    return !pace_delay(pace, event->time);
}
