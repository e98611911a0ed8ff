#include "sample/ring.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/memory.h"

enum {
    CACHE_LINE = 64,
    PREFETCHED_SIZE = 512,
};

int ring_open_event(struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags)
{
    attributes->size = PERF_ATTR_SIZE_VER5;
    attributes->use_clockid = true;
    attributes->clockid = CLOCK_MONOTONIC;
    return syscall(SYS_perf_event_open, attributes, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

bool ring_open(struct ring *ring, int cpu, size_t size, size_t wake_size)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .watermark = true,
        .wakeup_watermark = wake_size,
    };
    *ring = (struct ring){.cpu = cpu, .size = size};
    ring->descriptor = ring_open_event(&attributes, 0, cpu, 0);
    return ring->descriptor >= 0;
}

bool ring_map(struct ring *ring)
{
    void *pages = mmap(NULL, getpagesize() + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED,
                       ring->descriptor, 0);
    if (pages == MAP_FAILED)
        return false;
    ring->control = pages;
    ring->data = (const uint8_t *)pages + getpagesize();
    return true;
}

void ring_deinit(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, getpagesize() + ring->size);
    close_indirect(&ring->descriptor);
}

size_t ring_used(const struct ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) - tail;
}

bool ring_is_full(const struct ring *ring)
{
    return ring->size - ring_used(ring) <= MIN(RING_MAX_RECORD, ring->size / 2);
}

// Another CPU wrote the next record, which is most likely a sample of the same size. What is read
// first is at its two ends, many pages apart.
static void prefetch_after(const struct ring *ring, size_t next, size_t size)
{
    for (size_t within = 0; within < PREFETCHED_SIZE; within += CACHE_LINE)
        __builtin_prefetch(ring->data + ((next + within) & (ring->size - 1)));
    __builtin_prefetch(ring->data + ((next + size - 1) & (ring->size - 1)));
}

const struct perf_event_header *ring_peek(struct ring *ring, void *scratch)
{
    if (ring->tail == ring->head)
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    if (ring->tail == ring->head)
        return NULL;

    // Records are whole multiples of the header's size, so a header never wraps.
    size_t offset = ring->tail & (ring->size - 1), to_end = ring->size - offset;
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    prefetch_after(ring, offset + record->size, record->size);
    size_t size = MIN(record->size, ring->size);
    if (size <= to_end)
        return record;
    memcpy(scratch, record, to_end);
    memcpy((uint8_t *)scratch + to_end, ring->data, size - to_end);
    return scratch;
}

void ring_consume(struct ring *ring, const struct perf_event_header *record)
{
    ring->tail += record->size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

// Safe for a record that has been written over.
static size_t size_of(const struct perf_event_header *record)
{
    return MAX(record->size & ~(sizeof *record - 1), sizeof *record);
}

const struct perf_event_header *ring_skip_to_last_sample(struct ring *ring, void *scratch)
{
    // What has been given back may have been written over.
    uint64_t at = MAX(ring->tail, __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE)),
             last = UINT64_MAX;
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    while (at < ring->head) {
        const struct perf_event_header *record =
            (const void *)(ring->data + (at & (ring->size - 1)));
        if (record->type == PERF_RECORD_SAMPLE)
            last = at;
        at += size_of(record);
    }
    ring->tail = MIN(last, ring->head);
    return last == UINT64_MAX ? NULL : ring_look(ring, scratch);
}

const struct perf_event_header *ring_look(struct ring *ring, void *scratch)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    const struct perf_event_header *record =
        ring->tail < ring->head ? ring_peek(ring, scratch) : NULL;
    ring->tail += record ? size_of(record) : 0;
    return record;
}

void ring_pause(const struct ring *ring, bool is_paused)
{
    ioctl(ring->descriptor, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)is_paused);
}
