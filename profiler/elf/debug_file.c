#include "elf/debug_file.h"

#include <zlib.h>

#include "base/text.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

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

// Opens `path`, which it frees, in the root directory of `root` and with the permissions of `user`.
// Does nothing once the search has found its file.
static void try_path(struct search *search, const struct file_access *root,
                     const struct file_access *user, char *path)
{
    AUTO_FREE char *taken = path;
    if (search->found >= 0)
        return;
    file_access_enter(user);
    AUTO_CLOSE int descriptor = file_access_open(root, taken, 0);
    file_access_leave(user);
    struct elf_file *file = elf_file_create(descriptor, NULL);
    if (!file)
        return;
    const struct stat *found = &file->stamp.status, *binary = &search->binary->stamp.status;
    bool is_binary = found->st_dev == binary->st_dev && found->st_ino == binary->st_ino;
    if (!is_binary && search->check(file, search->context))
        search->found = take_descriptor(&descriptor);
    elf_file_destroy(file);
}

static void try_target_path(struct search *search, char *path)
{
    try_path(search, search->binary->access, search->binary->access, path);
}

static void try_users_directories(struct search *search, const char *relative)
{
    if (!search->binary->debug_search)
        return;
    vector_for_each (directory, &search->binary->debug_search->directories)
        try_path(search, file_access_own(), file_access_own(),
                 must_format("%s/%s", *directory, relative));
}

static void try_debug_directories(struct search *search, const char *relative)
{
    try_users_directories(search, relative);
    try_target_path(search, must_format(SYSTEM_DIRECTORY "/%s", relative));
    try_path(search, file_access_own(), search->binary->access,
             must_format(SYSTEM_DIRECTORY "/%s", relative));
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
    try_target_path(search, must_format("%.*s%s", length, path, name));
    try_target_path(search, must_format("%.*s.debug/%s", length, path, name));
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

// The checksum needs the whole file to be read, so it decides only where build IDs cannot.
static bool has_identity(struct elf_file *file, const void *context)
{
    const struct identity *identity = context;
    struct cursor id = elf_file_build_id(file);
    if (id.left && identity->build_id_size)
        return id.left == identity->build_id_size && !memcmp(id.next, identity->build_id, id.left);
    return identity->has_checksum && has_checksum(file->descriptor, identity->checksum);
}

bool debug_file_has_build_id(int descriptor, const uint8_t *build_id, size_t size)
{
    struct elf_file *file = elf_file_create(descriptor, NULL);
    bool matches = file && has_identity(file, &(struct identity){build_id, size, false, 0});
    elf_file_destroy(file);
    return matches;
}

int debug_file_open(const struct binary *binary, struct elf_file *file)
{
    struct identity identity = {.build_id = binary->build_id,
                                .build_id_size = binary->build_id_size};
    struct search search = {binary, has_identity, &identity, -1};
    try_build_id(&search, &identity);

    // A name, padding and a CRC-32.
    struct section *link = elf_file_section(file, ".gnu_debuglink");
    const char *linked = section_text(link, 0);
    identity.has_checksum = linked;
    identity.checksum = section_number(link, section_size(link) - 4, 4);
    if (linked)
        try_name(&search, text_base_name(linked));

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
        try_target_path(&search, must_duplicate(path));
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
