// Starts a command so that it can be watched from its first instruction, and otherwise just as a
// shell would have.
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

#include "base/error.h"

// What a command inherits, and the profiler changes for itself.
struct inheritance {
    sigset_t blocked_signals;
    struct kernel_action {
        uint64_t words[4];
    } actions[NSIG];
    struct rlimit limits[2]; // on descriptors and locked memory
};

// Saves the inheritance, and then prepares this process: blocks `signals`, ignores those that a
// failed write raises, and raises its soft limits.
void inheritance_init(struct inheritance *inheritance, const sigset_t *signals);

struct launch_options {
    char *const *command;
    const struct inheritance *inheritance;
    const int *streams; // three descriptors for its standard streams, or null for ours
};

struct launch {
    pid_t pid;   // 0 once it has been reaped
    int channel; // to the child, until its exec
    const char *program;
    int status;          // as a shell gives it, once it has ended
    struct rusage usage; // likewise
};

// Forks a child that waits. If it is never released, it exits without running the command.
bool launch_init(struct launch *launch, const struct launch_options *options, struct error *error);

// Does not end or wait for a command that has been released.
void launch_deinit(struct launch *launch);

// Lets the child exec, and waits until it has. If that fails, `status` is 126 or 127.
bool launch_release(struct launch *launch, struct error *error);

// Reaps the command if it has ended, and says whether it has.
bool launch_has_ended(struct launch *launch);
