// Names for functions, which in Lua have none of their own.
//
// LuaJIT's tracebacks use the expression that was called, which after a tail call is another
// function's name, and is missing for a callback. Here a function is named by the statement that
// defined it. That code is freed once a module has been loaded, so otherwise it is named by a table
// key or an upvalue that holds it.
#pragma once

#include "runtime/luajit/functions.h"

// Names the functions that `function` defines.
void luajit_names_examine(struct luajit_functions *functions, struct luajit_function *function);

// Looks through what the closures can reach, nearest first, and names what it meets, until `wanted`
// is settled. Returns how many objects it read.
size_t luajit_names_search(struct luajit_functions *functions, const uint64_t *closures,
                           size_t count, struct luajit_function *wanted);
