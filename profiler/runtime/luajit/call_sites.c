#include "runtime/luajit/call_sites.h"

#include "base/clock.h"
#include "base/hash.h"

#define TRUST_TIME (200 * MILLISECOND)
#define SLOT_COUNT 1024

void luajit_call_sites_deinit(struct luajit_call_sites *sites)
{
    free(sites->slots);
    sites->slots = NULL;
}

const struct luajit_call_site *luajit_call_sites_find(const struct luajit_call_sites *sites,
                                                      uint64_t pc, uint64_t time)
{
    const struct luajit_call_site *site =
        sites->slots ? &sites->slots[hash_number(pc) % SLOT_COUNT] : NULL;
    return site && site->pc == pc && site->last_seen >= site->first_seen + TRUST_TIME &&
                   time < site->last_seen + TRUST_TIME
               ? site
               : NULL;
}

void luajit_call_sites_note(struct luajit_call_sites *sites, struct luajit_call_site site,
                            uint64_t time)
{
    sites->slots = sites->slots ?: must_allocate(SLOT_COUNT, sizeof site);
    struct luajit_call_site *slot = &sites->slots[hash_number(site.pc) % SLOT_COUNT];
    bool is_same = slot->pc == site.pc && slot->function.key == site.function.key;
    site.first_seen = is_same ? slot->first_seen : time;
    site.last_seen = time;
    *slot = site;
}
