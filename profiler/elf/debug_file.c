#include "elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/text.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

// Whose file system a path is in, and with whose permissions it is opened.
enum place {
    USERS,     // ours, as ourselves: only under a directory that the user named
    PROCESSES, // the process's, as the process
    HOSTS,     // ours, as the process
};

struct search {
    const struct binary *binary;
    debug_file_check *check;
    const void *context;
    int found;
};

struct identity {
    const uint8_t *build_id;
    size_t build_id_size;
    bool has_checksum;
    uint32_t checksum;
};

static int open_at_place(const struct binary *binary, enum place place, const char *path)
{
    if (place == PROCESSES)
        return file_access_open(binary->access, path, 0);
    const struct file_access *permissions = place == USERS ? file_access_own() : binary->access;
    file_access_enter(permissions);
    int descriptor = file_access_open(file_access_own(), path, 0);
    file_access_leave(permissions);
    return descriptor;
}

// Takes `path`. Does nothing once the search has found its file.
static void try_path(struct search *search, enum place place, char *path)
{
    AUTO_FREE char *taken = path;
    if (search->found >= 0)
        return;
    AUTO_CLOSE int descriptor = open_at_place(search->binary, place, taken);
    struct stat file;
    if (descriptor < 0 || fstat(descriptor, &file) != 0)
        return;
    const struct stat *binary = &search->binary->stamp.status;
    bool is_binary = file.st_dev == binary->st_dev && file.st_ino == binary->st_ino;
    if (!is_binary && search->check(descriptor, search->context))
        search->found = take_descriptor(&descriptor);
}

static void try_users_directories(struct search *search, const char *relative)
{
    if (!search->binary->debug_search)
        return;
    vector_for_each (directory, &search->binary->debug_search->directories)
        try_path(search, USERS, must_format("%s/%s", *directory, relative));
}

static void try_debug_directories(struct search *search, const char *relative)
{
    try_users_directories(search, relative);
    try_path(search, PROCESSES, must_format(SYSTEM_DIRECTORY "/%s", relative));
    try_path(search, HOSTS, must_format(SYSTEM_DIRECTORY "/%s", relative));
}

static void try_build_id(struct search *search, const struct identity *identity)
{
    if (identity->build_id_size < 2)
        return;
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_append_text(&path, ".build-id/");
    for (size_t i = 0; i < identity->build_id_size; i++)
        buffer_append_format(&path, "%02x%s", identity->build_id[i], i ? "" : "/");
    buffer_append_text(&path, ".debug");
    try_debug_directories(search, buffer_text(&path));
}

// `name` holds no slash.
static void try_name(struct search *search, const char *name)
{
    try_users_directories(search, name);
    const char *path = search->binary->path;
    if (path[0] != '/')
        return;
    int length = text_base_name(path) - path;
    try_path(search, PROCESSES, must_format("%.*s%s", length, path, name));
    try_path(search, PROCESSES, must_format("%.*s.debug/%s", length, path, name));
    AUTO_FREE char *mirrored = must_format("%.*s%s", length - 1, path + 1, name);
    if (!strstr(path, "/../"))
        try_debug_directories(search, mirrored);
}

static bool has_checksum(int descriptor, uint32_t wanted)
{
    uint8_t block[32 << 10];
    uint32_t checksum = 0;
    ssize_t got;
    for (off_t at = 0; (got = pread(descriptor, block, sizeof block, at)) > 0; at += got)
        checksum = crc32(checksum, block, got);
    return got == 0 && checksum == wanted;
}

// The checksum takes a reading of the whole file, so it decides only where build IDs cannot.
static bool has_identity(int descriptor, const void *context)
{
    const struct identity *identity = context;
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    const void *build_id;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &build_id) : -1;
    bool matches;
    if (size > 0 && identity->build_id_size)
        matches =
            (size_t)size == identity->build_id_size && !memcmp(build_id, identity->build_id, size);
    else
        matches = elf_kind(elf) == ELF_K_ELF && identity->has_checksum &&
                  has_checksum(descriptor, identity->checksum);
    elf_end(elf);
    return matches;
}

bool debug_file_has_build_id(int descriptor, const uint8_t *build_id, size_t size)
{
    return has_identity(descriptor,
                        &(struct identity){.build_id = build_id, .build_id_size = size});
}

int debug_file_open(const struct binary *binary)
{
    struct identity identity = {.build_id = binary->build_id,
                                .build_id_size = binary->build_id_size};
    struct search search = {binary, has_identity, &identity, -1};
    try_build_id(&search, &identity);
    if (search.found >= 0)
        return search.found;

    Elf *elf = elf_begin(binary->descriptor, ELF_C_READ, NULL);
    const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &identity.checksum) : NULL;
    identity.has_checksum = link && binary_is_intact(binary);
    if (identity.has_checksum)
        try_name(&search, text_base_name(link));
    elf_end(elf);

    // A directory of unstripped builds, or of NAME.debug files that nothing links to.
    const char *name = text_base_name(binary->path);
    AUTO_FREE char *debug_name = must_format("%s.debug", name);
    try_users_directories(&search, debug_name);
    try_users_directories(&search, name);
    return search.found;
}

int debug_file_open_path(const struct binary *binary, const char *path, debug_file_check *check,
                         const void *context)
{
    struct search search = {binary, check, context, -1};
    if (path[0] == '/')
        try_path(&search, PROCESSES, must_duplicate(path));
    try_name(&search, text_base_name(path));
    return search.found;
}

int debug_file_open_shared(const struct binary *binary, const char *path, const uint8_t *build_id,
                           size_t size)
{
    struct identity identity = {.build_id = build_id, .build_id_size = size};
    struct search search = {binary, has_identity, &identity, -1};
    try_build_id(&search, &identity);
    // Distributions keep these in .dwz/ under the debug directory, wherever that is unpacked.
    const char *relative = strstr(path, "/.dwz/");
    if (relative && !strstr(relative, "/../"))
        try_debug_directories(&search, relative + 1);
    return search.found >= 0 ? search.found
                             : debug_file_open_path(binary, path, has_identity, &identity);
}
