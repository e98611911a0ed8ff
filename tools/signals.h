// How a command that runs another program waits, and what it does with the signals it is sent.
//
// SIGINT, SIGTERM and SIGHUP ask it to wind up. They are passed on to the program, as are SIGQUIT,
// SIGUSR1, SIGUSR2 and the signals of job control, unless the program was sent them too. It stops
// for as long as the program does.
#pragma once

#include <stdint.h>

#include "sample/launch.h"
#include "sample/relay.h"

struct signals {
    struct inheritance inheritance; // for the programs that we launch
    struct relay relay;
    int descriptor;
    bool never_stops; // with the program
    int ending;       // the first signal that asked us to wind up, or 0
};

#define SIGNALS_NONE                          \
    {                                         \
        .relay.channel = -1, .descriptor = -1 \
    }

// Call it before starting threads. Leaves something to deinit even when it fails.
bool signals_init(struct signals *signals, bool will_launch, struct error *error);
void signals_deinit(struct signals *signals);

// Waits for a signal, for `descriptor` (which may be -1) to become readable, or until `deadline`.
// `command` is the launched program, or 0.
void signals_wait(struct signals *signals, pid_t command, int descriptor, uint64_t deadline);

void signals_wait_for_end(struct signals *signals, struct launch *launch);
