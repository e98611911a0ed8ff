// The table that Go's runtime keeps for its own tracebacks, which survives stripping: functions,
// inlined calls, files and lines.
#pragma once

#include "dwarf/debug_info.h"
#include "symbol/go_module.h"

// Like debug_info_find. The function has no name if the table does not hold `address`.
struct debug_function go_table_find(const struct go_module *module, uint64_t address,
                                    struct call_sink *calls);
