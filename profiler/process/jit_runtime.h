// The runtimes that we know: how to recognise each, and the switch that makes it publish names.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

enum jit_runtime {
    JIT_NODE,
    JIT_PYTHON,
    JIT_DOTNET,
    JIT_ONEDNN,
    JIT_JVM,
    JIT_RUBY,
    JIT_PHP,
    JIT_ERLANG,
    JIT_LUAJIT,
    JIT_UNKNOWN,
};

// A set of runtimes is an `unsigned` of these bits.
#define JIT_BIT(runtime) (1u << (runtime))

// The runtime that a mapping of this file shows.
enum jit_runtime jit_runtime_of(const char *path);

const char *jit_runtime_name(enum jit_runtime runtime);

// What a user can do about its unnamed code.
const char *jit_runtime_advice(enum jit_runtime runtime);

// What our switch changes besides, as a sentence after a space; or "".
const char *jit_runtime_caution(enum jit_runtime runtime);

// Those of `candidates` that wrote lines of a perf map, and JIT_UNKNOWN if someone else did.
unsigned jit_runtime_authors(unsigned candidates, int map_descriptor);

// How a command is launched so that runtimes publish names. A zeroed one has turned nothing on.
struct jit_launch {
    VECTOR(char *) environment, command; // each ends in null
    char *switches[JIT_UNKNOWN];         // what was added for each runtime, or null
    unsigned withheld;                   // the runtimes whose switch might have broken the command
};

// Adds switches only where the user's environment and command leave the matter open, and show no
// sign that the switch would do harm.
void jit_launch_init(struct jit_launch *launch, char *const *command);
void jit_launch_deinit(struct jit_launch *launch);

enum jit_asker {
    JIT_ASKED_BY_NOBODY,
    JIT_ASKED_BY_US,
    JIT_ASKED_BY_USER,
};

// Who told the runtime in process `pid` to publish names. One that is gone is taken to have had
// what the launch gave it.
enum jit_asker jit_launch_asker(const struct jit_launch *launch, enum jit_runtime runtime,
                                pid_t pid);
