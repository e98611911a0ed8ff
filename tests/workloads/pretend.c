// A library for LD_PRELOAD that makes the kernel seem to be another, as $PRETEND says:
//   linux-5.4   it lacks what later versions added to perf_event_open, and openat2
//   paranoid    perf_event_open is not permitted
//   yama        other processes' memory cannot be read
//   stalls      an event's total of lost samples includes periods that its timer missed

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool pretends(const char *what)
{
    const char *wanted = getenv("PRETEND");
    return wanted && !strcmp(wanted, what);
}

static int refusal(long number, const struct perf_event_attr *attributes)
{
    if (pretends("linux-5.4") && number == SYS_openat2)
        return ENOSYS;
    if (pretends("yama") && number == SYS_process_vm_readv)
        return EPERM;
    if (number != SYS_perf_event_open)
        return 0;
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

    int cause = refusal(number, (const void *)arguments[0]);
    if (cause) {
        errno = cause;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long our_count,
                         const struct iovec *theirs, unsigned long their_count, unsigned long flags)
{
    return syscall(SYS_process_vm_readv, pid, ours, our_count, theirs, their_count, flags);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t read(int descriptor, void *bytes, size_t size)
{
    ssize_t got = syscall(SYS_read, descriptor, bytes, size);
    if (!pretends("stalls") || got != 2 * sizeof(uint64_t))
        return got;
    char link[32], target[32] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "perf_event")) {
        ((uint64_t *)bytes)[0] += 20 * 1001001;
        ((uint64_t *)bytes)[1] += 20;
    }
    return got;
}
