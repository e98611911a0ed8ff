#include "sites.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 256,
    PAGE_BITS = 12
};

static size_t filter_bit(uint64_t page)
{
    return (unwind_mix(page) >> 32) % UNWIND_PAGE_FILTER_BITS;
}

static void note_page(struct unwind_sites *sites, const struct unwind_site *site)
{
    size_t bit = filter_bit(unwind_site_address(site) >> PAGE_BITS);
    sites->page_filter[bit / 8] |= 1 << bit % 8;
}

// A runtime can map thousands of areas a second, and few of them replace code that has run.
static bool may_have_sites(const struct unwind_sites *sites, uint64_t start, uint64_t end)
{
    uint64_t first = start >> PAGE_BITS, last = (end - 1) >> PAGE_BITS;
    if (last - first > sites->mask)
        return true;
    for (uint64_t page = first; page <= last; page++) {
        size_t bit = filter_bit(page);
        if (sites->page_filter[bit / 8] >> bit % 8 & 1)
            return true;
    }
    return false;
}

bool unwind_sites_init(struct unwind_sites *sites)
{
    *sites = (struct unwind_sites){.mask = FIRST_CAPACITY - 1};
    sites->entries = calloc(FIRST_CAPACITY, sizeof *sites->entries);
    return sites->entries;
}

void unwind_sites_deinit(struct unwind_sites *sites)
{
    for (size_t i = 0; i <= sites->mask; i++)
        free(sites->entries[i].evidence);
    free(sites->entries);
}

static bool grow(struct unwind_sites *sites)
{
    size_t capacity = sites->mask + 1;
    struct unwind_site *old = sites->entries, *entries = calloc(2 * capacity, sizeof *entries);
    if (!entries)
        return false;
    sites->entries = entries;
    sites->mask = 2 * capacity - 1;
    for (size_t i = 0; i < capacity; i++)
        if (old[i].key)
            *unwind_sites_probe(sites, old[i].key) = old[i];
    free(old);
    return true;
}

struct unwind_site *unwind_sites_add(struct unwind_sites *sites, uint64_t key)
{
    if (8 * sites->count > 5 * sites->mask && !grow(sites))
        return NULL;
    struct unwind_site *site = unwind_sites_probe(sites, key);
    site->key = key;
    sites->count++;
    note_page(sites, site);
    return site;
}

void unwind_sites_remove(struct unwind_sites *sites, uint64_t start, uint64_t end)
{
    if (start >= end || !may_have_sites(sites, start, end))
        return;
    memset(sites->page_filter, 0, sizeof sites->page_filter);

    // Going round from a free entry, a site that stays can only move back, into a gap in its run.
    size_t first = 0;
    while (sites->entries[first].key)
        first++;
    bool run_has_gap = false;
    for (size_t i = first + 1; i <= first + sites->mask; i++) {
        struct unwind_site *entry = &sites->entries[i & sites->mask], site = *entry;
        if (!site.key) {
            run_has_gap = false;
        } else if (unwind_site_address(&site) - start < end - start) {
            free(site.evidence);
            *entry = (struct unwind_site){0};
            sites->count--;
            run_has_gap = true;
        } else {
            note_page(sites, &site);
            if (run_has_gap) {
                *entry = (struct unwind_site){0};
                *unwind_sites_probe(sites, site.key) = site;
            }
        }
    }
}
