// The cache of one address space: what is known about each address that a walk has met.
#pragma once

#include "containers.h"

enum unwind_site_flag {
    // The site's own offsets give the caller, so the walk need not look at its rule.
    UNWIND_SITE_QUICK = 1 << 0,
    UNWIND_SITE_FROM_FP = 1 << 1, // those start from the frame pointer, not the stack pointer

    UNWIND_SITE_GENERATED = 1 << 2, // valid only for `epoch`
    UNWIND_SITE_NEEDS_REGISTERS = 1 << 3,

    // What a rule can require of a caller. These must fit in `caller_flags`.
    UNWIND_SITE_RETURNED_TO = 1 << 4, // it follows a call, or is a known pushed address
    UNWIND_SITE_OPEN_CALL = 1 << 5,   // and its call need not have gone to a function with CFI

    // Each of these is found out when it is first needed.
    UNWIND_SITE_RULE_KNOWN = 1 << 6,
    UNWIND_SITE_CALL_KNOWN = 1 << 7,
    UNWIND_SITE_START_KNOWN = 1 << 8,

    UNWIND_SITE_START = 1 << 9,        // it is in the code that starts a process or thread
    UNWIND_SITE_CERTAIN = 1 << 10,     // its rule rests on no assumption
    UNWIND_SITE_INTERPRETER = 1 << 11, // it is in an interpreter that pushes its return addresses
    UNWIND_SITE_REREAD = 1 << 12,      // its CFI has been checked against its code
    UNWIND_SITE_PLANTED = 1 << 13,     // it is a start, but no caller: see unwind_is_planted
};

struct unwind_site {
    uint64_t key; // 0 in a free entry

    int32_t sp_offset; // from the base register to the caller's stack pointer
    int16_t fp_offset; // from there to the saved frame pointer; 0 if that is left alone
    uint16_t flags;
    uint16_t return_depth; // how far below the caller's stack pointer the return address is
    uint8_t caller_flags;  // the flags that a caller's site must have
    uint8_t method;        // an `enum unwind_method`, once there is a rule
    uint32_t epoch;
    uint32_t frame_size; // see unwind_find_frame_pointer; plus 2 once found, and 1 if it cannot be

    const struct unwind_rule *rule;
    struct unwind_evidence *evidence; // owned; for generated code, what shows that it has changed
};

#define UNWIND_PAGE_FILTER_BITS 16384

// Open addressing, at most five eighths full.
struct unwind_sites {
    struct unwind_site *entries;
    size_t count, mask;
    uint8_t page_filter[UNWIND_PAGE_FILTER_BITS / 8]; // a clear bit: no site in those pages
};

// A return address and an instruction about to run can be at one address, yet in two functions.
// Addresses in user space leave the top bit free.
static inline uint64_t unwind_site_key(uint64_t pc, bool is_return_address)
{
    return pc | (uint64_t)!is_return_address << 63;
}

static inline uint64_t unwind_site_pc(const struct unwind_site *site)
{
    return site->key & INT64_MAX;
}

static inline bool unwind_site_is_return_address(const struct unwind_site *site)
{
    return site->key <= INT64_MAX;
}

// An address inside the site's instruction.
static inline uint64_t unwind_site_address(const struct unwind_site *site)
{
    return unwind_site_pc(site) - unwind_site_is_return_address(site);
}

// The entry with that key, or else a free one, which has no flags.
static inline struct unwind_site *unwind_sites_probe(const struct unwind_sites *sites, uint64_t key)
{
    for (size_t i = unwind_mix(key) >> 32;; i++) {
        struct unwind_site *site = &sites->entries[i & sites->mask];
        if (site->key == key || site->key == 0)
            return site;
    }
}

static inline struct unwind_site *unwind_sites_probe_frame(const struct unwind_sites *sites,
                                                           const struct unwind_frame *frame)
{
    return unwind_sites_probe(sites, unwind_site_key(frame->pc, frame->is_return_address));
}

bool unwind_sites_init(struct unwind_sites *sites);
void unwind_sites_deinit(struct unwind_sites *sites);

// Adds a blank site, and may move the others. `key` must be new. Null when out of memory.
struct unwind_site *unwind_sites_add(struct unwind_sites *sites, uint64_t key);

// Removes the sites whose instructions are in [start, end).
void unwind_sites_remove(struct unwind_sites *sites, uint64_t start, uint64_t end);
