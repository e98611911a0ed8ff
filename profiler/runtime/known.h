// The runtimes that we know: how to recognise each, and the switch that makes it publish names.
#pragma once

#include <stdbool.h>

enum runtime_id {
    RUNTIME_UNKNOWN,
    RUNTIME_NODE,
    RUNTIME_PYTHON,
    RUNTIME_DOTNET,
    RUNTIME_ONEDNN,
    RUNTIME_JVM,
    RUNTIME_OPENJ9,
    RUNTIME_RUBY,
    RUNTIME_PHP,
    RUNTIME_ERLANG,
    RUNTIME_LUAJIT,
    RUNTIME_JULIA,
    RUNTIME_MONO,
    RUNTIME_POSTGRESQL,
    RUNTIME_COUNT,
};

// A set of runtimes is an `unsigned` of these bits.
#define RUNTIME_BIT(runtime) (1u << (runtime))

// The runtime that a mapping of this file shows.
enum runtime_id runtime_of_file(const char *path);

// Whether it is that of a language, and not a library that a script may call.
bool runtime_runs_scripts(enum runtime_id runtime);

// Whether scripts run in its own binary, where they leave no unnamed frame to be noticed by.
bool runtime_interprets(enum runtime_id runtime);

// A sentence that says that its functions have no names, and what would help. The caller frees it.
char *runtime_advice(enum runtime_id runtime);
