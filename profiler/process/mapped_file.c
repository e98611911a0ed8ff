#include "process/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/status.h"

bool mapped_file_is_newer(uint64_t written, uint64_t time)
{
    uint64_t date = clock_read(CLOCK_REALTIME);
    uint64_t mapped = date - (clock_now() - time);
    return written > mapped + MILLISECOND && written <= date;
}

// Under overlayfs and btrfs a mapping's device is not the one that stat gives, and overlayfs may
// set high bits in the inode number. Inode numbers are reused, so a file written after `time` is
// another.
static bool is_mapped_file(const struct stat *file, uint64_t time, const struct mapping *mapping)
{
    return S_ISREG(file->st_mode) && (uint32_t)file->st_ino == (uint32_t)mapping->inode &&
           !mapped_file_is_newer(clock_from_timespec(file->st_mtim), time);
}

static int keep_if_mapped(int opened, uint64_t time, const struct mapping *mapping)
{
    AUTO_CLOSE int descriptor = opened;
    struct stat file;
    if (descriptor < 0 || fstat(descriptor, &file) != 0)
        return -1;
    errno = ENOENT;
    return is_mapped_file(&file, time, mapping) ? take_descriptor(&descriptor) : -1;
}

// The links of /proc lead to the file itself, even when it has been deleted. Takes `name`.
static int open_link(char *name, const struct mapper *mapper, const struct mapping *mapping)
{
    AUTO_FREE char *taken = name;
    pid_t tid = mapper->memory->tid;
    // The kernel lets nobody write to a running program, so that can only have been touched.
    uint64_t time = strcmp(name, "exe") == 0 ? clock_now() : mapper->time;
    struct stat file;
    if (!procfs_stat(tid, taken, &file) || !is_mapped_file(&file, time, mapping))
        return -1;
    return keep_if_mapped(procfs_open(tid, taken, O_RDONLY | O_NONBLOCK | O_NOCTTY), time, mapping);
}

int mapped_file_open(const struct mapper *mapper, const struct mapping *mapping)
{
    AUTO_FREE char *path = mapping_file_path(mapping);
    int descriptor =
        keep_if_mapped(file_access_open(mapper->access, path, 0), mapper->time, mapping);
    int failure = errno;
    if (descriptor < 0)
        descriptor = open_link(must_duplicate("exe"), mapper, mapping);
    if (descriptor < 0)
        descriptor =
            open_link(must_format("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end),
                      mapper, mapping);
    if (descriptor < 0) {
        int held = status_find_descriptor(mapper->memory->tid, mapping->device, mapping->inode);
        descriptor = open_link(must_format("fd/%d", held), mapper, mapping);
    }
    errno = failure;
    return descriptor;
}

int mapped_file_open_vdso(void)
{
    CLEANUP(mapping_list_deinit) struct mapping_list all;
    mapping_list_init(&all, getpid());
    vector_for_each (mapping, &all.mappings)
        if (mapping->start == getauxval(AT_SYSINFO_EHDR))
            return file_create_in_memory("vdso", (void *)mapping->start,
                                         mapping->end - mapping->start);
    errno = ENOENT;
    return -1;
}
