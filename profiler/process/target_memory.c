#include "process/target_memory.h"

#include <fcntl.h>
#include <sys/param.h>

#include "process/procfs.h"

// In an entry of /proc/PID/pagemap.
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)

enum {
    PAGES_AT_ONCE = 128,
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

bool target_memory_open(struct target_memory *memory)
{
    read_file(memory->tid, "mem", &memory->bytes, 0, "", 0);
    read_file(memory->tid, "pagemap", &memory->pages, 0, "", 0);
    return memory->bytes && memory->pages;
}

size_t target_memory_read(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return read_file(memory->tid, "mem", &memory->bytes, address, bytes, size);
}

void target_memory_visit_present(struct target_memory *memory, uint64_t start, uint64_t end,
                                 bool (*visit)(void *context, uint64_t address, size_t size),
                                 void *context)
{
    const size_t page_size = getpagesize();
    uint64_t entries[PAGES_AT_ONCE];
    for (uint64_t page = start / page_size, count; page * page_size < end; page += count) {
        count = MIN((end - 1) / page_size - page + 1, PAGES_AT_ONCE);
        count = read_file(memory->tid, "pagemap", &memory->pages, page * sizeof *entries, entries,
                          count * sizeof *entries) /
                sizeof *entries;
        if (!count)
            return;
        for (size_t first = 0, next; first < count; first = next + 1) {
            for (next = first; next < count && entries[next] & PAGE_IS_PRESENT; next++)
                continue;
            uint64_t from = MAX((page + first) * page_size, start),
                     to = MIN((page + next) * page_size, end);
            if (next > first && !visit(context, from, to - from))
                return;
        }
    }
}
