// HotSpot's attach mechanism, by which a running JVM is told to write its perf map.
//
// A JVM opens its attach socket when it gets SIGQUIT and finds a trigger file. One that is not
// ready for that dies of the signal or prints all its threads, so the signal is sent only on
// evidence that it is ready, only to the JDK's own launcher, and only once.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/file_access.h"

enum jit_attach_result {
    JIT_ATTACH_DONE,
    JIT_ATTACH_NOT_NOW,
    JIT_ATTACH_NEVER,
};

struct jit_attach {
    pid_t pid, inner_pid;
    struct file_access *access;
    int process, directory; // a pidfd, and its /tmp
    bool has_signalled, has_trigger;
    uint64_t cost;            // how long the JVM took over its last answer
    atomic_bool is_cancelled; // another thread may set it to cut a request short
};

// Retains `access`, and duplicates the descriptor of the process's /tmp.
void jit_attach_init(struct jit_attach *attach, pid_t pid, pid_t inner_pid,
                     struct file_access *access, int directory);

// Removes the files that we caused, except the socket of a JVM that still listens on it.
void jit_attach_deinit(struct jit_attach *attach);

// Waits until the map is written, or for a few seconds.
enum jit_attach_result jit_attach_request_map(struct jit_attach *attach);
