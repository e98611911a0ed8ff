// One CPU's ring buffer.
//
// A ring belongs to a dummy event on the profiler's own thread, and the target's events are pointed
// at it. So it can be sized before they are opened, and it outlives any thread of the target.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
    int descriptor; // becomes readable each time `wake_size` more bytes have been written
    int cpu;
    size_t size;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t head, tail;
};

#define RING_MAX_RECORD (64 << 10)

// perf_event_open, with the attributes that all events sharing a ring must agree on.
int ring_open_event(struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags);

// Both fail with errno set. `size` is a power of two, and at least a page.
bool ring_open(struct ring *ring, int cpu, size_t size, size_t wake_size);
bool ring_map(struct ring *ring);
void ring_deinit(struct ring *ring);

// The bytes that have been written and not given back.
size_t ring_used(const struct ring *ring);

// Whether it may have no room for another record.
bool ring_is_full(const struct ring *ring);

// The oldest unread record, or null. One that wraps around is put together in `scratch`, which
// holds RING_MAX_RECORD bytes.
const struct perf_event_header *ring_peek(struct ring *ring, void *scratch);

// Gives that record's room back to the kernel.
void ring_consume(struct ring *ring, const struct perf_event_header *record);

// These two are for a copy of a ring, and give nothing back to the kernel. The first returns the
// last sample, if any, and the second the next record. Both move past what they return.
const struct perf_event_header *ring_skip_to_last_sample(struct ring *ring, void *scratch);
const struct perf_event_header *ring_look(struct ring *ring, void *scratch);

// While a ring is paused, the kernel drops its records without copying them.
void ring_pause(const struct ring *ring, bool is_paused);
