// When recording is paused, by --delay or --control. Sampling goes on meanwhile, so that mappings
// and names are still followed, and samples are left out by their times.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct pause_change {
    uint64_t time;
    bool is_paused;
};

struct pauses {
    pthread_mutex_t lock;
    VECTOR(struct pause_change) changes; // that have not been taken, in order of time
};

#define PAUSES_NONE                       \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

void pauses_deinit(struct pauses *pauses);

// From any thread: pauses or resumes `delay` from now, in place of any change planned for later.
void pauses_add(struct pauses *pauses, bool is_paused, uint64_t delay);

// Takes the oldest change, if that is no later than `time`, which must have passed.
bool pauses_take(struct pauses *pauses, uint64_t time, struct pause_change *change);
