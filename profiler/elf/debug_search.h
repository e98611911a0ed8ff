// Looks for a binary's debug files on a thread of its own, since a file system or a server may take
// any time to answer. Everything here is safe on any thread.
//
// The results are the binary's `debug_descriptor` and, for the file in which dwz put what several
// debug files share, its `shared_descriptor`. Each may be -1.
#pragma once

#include "elf/binary.h"

enum search_state {
    SEARCH_NOT_STARTED,
    SEARCH_LOCAL,
    SEARCH_DOWNLOADING, // the results may not be read yet
    SEARCH_DONE,
};

#define SEARCH_FOR_EVER (UINT64_C(1) << 62)

// Starts the search if it is new, and waits up to `timeout` for the part on this machine.
enum search_state debug_search_run(struct binary *binary, uint64_t timeout);

// Waits for every search, after cutting downloads short if `cancels`.
void debug_search_wait_for_all(bool cancels);
