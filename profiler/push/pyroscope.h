// Pyroscope's push API, which Alloy takes too: turns a profile into the bodies of requests that
// keep within the store's default limits.
//
// A request holds series. Each is a set of labels and a pprof file whose samples have none.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define PYROSCOPE_PATH "/push.v1.PusherService/Push"

struct pyroscope_request {
    struct buffer body;
    uint64_t samples;
};

// Fails if the store would refuse these labels, each of which is KEY=VALUE.
bool pyroscope_check_labels(const char *const *labels, size_t count, struct error *error);

// Gives each request to `take`, which then owns its body. A profile without samples makes none.
// Adds strings to `profile`.
void pyroscope_encode(struct profile *profile,
                      void (*take)(void *context, struct pyroscope_request request), void *context);
