#include "runtime/remote.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"

// The clock is read once in this many reads, cached or not.
#define READS_PER_CHECK 32

#define SMALLEST_PAGE 4096

void remote_reset(struct remote *remote, uint64_t deadline)
{
    memset(remote->addresses, 0, sizeof remote->addresses);
    remote->last_start = remote->last_size = remote->copy_size = 0;
    remote->failed = remote->timed_out = false;
    remote->deadline = deadline;
}

// A reader that goes from one block to the next is walking an array, so it gets the whole page. No
// more is read ahead, since reading a page that the target never touched would give it memory.
static const uint8_t *find_block(struct remote *remote, uint64_t address)
{
    size_t slot = address / REMOTE_BLOCK_SIZE % ARRAY_LENGTH(remote->blocks);
    if (remote->addresses[slot] == address + 1)
        return remote->blocks[slot];
    bool is_walking =
        address - remote->last_start + REMOTE_BLOCK_SIZE <= remote->last_size + REMOTE_BLOCK_SIZE;
    size_t size = remote->last_size = is_walking ? SMALLEST_PAGE : REMOTE_BLOCK_SIZE;
    uint64_t start = remote->last_start = address / size * size;
    size_t first = slot - (address - start) / REMOTE_BLOCK_SIZE;
    bool is_read = remote->read(remote->context, start, remote->blocks + first, size) == size;
    for (size_t done = 0; done < size; done += REMOTE_BLOCK_SIZE)
        remote->addresses[first++] = is_read ? start + done + 1 : 0;
    return is_read ? remote->blocks[slot] : NULL;
}

static bool read_cached(struct remote *remote, uint64_t address, uint8_t *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (address + done) % REMOTE_BLOCK_SIZE;
        const uint8_t *block = find_block(remote, address + done - within);
        if (!block)
            return false;
        part = MIN(size - done, REMOTE_BLOCK_SIZE - within);
        memcpy(bytes + done, block + within, part);
    }
    return true;
}

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size)
{
    if (++remote->reads % READS_PER_CHECK == 0 || size > REMOTE_BLOCK_SIZE)
        remote->timed_out |= clock_now() > remote->deadline;
    uint64_t offset = address - remote->copy_start;
    if (!remote->timed_out && offset < remote->copy_size && size <= remote->copy_size - offset)
        return memcpy(bytes, remote->copy + offset, size);
    if (!remote->timed_out &&
        (size > REMOTE_BLOCK_SIZE ? remote->read(remote->context, address, bytes, size) == size
                                  : read_cached(remote, address, bytes, size)))
        return true;
    memset(bytes, 0, size);
    remote->failed = true;
    return false;
}

bool remote_read_fresh(struct remote *remote, uint64_t address, void *bytes, size_t size)
{
    return remote->read(remote->context, address, bytes, size) == size;
}

bool remote_text(struct remote *remote, uint64_t address, char *text, size_t size)
{
    text[size - 1] = '\0';
    for (size_t done = 0, part; done < size - 1; done += part) {
        part = MIN(size - 1 - done, REMOTE_BLOCK_SIZE - (address + done) % REMOTE_BLOCK_SIZE);
        if (!remote_read(remote, address + done, text + done, part))
            return false;
        if (memchr(text + done, '\0', part))
            break;
    }
    return true;
}
