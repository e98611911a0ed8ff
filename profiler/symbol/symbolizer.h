// The thread that names native and kernel addresses while the target runs. Loading a binary's
// symbols can take long, and would otherwise hold up the walking of stacks.
#pragma once

#include "base/error.h"
#include "symbol/symbols.h"

struct symbol_request {
    struct binary *binary; // null for the kernel
    uint64_t address;
    void *asker;
    uint32_t frame; // the asker's own

    // The answer.
    bool is_named;
    bool is_provisional; // a debug file that may add to it is being downloaded
    bool is_hidden;      // the kernel hides its symbols from this user
    struct symbol symbol;
};

struct symbolizer;

struct symbolizer *symbolizer_create(struct error *error);
void symbolizer_destroy(struct symbolizer *symbolizer);

// Retains the request's binary. The work starts with the next symbolizer_send.
void symbolizer_ask(struct symbolizer *symbolizer, struct symbol_request request);
void symbolizer_send(struct symbolizer *symbolizer);

// Readable once all that was sent has been answered, until symbolizer_collect.
int symbolizer_descriptor(const struct symbolizer *symbolizer);

// Calls `take` for each answer that is ready.
void symbolizer_collect(struct symbolizer *symbolizer,
                        void (*take)(const struct symbol_request *answer));
