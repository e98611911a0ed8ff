// The runtimes that we know: how to recognise each, and the switch that makes it publish names.
#pragma once

#include <stdbool.h>

enum jit_runtime {
    JIT_UNKNOWN,
    JIT_NODE,
    JIT_PYTHON,
    JIT_DOTNET,
    JIT_ONEDNN,
    JIT_JVM,
    JIT_OPENJ9,
    JIT_RUBY,
    JIT_PHP,
    JIT_ERLANG,
    JIT_LUAJIT,
    JIT_JULIA,
    JIT_MONO,
    JIT_POSTGRESQL,
    JIT_RUNTIME_COUNT,
};

// A set of runtimes is an `unsigned` of these bits.
#define JIT_BIT(runtime) (1u << (runtime))

// The runtime that a mapping of this file shows.
enum jit_runtime jit_runtime_of(const char *path);

// Whether scripts run in its own binary, where they leave no unnamed frame to be noticed by.
bool jit_runtime_interprets(enum jit_runtime runtime);

// A sentence that says that its functions have no names, and what would help. The caller frees it.
char *jit_runtime_advice(enum jit_runtime runtime);
