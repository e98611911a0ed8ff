// Debug files from the debuginfod servers that DEBUGINFOD_URLS names.
//
// libdebuginfod is loaded only when it is asked for: with the HTTP and TLS libraries behind it, it
// would double the start-up time and memory of every run.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

// Whether fetching can work. For the start of a run that asks for it.
bool debug_server_check(struct error *error);

// A descriptor of the debug file with this build ID, or -1. Waits for the network, and gives up
// within three seconds once `*is_cancelled` is set.
int debug_server_fetch(const uint8_t *build_id, size_t size, atomic_bool *is_cancelled);
