#include "process/peek.h"

#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

size_t peek_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size}, theirs = {(void *)address, size};
    ssize_t got = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);
    return MAX(got, 0);
}

void peek_touch(pid_t tid, uint64_t address, size_t size)
{
    for (size_t done = 0; done < size; done += getpagesize())
        if (!peek_read(tid, address + done, &(char){0}, 1))
            return;
}
