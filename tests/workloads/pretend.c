// A library for LD_PRELOAD that makes the kernel seem to be another, as $PRETEND says:
//   linux-5.4   it lacks what later versions added to perf_event_open, and openat2
//   paranoid    perf_event_open is not permitted
//   yama        other processes' memory cannot be read
//   no-cgroup   a cgroup cannot be sampled once the file `refuse` exists
//   stalls      an event's total of lost samples includes periods that its timer missed

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool pretends(const char *what)
{
    const char *wanted = getenv("PRETEND");
    return wanted && !strcmp(wanted, what);
}

static int refusal(long number, const struct perf_event_attr *attributes, long flags)
{
    if (pretends("linux-5.4") && number == SYS_openat2)
        return ENOSYS;
    if (number != SYS_perf_event_open)
        return 0;
    if (pretends("no-cgroup") && flags & PERF_FLAG_PID_CGROUP && access("refuse", F_OK) == 0)
        return EMFILE;
    bool is_new = attributes->read_format >= 1 << 4;
    return pretends("paranoid") ? EACCES : pretends("linux-5.4") && is_new ? EINVAL : 0;
}

long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);

    int cause = refusal(number, (const void *)arguments[0], arguments[4]);
    if (cause) {
        errno = cause;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int open(const char *path, int flags, ...)
{
    va_list list;
    va_start(list, flags);
    mode_t mode = va_arg(list, mode_t);
    va_end(list);
    if (!pretends("yama") || fnmatch("/proc/*/mem", path, 0))
        return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    errno = EACCES;
    return -1;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t read(int descriptor, void *bytes, size_t size)
{
    ssize_t got = syscall(SYS_read, descriptor, bytes, size);
    if (!pretends("stalls") || got != 4 * sizeof(uint64_t))
        return got;
    char link[32], target[32] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "perf_event")) {
        ((uint64_t *)bytes)[0] += 20 * 1001001;
        ((uint64_t *)bytes)[3] += 20;
    }
    return got;
}
