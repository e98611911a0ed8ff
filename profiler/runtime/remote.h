// A target's memory, as a runtime's reader sees it: untrusted, and perhaps not there.
//
// A read that fails yields zeros and sets `failed`, which stays set, so a reader checks once after
// a run of reads. A system call costs a microsecond, so small reads go through a cache of blocks.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REMOTE_BLOCK_SIZE 1024

// Zero it, and set the first two fields.
struct remote {
    // Returns how many bytes could be read.
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;

    // Bytes that are at hand already, such as the kernel's copy of the stack. Set after a reset.
    const uint8_t *copy;
    uint64_t copy_start, copy_size;

    bool failed;    // a reader that can do without what it lacked may clear this
    bool timed_out; // every read fails once the deadline has passed

    // Private.
    uint64_t deadline;
    unsigned reads;
    uint64_t last_start, last_size; // of what was last put in the cache
    uint64_t addresses[32];         // of the blocks, plus one
    uint8_t blocks[32][REMOTE_BLOCK_SIZE];
};

// Forgets what was read, and both flags. `deadline` is a time, or UINT64_MAX.
void remote_reset(struct remote *remote, uint64_t deadline);

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size);

// Past the cache, to see a change. It neither keeps the deadline nor sets `failed`.
bool remote_read_fresh(struct remote *remote, uint64_t address, void *bytes, size_t size);

// An unsigned number of up to 8 bytes.
static inline uint64_t remote_number(struct remote *remote, uint64_t address, size_t size)
{
    uint64_t value = 0;
    remote_read(remote, address, &value, size < sizeof value ? size : sizeof value);
    return value;
}

static inline uint64_t remote_u64(struct remote *remote, uint64_t address)
{
    return remote_number(remote, address, 8);
}

static inline uint32_t remote_u32(struct remote *remote, uint64_t address)
{
    return remote_number(remote, address, 4);
}

// Text that ends in a NUL, cut to fit `size`.
bool remote_text(struct remote *remote, uint64_t address, char *text, size_t size);
