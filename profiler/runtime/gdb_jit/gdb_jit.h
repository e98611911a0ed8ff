// GDB's JIT interface: the list of ELF objects that a JIT keeps for debuggers.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime gdb_jit_runtime;
