#include "sample/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"

// CAP_PERFMON, which headers before Linux 5.8 lack.
#define CAPABILITY_PERFMON 38

static const struct {
    const char *subject;
    int paranoid_level; // the highest that lets an ordinary user do it
} requests[] = {
    [REFUSED_OWN_PROCESS] = {"sample", 2},
    [REFUSED_KERNEL] = {"sample in the kernel", 1},
    [REFUSED_OTHER_PROCESS] = {"sample that process", 2},
    [REFUSED_CGROUP] = {"sample a cgroup", 0},
    [REFUSED_MACHINE] = {"sample the whole machine", 0},
};

// Debian and Ubuntu add levels above this, at which CAP_PERFMON does not help.
#define HIGHEST_UPSTREAM_LEVEL 2

static bool has_capability(long level)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    uint64_t effective = (uint64_t)sets[1].effective << 32 | sets[0].effective;
    // Those of a user namespace do not count. The first namespace maps all 2^32 - 1 ids.
    AUTO_FCLOSE FILE *map = fopen("/proc/self/uid_map", "re");
    unsigned ids = UINT32_MAX;
    if (map && fscanf(map, "%*u %*u %u", &ids) != 1)
        ids = 0;
    uint64_t perfmon = level > HIGHEST_UPSTREAM_LEVEL ? 0 : 1ULL << CAPABILITY_PERFMON;
    return ids == UINT32_MAX && (effective & (perfmon | 1ULL << CAP_SYS_ADMIN));
}

static bool is_under_seccomp(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

static bool blame_seccomp(const char *subject, struct error *error)
{
    error_set(error, "cannot %s: a seccomp filter blocks perf_event_open", subject);
    return error_suggest(error, "start a Docker or Podman container with --cap-add PERFMON; give a "
                                "Kubernetes container the capability PERFMON; in a systemd unit, "
                                "add SystemCallFilter=perf_event_open");
}

static bool explain_permission(int cause, enum refusal refusal, struct error *error)
{
    const char *subject = requests[refusal].subject;
    int needed = requests[refusal].paranoid_level;
    long level = file_read_number("/proc/sys/kernel/perf_event_paranoid", needed);
    if (level > needed && !has_capability(level)) {
        error_set(error,
                  "cannot %s: kernel.perf_event_paranoid is %ld, and this user needs %d or lower",
                  subject, level, needed);
        return error_suggest(error,
                             "sudo sysctl kernel.perf_event_paranoid=%d (for a container, on its "
                             "host), or run with %s or as root",
                             needed,
                             level > HIGHEST_UPSTREAM_LEVEL ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
    }
    if (refusal == REFUSED_OTHER_PROCESS) {
        error_set(error, "cannot %s: it is another user's, or it is not dumpable", subject);
        return error_suggest(error, "run flamewalk as root, or as that user");
    }
    if (is_under_seccomp())
        return blame_seccomp(subject, error);
    error_set(error, "cannot %s: %s, though kernel.perf_event_paranoid allows it", subject,
              strerror(cause));
    return error_suggest(error, "look for a denial of perf_event by SELinux, AppArmor or kernel "
                                "lockdown, in dmesg or the audit log");
}

static bool explain_absence(int cause, enum refusal refusal, const struct counter *counter,
                            struct error *error)
{
    if (counter->type == PERF_TYPE_HARDWARE) {
        error_set(error,
                  "cannot sample %s: this machine has no such hardware counter, as is usual "
                  "in a virtual machine",
                  counter->name);
        return error_suggest(error, "leave out -e to sample cpu-clock, which works everywhere");
    }
    if (refusal == REFUSED_CGROUP) {
        error_set(error, "cannot sample that cgroup: the perf_event controller does not serve it");
        return error_suggest(error,
                             "name a directory of the cgroup2 hierarchy, whose root has some "
                             "controller enabled, or of the perf_event one under cgroup v1");
    }
    error_set(error, "cannot sample %s: perf_event_open: %s", counter->name, strerror(cause));
    return error_suggest(error, "flamewalk needs Linux 5.4 or later, not an emulation of it");
}

bool refusal_explain(int cause, enum refusal refusal, const struct counter *counter,
                     struct error *error)
{
    if (refusal == REFUSED_RING) {
        error_set(error, "cannot lock memory for even the smallest sample buffers: %s",
                  strerror(cause));
        return error_suggest(error, "end this user's other profilers, raise ulimit -l, or sudo "
                                    "sysctl kernel.perf_event_mlock_kb=8192");
    }

    const char *subject = requests[refusal].subject;
    struct rlimit limit;
    switch (cause) {
    case EACCES:
    case EPERM:
        return explain_permission(cause, refusal, error);
    case ENOSYS:
        if (is_under_seccomp())
            return blame_seccomp(subject, error);
        error_set(error, "cannot %s: this kernel has no perf_event_open", subject);
        return error_suggest(error, "use a kernel built with CONFIG_PERF_EVENTS; sandboxes such as "
                                    "gVisor have none");
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
    case EINVAL:
    case EBADF:
        return explain_absence(cause, refusal, counter, error);
    case EMFILE:
        getrlimit(RLIMIT_NOFILE, &limit);
        error_set(error,
                  "cannot %s: it takes a descriptor for each thread on each CPU, and the "
                  "limit is %llu",
                  subject, (unsigned long long)limit.rlim_cur);
        return error_suggest(error, "raise the hard limit (ulimit -Hn), or sample its cgroup");
    default:
        return error_set(error, "cannot %s: perf_event_open: %s", subject, strerror(cause));
    }
}
