// The arguments that make a JVM which we launch write its perf map as it exits.
#pragma once

#include <sys/types.h>

#include "base/vector.h"

// A command with the options that make a JVM write its map as it exits. A zeroed one is empty.
struct jit_jvm_launch {
    VECTOR(char *) command; // ends in null; the strings are borrowed
    const char *options;    // those that were added
};

// Leaves `launch` empty unless the command is the launcher of a JDK that accepts those options, and
// the user has not decided the matter.
void jit_jvm_launch_init(struct jit_jvm_launch *launch, char *const *command);

enum jit_map_origin {
    JIT_ASKED_BY_NOBODY,
    JIT_ASKED_BY_US,
    JIT_ASKED_BY_USER,
};

// Who told the JVM in process `pid` to write a map. If it has exited, it is assumed to have had
// the options in `launch`.
enum jit_map_origin jit_jvm_map_origin(const struct jit_jvm_launch *launch, pid_t pid);
