// Passes on to a command the signals that were sent to the profiler alone, and stops when it does.
//
// The command shares our process group, so a signal for the group, such as Ctrl-C, has reached it
// already. Nothing in a signal says whom else it went to, so an idle child in the group, the
// witness, tells whether it got the signal too.
#pragma once

#include <signal.h>

#include "base/error.h"

struct relay {
    pid_t witness;
    int channel;
};

// Call it with the signals blocked.
bool relay_init(struct relay *relay, struct error *error);
void relay_deinit(struct relay *relay);

// Stops this process as `signal` would, so that a shell sees its job stop. Returns when we are
// continued, or the stopped `command` (which may be 0) is.
void relay_stop(const struct relay *relay, int signal, pid_t command);

// `command` may be 0, which only keeps the witness in step.
void relay_signal(const struct relay *relay, int signal, pid_t command);
