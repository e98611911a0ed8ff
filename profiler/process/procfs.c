#include "process/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "base/file.h"

#define MAX_FILE_SIZE (1 << 30)

const char *procfs_root = "/proc";

static char *path_of(pid_t tid, const char *name)
{
    return tid ? must_format("%s/%d/%s", procfs_root, tid, name) : must_duplicate(procfs_root);
}

int procfs_open(pid_t tid, const char *name, int flags)
{
    AUTO_FREE char *path = path_of(tid, name);
    return open(path, flags | O_CLOEXEC);
}

bool procfs_stat(pid_t tid, const char *name, struct stat *file)
{
    AUTO_FREE char *path = path_of(tid, name);
    return stat(path, file) == 0;
}

char *procfs_read(pid_t tid, const char *name, struct buffer *text)
{
    AUTO_FREE char *path = path_of(tid, name);
    return file_read_at(AT_FDCWD, path, MAX_FILE_SIZE, text) ? buffer_text(text) : NULL;
}

char *procfs_link(pid_t tid, const char *name)
{
    AUTO_FREE char *link = path_of(tid, name);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path);
    return length > 0 ? must_have(strndup(path, length)) : NULL;
}

id_list procfs_list(pid_t tid, const char *name)
{
    AUTO_FREE char *path = path_of(tid, name);
    id_list list = {0};
    DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (isdigit((unsigned char)entry->d_name[0]))
            vector_push(&list, strtol(entry->d_name, NULL, 10));
    if (directory)
        closedir(directory);
    return list;
}

void id_list_deinit(id_list *list)
{
    vector_deinit(list);
}

bool procfs_check(struct error *error)
{
    AUTO_FREE char *own = must_format("%s/self/stat", procfs_root);
    if (file_read_number(own, 0) == getpid())
        return true;
    error_set(error, "/proc is not mounted, or belongs to another pid namespace");
    return error_suggest(error, "mount -t proc proc /proc, or give unshare --mount-proc");
}
