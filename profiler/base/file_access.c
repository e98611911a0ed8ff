#include "base/file_access.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/compat.h"

struct file_access {
    atomic_uint references;
    struct credentials credentials;
    struct root_identity identity;
    int root; // -1 if it is the profiler's own
};

static struct file_access own = {.references = 1, .root = -1};

static void read_own(void)
{
    struct stat root = {0}, mounts = {0};
    stat("/", &root);
    stat("/proc/self/ns/mnt", &mounts);
    own.identity = (struct root_identity){root.st_dev, root.st_ino, mounts.st_ino};
    own.credentials = (struct credentials){.user = geteuid(), .group = getegid()};
    vector_resize(&own.credentials.groups, getgroups(0, NULL));
    if (getgroups(own.credentials.groups.count, own.credentials.groups.items) < 0)
        own.credentials.groups.count = 0;
}

struct file_access *file_access_own(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_own);
    return &own;
}

static bool same_credentials(const struct credentials *a, const struct credentials *b)
{
    return a->user == b->user && a->group == b->group && a->groups.count == b->groups.count &&
           (!a->groups.count ||
            !memcmp(a->groups.items, b->groups.items, a->groups.count * sizeof(gid_t)));
}

bool file_access_matches(const struct file_access *access, const struct root_identity *identity,
                         const struct credentials *credentials)
{
    return !memcmp(&access->identity, identity, sizeof *identity) &&
           same_credentials(&access->credentials, credentials);
}

struct file_access *file_access_create(int root, const struct root_identity *identity,
                                       const struct credentials *credentials)
{
    struct file_access *access = must_allocate(1, sizeof *access);
    *access = (struct file_access){
        1, {.user = credentials->user, .group = credentials->group}, *identity, root};
    vector_for_each (group, &credentials->groups)
        vector_push(&access->credentials.groups, *group);
    if (!memcmp(&file_access_own()->identity, identity, sizeof *identity))
        close(take_descriptor(&access->root));
    return access;
}

struct file_access *file_access_retain(struct file_access *access)
{
    if (access)
        access->references++;
    return access;
}

void file_access_release(struct file_access *access)
{
    if (!access || --access->references)
        return;
    close_indirect(&access->root);
    vector_deinit(&access->credentials.groups);
    free(access);
}

uid_t file_access_user(const struct file_access *access)
{
    return access->credentials.user;
}

static void set_credentials(const struct file_access *access, const struct credentials *permissions)
{
    if (own.credentials.user != 0 || same_credentials(&access->credentials, &own.credentials))
        return;
    int before = errno;
    // The C library's setgroups would change every thread.
    syscall(SYS_setgroups, permissions->groups.count, permissions->groups.items);
    setfsgid(permissions->group);
    setfsuid(permissions->user);
    errno = before;
}

void file_access_enter(const struct file_access *access)
{
    set_credentials(access, &access->credentials);
}

void file_access_leave(const struct file_access *access)
{
    set_credentials(access, &own.credentials);
}

static int resolve(const struct file_access *access, const char *path, int flags)
{
    flags |= O_CLOEXEC;
    if (access->root < 0)
        return open(path, flags);
    struct open_how how = {.flags = flags, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int descriptor = syscall(SYS_openat2, access->root, path, &how, sizeof how);
    // Before Linux 5.6 a link can lead out of the root, though only to what the user may read.
    if (descriptor < 0 && errno == ENOSYS)
        descriptor = openat(access->root, path + strspn(path, "/"), flags);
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

int file_access_open(const struct file_access *access, const char *path, int flags)
{
    file_access_enter(access);
    int descriptor = reopen_regular(resolve(access, path, O_PATH | flags));
    file_access_leave(access);
    return descriptor;
}

int file_access_open_directory(const struct file_access *access, const char *path)
{
    file_access_enter(access);
    int descriptor = resolve(access, path, O_PATH | O_DIRECTORY);
    file_access_leave(access);
    return descriptor;
}

int file_access_open_in(const struct file_access *access, int directory, const char *name)
{
    file_access_enter(access);
    int descriptor = reopen_regular(openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    file_access_leave(access);
    return descriptor;
}
