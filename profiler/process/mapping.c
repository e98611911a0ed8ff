#include "process/mapping.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/text.h"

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
    unescape_newlines(line + path_at);
    mapping->path = line + path_at;
    return true;
}

bool mapping_read_all(pid_t pid, void (*visit)(void *context, const struct mapping *mapping),
                      void *context)
{
    char path[32] = "/proc/self/maps";
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/maps", pid);
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    if (!stream)
        return false;

    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stream)) > 0;) {
        if (line[length - 1] == '\n')
            line[length - 1] = '\0';
        struct mapping mapping;
        if (mapping_parse(line, &mapping))
            visit(context, &mapping);
    }
    return !ferror(stream);
}

static char *without_deleted(const char *text)
{
    static const char deleted[] = " (deleted)";
    size_t length = strlen(text) - (text_ends_with(text, deleted) ? strlen(deleted) : 0);
    return must_have(strndup(text, length));
}

char *mapping_file_path(const struct mapping *mapping)
{
    return without_deleted(mapping->path);
}

char *mapping_memfd_name(const struct mapping *mapping)
{
    static const char prefix[] = "/memfd:";
    return text_starts_with(mapping->path, prefix) ? without_deleted(mapping->path + strlen(prefix))
                                                   : NULL;
}
