#include "elf/stamp.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

static uint64_t hash_head(int descriptor)
{
    // The type of the note, NT_GNU_BUILD_ID, and its owner.
    static const char note[] = "\3\0\0\0GNU";
    char head[4096];
    ssize_t size = pread(descriptor, head, sizeof head, 0);
    return size > 0 && memmem(head, size, note, sizeof note) ? hash_bytes(head, size) : 0;
}

bool stamp_take(int descriptor, struct stamp *stamp)
{
    stamp->head = hash_head(descriptor);
    return fstat(descriptor, &stamp->status) == 0;
}

bool stamp_holds(int descriptor, const struct stamp *stamp)
{
    struct stat now;
    if (fstat(descriptor, &now) != 0 || now.st_size != stamp->status.st_size)
        return false;
    return clock_from_timespec(now.st_mtim) == clock_from_timespec(stamp->status.st_mtim) ||
           (stamp->head && stamp->head == hash_head(descriptor));
}
