// The thread that names native and kernel addresses while the target runs. Loading a binary's
// symbols can take long, and would otherwise hold up the walking of stacks.
#pragma once

#include "base/error.h"
#include "symbol/symbols.h"

struct naming_job {
    struct object *object; // null for the kernel
    uint64_t address;
    uint32_t frame; // the asker's own

    bool is_named;
    struct symbol symbol;
};

struct namer;

struct namer *namer_create(struct error *error);
void namer_destroy(struct namer *namer);

// Retains `object`. The work starts at the next exchange.
void namer_ask(struct namer *namer, struct object *object, uint64_t address, uint32_t frame);

#define NAMER_FOR_EVER (UINT64_C(1) << 62)

// Hands over what has been asked, waits up to `patience` nanoseconds for all of it to be done, and
// calls `answer` for each job that is. Neighbouring addresses come one after the other.
void namer_exchange(struct namer *namer, uint64_t patience,
                    void (*answer)(void *context, const struct naming_job *job), void *context);

// Whether the kernel hides its symbols. Call it only after an exchange with endless patience.
bool namer_is_kernel_hidden(const struct namer *namer);
