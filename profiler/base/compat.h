// Definitions that musl, or the headers of an older glibc or Linux, may lack. The values are fixed
// by the kernel's and the processors' ABIs.
#pragma once

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// From 424 on, system calls have the same number on all our processors.
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif

#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#else
struct open_how {
    unsigned long long flags, mode, resolve;
};
#define RESOLVE_NO_MAGICLINKS 0x02
#define RESOLVE_IN_ROOT 0x10
#endif

#ifndef STATX_BTIME
#include <linux/stat.h>
#define statx(...) syscall(SYS_statx, __VA_ARGS__)
#endif

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

// Members of enumerations, which cannot be tested for.
#define COMPAT_PERF_FORMAT_LOST (1U << 4)
#define COMPAT_PERF_SAMPLE_CGROUP (1U << 21)

#ifndef IN_MASK_CREATE
#define IN_MASK_CREATE 0x10000000
#endif

#ifndef R_AARCH64_IRELATIVE
#define R_AARCH64_IRELATIVE 1032
#endif

#ifndef R_RISCV_IRELATIVE
#define R_RISCV_IRELATIVE 58
#endif

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                           \
    ({                                                     \
        long result_;                                      \
        while ((result_ = (call)) == -1 && errno == EINTR) \
            continue;                                      \
        result_;                                           \
    })
#endif
