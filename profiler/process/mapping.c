#include "process/mapping.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "process/procfs.h"

// The one escape that the kernel makes in a path.
static void unescape_newlines(char *path)
{
    for (char *at = path; (at = strstr(at, "\\012"));) {
        *at++ = '\n';
        memmove(at, at + 3, strlen(at + 3) + 1);
    }
}

bool mapping_parse(char *line, struct mapping *mapping)
{
    char permissions[5];
    unsigned major, minor;
    uint64_t inode;
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4[-rwxsp] %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &mapping->end, permissions, &mapping->offset, &major, &minor,
               &inode, &path_at) != 7 ||
        strlen(permissions) != 4 || mapping->end <= mapping->start)
        return false;
    mapping->device = makedev(major, minor);
    mapping->inode = inode;
    mapping->is_writable = permissions[1] == 'w';
    mapping->is_executable = permissions[2] == 'x';
    mapping->is_shared = permissions[3] == 's';
    unescape_newlines(line + path_at);
    mapping->path = line + path_at;
    return true;
}

bool mapping_list_init(struct mapping_list *list, pid_t tid)
{
    *list = (struct mapping_list){0};
    struct mapping mapping;
    for (char *rest = procfs_read(tid, "maps", &list->text); rest;)
        if (mapping_parse(strsep(&rest, "\n"), &mapping))
            vector_push(&list->mappings, mapping);
    return list->mappings.count;
}

void mapping_list_deinit(struct mapping_list *list)
{
    vector_deinit(&list->mappings);
    buffer_deinit(&list->text);
}

size_t mapping_path_length(const struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    return strlen(mapping->path) - (text_ends_with(mapping->path, deleted) ? strlen(deleted) : 0);
}

char *mapping_file_path(const struct mapping *mapping)
{
    return must_have(strndup(mapping->path, mapping_path_length(mapping)));
}

char *mapping_memfd_name(const struct mapping *mapping)
{
    static const char prefix[] = "/memfd:";
    if (!text_starts_with(mapping->path, prefix))
        return NULL;
    return must_have(
        strndup(mapping->path + strlen(prefix), mapping_path_length(mapping) - strlen(prefix)));
}
