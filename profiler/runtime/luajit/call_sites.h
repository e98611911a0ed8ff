// What is known of the places to which Lua's frames return, so that a thread that is held need not
// wait for several reads for each of its frames.
//
// A place is trusted for a short time once it has stayed the same for as long. What was taken on
// trust must be checked afterwards.
#pragma once

#include "runtime/luajit/identity.h"

struct luajit_call_site {
    uint64_t pc; // just after the call
    uint32_t instruction;
    struct luajit_identity function;

    // Private.
    uint64_t first_seen, last_seen;
};

// A zeroed one is empty.
struct luajit_call_sites {
    struct luajit_call_site *slots;
};

void luajit_call_sites_deinit(struct luajit_call_sites *sites);

// Null unless it can be trusted.
const struct luajit_call_site *luajit_call_sites_find(const struct luajit_call_sites *sites,
                                                      uint64_t pc, uint64_t time);

// Tells what has been read of one.
void luajit_call_sites_note(struct luajit_call_sites *sites, struct luajit_call_site site,
                            uint64_t time);
