// Debug files from the debuginfod servers that DEBUGINFOD_URLS names.
//
// libdebuginfod is loaded only when it is asked for: with the HTTP and TLS libraries behind it, it
// would double the start-up time and memory of every run.
#pragma once

#include "base/error.h"
#include "process/object.h"

// Whether fetching can work. For the start of a run that asks for it.
bool debug_server_check(struct error *error);

// A descriptor of the debug file with this build ID, or -1. Does nothing unless `search`, which may
// be null, has `use_debuginfod`. Waits for the network.
int debug_server_fetch(const struct debug_search *search, const uint8_t *build_id, size_t size);
