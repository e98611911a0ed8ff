#include "process/target_memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "process/procfs.h"

// In an entry of /proc/PID/pagemap.
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)

enum {
    PAGES_AT_ONCE = 64,
};

void target_memory_close(struct target_memory *memory)
{
    close_indirect(&(int){memory->bytes - 1});
    close_indirect(&(int){memory->pages - 1});
    memory->bytes = memory->pages = 0;
}

static size_t read_file(pid_t tid, const char *name, int *descriptor, uint64_t offset, void *bytes,
                        size_t size)
{
    if (!*descriptor)
        *descriptor = procfs_open(tid, name, O_RDONLY) + 1;
    ssize_t got = *descriptor ? pread(*descriptor - 1, bytes, size, offset) : 0;
    return MAX(got, 0);
}

size_t target_memory_read(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return read_file(memory->tid, "mem", &memory->bytes, address, bytes, size);
}

size_t target_memory_read_stack(struct target_memory *memory, uint64_t address, void *bytes,
                                size_t size)
{
    const size_t page_size = getpagesize();
    uint64_t entries[PAGES_AT_ONCE];
    size_t count = 0, next = 0, done = 0;
    for (size_t at = 0, end; at < size; at = end) {
        uint64_t page = (address + at) / page_size;
        if (next == count) {
            size_t wanted = MIN((address + size - 1) / page_size - page + 1, PAGES_AT_ONCE);
            count = read_file(memory->tid, "pagemap", &memory->pages, page * sizeof *entries,
                              entries, wanted * sizeof *entries) /
                    sizeof *entries;
            next = 0;
        }
        if (next == count || entries[next] & PAGE_IS_SWAPPED)
            break;
        size_t first = next++;
        while (next < count && entries[first] & entries[next] & PAGE_IS_PRESENT)
            next++;
        end = MIN((page + next - first) * page_size - address, size);
        if (!(entries[first] & PAGE_IS_PRESENT))
            continue;
        if (target_memory_read(memory, address + at, (uint8_t *)bytes + at, end - at) != end - at)
            break;
        memset((uint8_t *)bytes + done, 0, at - done);
        done = end;
    }
    return done;
}
