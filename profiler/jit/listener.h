// A thread that waits for inotify events, and works out when each one came.
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "jit/tail.h"

struct jit_listener {
    int events; // an inotify descriptor, or -1
    // Reads the events, and returns whether any mattered. `first` is when the first
    // one came, or zeroed.
    bool (*handle)(void *context, struct jit_write_time first);
    void *context;

    // Private.
    pthread_t thread;
    int stop; // an eventfd
};

// Set the first three fields beforehand.
bool jit_listener_start(struct jit_listener *listener, struct error *error);
void jit_listener_stop(struct jit_listener *listener);
