#include "process/binary.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/peek.h"

enum {
    MAX_SEGMENTS = 32,
    MAX_SALVAGED_SEGMENT = 512 << 20,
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
    if (descriptor < 0 || fstat(descriptor, &file) != 0 || !is_mapped_file(&file, mapper, mapping))
        return -1;
    return take_descriptor(&descriptor);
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
    AUTO_FREE char *path = must_format("/proc/%d/fd", mapper->tid);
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

    AUTO_FREE char *program = must_format("/proc/%d/exe", mapper->tid);
    AUTO_FREE char *mapped = must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapper->tid,
                                         mapping->start, mapping->end);
    const char *links[] = {program, mapped};
    array_for_each (link, links) {
        descriptor = open_link(AT_FDCWD, *link, mapper, mapping);
        if (descriptor >= 0)
            return descriptor;
    }
    return open_held(mapper, mapping);
}

struct header_search {
    const struct mapping *code;
    uint64_t address;
};

// The header is in the nearest mapping of the file's start at or below the code.
static void find_header(void *context, const struct mapping *mapping)
{
    struct header_search *search = context;
    if ((uint32_t)mapping->inode == (uint32_t)search->code->inode && !mapping->offset &&
        mapping->start <= search->code->start)
        search->address = mapping->start;
}

static bool copy_segment(pid_t tid, uint64_t bias, const Elf64_Phdr *segment, int descriptor)
{
    if (segment->p_filesz > MAX_SALVAGED_SEGMENT || segment->p_offset > MAX_SALVAGED_SEGMENT)
        return false;
    AUTO_FREE void *bytes = must_allocate(segment->p_filesz, 1);
    size_t size = peek_read(tid, bias + segment->p_vaddr, bytes, segment->p_filesz);
    return size == segment->p_filesz &&
           pwrite(descriptor, bytes, size, segment->p_offset) == (ssize_t)size;
}

// The loader has added the bias to the addresses in the dynamic segment.
static bool copy_dynamic(pid_t tid, uint64_t bias, const Elf64_Phdr *segment, int descriptor)
{
    Elf64_Dyn entries[128];
    size_t size = segment->p_filesz < sizeof entries ? segment->p_filesz : sizeof entries;
    size = peek_read(tid, bias + segment->p_vaddr, entries, size);
    for (size_t i = 0; i < size / sizeof *entries; i++)
        if (entries[i].d_un.d_ptr >= bias)
            entries[i].d_un.d_ptr -= bias;
    return pwrite(descriptor, entries, size, segment->p_offset) == (ssize_t)size;
}

int binary_salvage(const struct mapper *mapper, const struct mapping *mapping, bool *is_other)
{
    struct header_search search = {mapping, mapping->offset ? 0 : mapping->start};
    if (!search.address)
        mapping_read_all(mapper->tid, find_header, &search);
    Elf64_Ehdr header = {0};
    bool is_read = peek_read(mapper->tid, search.address ? search.address : mapping->start, &header,
                             sizeof header) == sizeof header;
    *is_other = is_read && memcmp(header.e_ident, ELFMAG, SELFMAG) != 0;

    Elf64_Phdr segments[MAX_SEGMENTS];
    size_t size = header.e_phnum * sizeof *segments;
    if (!is_read || *is_other || header.e_ident[EI_CLASS] != ELFCLASS64 || size > sizeof segments ||
        peek_read(mapper->tid, search.address + header.e_phoff, segments, size) != size)
        return -1;

    uint64_t bias = search.address;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++)
        if (segment->p_type == PT_LOAD && !segment->p_offset)
            bias = search.address - segment->p_vaddr;
    AUTO_CLOSE int descriptor = memfd_create("salvaged", MFD_CLOEXEC);
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
            !copy_segment(mapper->tid, bias, segment, descriptor))
            return -1;
        if (segment->p_type == PT_DYNAMIC && !copy_dynamic(mapper->tid, bias, segment, descriptor))
            return -1;
    }
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    if (pwrite(descriptor, &header, sizeof header, 0) != sizeof header)
        return -1;
    return take_descriptor(&descriptor);
}

static void find_vdso(void *context, const struct mapping *mapping)
{
    if (mapping->start == getauxval(AT_SYSINFO_EHDR))
        *(struct mapping *)context = *mapping;
}

int binary_open_vdso(void)
{
    struct mapping vdso = {0};
    mapping_read_all(0, find_vdso, &vdso);
    AUTO_CLOSE int descriptor = memfd_create("vdso", MFD_CLOEXEC);
    if (descriptor < 0 || !file_write_all(descriptor, (void *)vdso.start, vdso.end - vdso.start))
        return -1;
    return take_descriptor(&descriptor);
}
