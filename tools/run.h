// One run of the recorder, for `record` and `top`: starts it on its target, and keeps it going
// until the target, the time or a signal ends it.
#pragma once

#include "control.h"
#include "run_options.h"
#include "signals.h"

struct run {
    struct run_options *options;
    struct sinks *sinks; // the caller makes these; the run destroys them

    struct signals signals;

    // Private.
    struct pauses pauses;
    struct control *control;
    struct recorder *recorder;
    struct launch launch;
    bool shows_status;
};

#define RUN_OF(given)                                                               \
    {                                                                               \
        given, .signals = SIGNALS_NONE, .pauses = PAUSES_NONE, .launch.channel = -1 \
    }

void run_deinit(struct run *run);

// A command takes our standard input and output with it. On failure it prints why, and returns the
// exit status; otherwise 0.
int run_start(struct run *run);

// Records to the end, and has the sinks take the rest. Returns false if something was not written.
bool run_record(struct run *run);

// Waits for the command, if there is one, and returns its status.
int run_wait(struct run *run);
