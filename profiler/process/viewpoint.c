#include "process/viewpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "process/status.h"

// Containers from one image share a root directory, so the namespace is part of its identity.
struct root_identity {
    dev_t device;
    ino_t inode, mount_namespace;
};

struct viewpoint {
    atomic_uint references;
    struct status status;
    struct root_identity identity;
    int root; // -1 if it is the profiler's own
};

static struct viewpoint own = {.references = 1, .root = -1};

static bool identify_root(const char *task, struct root_identity *identity)
{
    char path[48];
    struct stat root, mounts;
    snprintf(path, sizeof path, "/proc/%s/root", task);
    if (stat(path, &root) != 0)
        return false;
    snprintf(path, sizeof path, "/proc/%s/ns/mnt", task);
    *identity = (struct root_identity){root.st_dev, root.st_ino,
                                       stat(path, &mounts) == 0 ? mounts.st_ino : 0};
    return true;
}

static void read_own(void)
{
    if (!status_init(&own.status, getpid())) {
        own.status.user = geteuid();
        own.status.group = getegid();
    }
    identify_root("self", &own.identity);
}

struct viewpoint *viewpoint_own(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_own);
    return viewpoint_retain(&own);
}

static bool same_root(const struct viewpoint *a, const struct viewpoint *b)
{
    return a->identity.device == b->identity.device && a->identity.inode == b->identity.inode &&
           a->identity.mount_namespace == b->identity.mount_namespace;
}

static bool same_permissions(const struct status *a, const struct status *b)
{
    return a->user == b->user && a->group == b->group && a->groups.count == b->groups.count &&
           (!a->groups.count ||
            !memcmp(a->groups.items, b->groups.items, a->groups.count * sizeof(gid_t)));
}

struct viewpoint *viewpoint_of(pid_t tid, struct viewpoint *likely)
{
    viewpoint_release(viewpoint_own());
    char task[16];
    snprintf(task, sizeof task, "%d", tid);
    struct viewpoint seen = {.references = 1, .root = -1};
    if (!identify_root(task, &seen.identity) || !status_init(&seen.status, tid))
        return NULL;
    if (likely && same_root(&seen, likely) && same_permissions(&seen.status, &likely->status)) {
        status_deinit(&seen.status);
        return viewpoint_retain(likely);
    }
    if (!same_root(&seen, &own)) {
        char path[48];
        snprintf(path, sizeof path, "/proc/%s/root", task);
        seen.root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (seen.root < 0) {
            status_deinit(&seen.status);
            return NULL;
        }
    }
    return memcpy(must_allocate(1, sizeof seen), &seen, sizeof seen);
}

struct viewpoint *viewpoint_retain(struct viewpoint *viewpoint)
{
    if (viewpoint)
        viewpoint->references++;
    return viewpoint;
}

void viewpoint_release(struct viewpoint *viewpoint)
{
    if (!viewpoint || --viewpoint->references)
        return;
    close_indirect(&viewpoint->root);
    status_deinit(&viewpoint->status);
    free(viewpoint);
}

uid_t viewpoint_user(const struct viewpoint *viewpoint)
{
    return viewpoint->status.user;
}

static void adopt(const struct viewpoint *viewpoint, const struct status *permissions)
{
    if (own.status.user != 0 || same_permissions(&viewpoint->status, &own.status))
        return;
    int before = errno;
    // The C library's setgroups would change every thread.
    syscall(SYS_setgroups, permissions->groups.count, permissions->groups.items);
    setfsgid(permissions->group);
    setfsuid(permissions->user);
    errno = before;
}

void viewpoint_enter(const struct viewpoint *viewpoint)
{
    adopt(viewpoint, &viewpoint->status);
}

void viewpoint_leave(const struct viewpoint *viewpoint)
{
    adopt(viewpoint, &own.status);
}

static int resolve(const struct viewpoint *viewpoint, const char *path, int flags)
{
    flags |= O_CLOEXEC;
    if (viewpoint->root < 0)
        return open(path, flags);
    struct open_how how = {.flags = flags, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int descriptor = syscall(SYS_openat2, viewpoint->root, path, &how, sizeof how);
    // Before Linux 5.6 a link can lead out of the root, though only to what the user may read.
    if (descriptor < 0 && errno == ENOSYS)
        descriptor = openat(viewpoint->root, path + strspn(path, "/"), flags);
    return descriptor;
}

// Turns an O_PATH descriptor, which it closes, into one for reading.
static int reopen_regular(int found)
{
    AUTO_CLOSE int handle = found;
    struct stat file;
    if (handle < 0 || fstat(handle, &file) != 0)
        return -1;
    if (!S_ISREG(file.st_mode)) {
        errno = S_ISLNK(file.st_mode) ? ELOOP : EINVAL;
        return -1;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int viewpoint_open(const struct viewpoint *viewpoint, const char *path, int flags)
{
    viewpoint_enter(viewpoint);
    int descriptor = reopen_regular(resolve(viewpoint, path, O_PATH | flags));
    viewpoint_leave(viewpoint);
    return descriptor;
}

int viewpoint_open_directory(const struct viewpoint *viewpoint, const char *path)
{
    viewpoint_enter(viewpoint);
    int descriptor = resolve(viewpoint, path, O_PATH | O_DIRECTORY);
    viewpoint_leave(viewpoint);
    return descriptor;
}

int viewpoint_open_in(const struct viewpoint *viewpoint, int directory, const char *name)
{
    viewpoint_enter(viewpoint);
    int descriptor = reopen_regular(openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    viewpoint_leave(viewpoint);
    return descriptor;
}
