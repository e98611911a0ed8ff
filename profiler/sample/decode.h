// From one perf_event record to an event.
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "sample/event.h"

// Every record has these, so that it can be attributed and ordered.
#define DECODE_COMMON_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

// Decodes a record, header included, that was made under `attributes`. The event points into
// `record`, which must be aligned to 8 bytes, and into `registers`. Returns false if the record is
// malformed or of no interest.
bool decode_record(const struct perf_event_attr *attributes, const void *record, size_t size,
                   struct event *event, struct event_registers *registers);

// Moves what the event points at into `storage`.
void decode_detach(struct event *event, struct arena *storage);
