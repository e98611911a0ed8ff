// The sink that prints each kind of warning the first time that an interval has it. A run that is
// cut into intervals has no summary to show them.
#pragma once

#include "base/map.h"
#include "record/sink.h"

// A zeroed one is ready.
struct warning_sink {
    struct map printed; // by the hash of a kind
};

void warning_sink_deinit(struct warning_sink *sink);
struct sink warning_sink_of(struct warning_sink *sink);
