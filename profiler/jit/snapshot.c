#include "jit/snapshot.h"

#include <stdbool.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/vector.h"

#define PAGE_LIFE (10 * SECOND)

enum {
    ALWAYS_KEPT = 2048, // pages
};

struct page {
    uint64_t read_time; // 0 if it has never been read
    uint64_t tried_time;
    uint8_t bytes[SNAPSHOT_PAGE_SIZE];
};

void snapshots_deinit(struct snapshots *snapshots)
{
    map_for_each (entry, &snapshots->pages)
        free(entry->pointer);
    map_deinit(&snapshots->pages);
}

void snapshots_forget(struct snapshots *snapshots, uint64_t start, uint64_t end, uint64_t time)
{
    VECTOR(uint64_t) removed = {0};
    map_for_each (entry, &snapshots->pages) {
        struct page *page = entry->pointer;
        if (entry->key >= start && entry->key < end && page->tried_time < time) {
            vector_push(&removed, entry->key);
            free(page);
        }
    }
    vector_for_each (address, &removed)
        map_remove(&snapshots->pages, *address);
    vector_deinit(&removed);
}

static const struct page *find_page(struct snapshots *snapshots, struct target_memory *memory,
                                    uint64_t address, const struct snapshot_window *window)
{
    struct page *page = map_get_pointer(&snapshots->pages, address);
    if (window->until == UINT64_MAX && (!page || page->tried_time < window->time)) {
        if (!page) {
            page = must_allocate(1, sizeof *page);
            map_put_pointer(&snapshots->pages, address, page);
        }
        page->tried_time = clock_now();
        if (target_memory_read(memory, address, page->bytes, sizeof page->bytes))
            page->read_time = page->tried_time;
    }
    bool is_usable = page && page->read_time > window->from && page->read_time < window->until;
    return is_usable ? page : NULL;
}

size_t snapshots_read(struct snapshots *snapshots, struct target_memory *memory, uint64_t address,
                      void *bytes, size_t size, const struct snapshot_window *window)
{
    if (snapshots->pages.count > ALWAYS_KEPT && window->time > snapshots->sweep_time + PAGE_LIFE) {
        snapshots_forget(snapshots, 0, UINT64_MAX, snapshots->sweep_time);
        snapshots->sweep_time = window->time;
    }
    size_t done = 0;
    while (done < size) {
        size_t within = (address + done) % SNAPSHOT_PAGE_SIZE;
        const struct page *page = find_page(snapshots, memory, address + done - within, window);
        if (!page)
            break;
        size_t part = MIN(size - done, SNAPSHOT_PAGE_SIZE - within);
        memcpy((uint8_t *)bytes + done, page->bytes + within, part);
        done += part;
    }
    return done;
}
