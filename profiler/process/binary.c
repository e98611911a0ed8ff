#include "process/binary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    MAX_DESCRIPTORS_SEARCHED = 1024,
};

// Under overlayfs and btrfs a mapping's device is not the one that stat gives, and overlayfs may
// set high bits in the inode number. Inode numbers are reused, so a file written since is another.
static bool is_mapped_file(const struct stat *file, const struct mapper *mapper,
                           const struct mapping *mapping)
{
    uint64_t date = clock_read(CLOCK_REALTIME);
    uint64_t mapped = date - (clock_now() - mapper->time);
    uint64_t written = clock_from_timespec(file->st_mtim);
    return S_ISREG(file->st_mode) && (uint32_t)file->st_ino == (uint32_t)mapping->inode &&
           (written <= mapped + MILLISECOND || written > date);
}

static int keep_if_mapped(int opened, const struct mapper *mapper, const struct mapping *mapping)
{
    AUTO_CLOSE int descriptor = opened;
    struct stat file;
    if (descriptor < 0 || fstat(descriptor, &file) != 0)
        return -1;
    errno = ENOENT;
    return is_mapped_file(&file, mapper, mapping) ? take_descriptor(&descriptor) : -1;
}

// The links of /proc lead to the file itself, even when it has been deleted.
static int open_link(int directory, const char *path, const struct mapper *mapper,
                     const struct mapping *mapping)
{
    struct stat file;
    if (fstatat(directory, path, &file, 0) != 0 || !is_mapped_file(&file, mapper, mapping))
        return -1;
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    return keep_if_mapped(openat(directory, path, flags), mapper, mapping);
}

static int open_held(const struct mapper *mapper, const struct mapping *mapping)
{
    AUTO_FREE char *path = must_format("/proc/%d/fd", mapper->memory->tid);
    DIR *directory = opendir(path);
    if (!directory)
        return -1;
    int descriptor = -1;
    struct dirent *entry;
    for (int i = 0; descriptor < 0 && i < MAX_DESCRIPTORS_SEARCHED && (entry = readdir(directory));
         i++) {
        struct stat file;
        if (fstatat(dirfd(directory), entry->d_name, &file, 0) == 0 &&
            file.st_dev == mapping->device)
            descriptor = open_link(dirfd(directory), entry->d_name, mapper, mapping);
    }
    closedir(directory);
    return descriptor;
}

int binary_open(const struct mapper *mapper, const struct mapping *mapping)
{
    AUTO_FREE char *path = mapping_file_path(mapping);
    int descriptor = keep_if_mapped(viewpoint_open(mapper->viewpoint, path, 0), mapper, mapping);
    if (descriptor >= 0)
        return descriptor;
    int failure = errno;

    AUTO_FREE char *program = must_format("/proc/%d/exe", mapper->memory->tid);
    AUTO_FREE char *mapped = must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                         mapper->memory->tid, mapping->start, mapping->end);
    const char *links[] = {program, mapped};
    array_for_each (link, links) {
        descriptor = open_link(AT_FDCWD, *link, mapper, mapping);
        if (descriptor >= 0)
            return descriptor;
    }
    descriptor = open_held(mapper, mapping);
    errno = failure;
    return descriptor;
}

int binary_open_vdso(void)
{
    struct mapping vdso = {0};
    CLEANUP(mapping_list_deinit) struct mapping_list all;
    mapping_list_init(&all, getpid());
    vector_for_each (mapping, &all.mappings)
        if (mapping->start == getauxval(AT_SYSINFO_EHDR))
            vdso = *mapping;
    AUTO_CLOSE int descriptor = memfd_create("vdso", MFD_CLOEXEC);
    if (descriptor < 0 || !file_write_all(descriptor, (void *)vdso.start, vdso.end - vdso.start))
        return -1;
    return take_descriptor(&descriptor);
}
