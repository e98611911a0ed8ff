// The unwinder's state, and how it learns about the sites that a walk meets.
#pragma once

#include "arch.h"
#include "sites.h"

struct unwinder {
    const struct unwind_arch *arch;
    struct unwind_target target;

    uint64_t code_epoch; // the last sample's
    uint32_t epoch;      // counts its changes

    struct unwind_pool pool; // the rules that belong to no binary's tables
    struct unwind_sites sites;
};

// Call before each walk. Rules stay where they are until the next call.
void unwind_begin(struct unwinder *unwinder, uint64_t code_epoch);

// The site, true for this epoch, or null if it is not in executable memory. It stays where it is
// until the next call; the functions below do not move it.
struct unwind_site *unwind_site_at(struct unwinder *unwinder, uint64_t pc, bool is_return_address);

// Gives the site a rule, if any method that `mode` allows has one.
void unwind_learn_rule(struct unwinder *unwinder, struct unwind_site *site, enum unwind_mode mode);

// Decides UNWIND_SITE_RETURNED_TO and UNWIND_SITE_OPEN_CALL.
void unwind_learn_call(struct unwinder *unwinder, struct unwind_site *site);

// Whether the site is at a program's entry point, or in the code with which a C library or the Go
// runtime starts a process or thread.
bool unwind_is_start(struct unwinder *unwinder, struct unwind_site *site);
