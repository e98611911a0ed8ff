#include "process/status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    MAX_FILE_SIZE = 1 << 20,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_START_TIME = 22,
    FLAG_EXITING = 4, // the kernel's PF_EXITING
};

static const char *read_proc_file(pid_t tid, const char *name, struct buffer *text)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    return file_read_at(AT_FDCWD, path, MAX_FILE_SIZE, text) ? buffer_text(text) : NULL;
}

// What follows `key`, which starts with a line break; "" if it is absent.
static const char *field(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) : "";
}

// Reads the next number on the line and moves past it.
static bool next_number(const char **text, unsigned long *number)
{
    *text += strspn(*text, " \t");
    if (**text < '0' || **text > '9')
        return false;
    *number = strtoul(*text, (char **)text, 10);
    return true;
}

static unsigned long last_number(const char *text, unsigned long otherwise)
{
    while (next_number(&text, &otherwise))
        continue;
    return otherwise;
}

bool status_init(struct status *status, pid_t tid)
{
    *status = (struct status){0};
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    const char *text = read_proc_file(tid, "status", &buffer);
    if (!text)
        return false;
    status->pid = last_number(field(text, "\nTgid:"), 0);
    if (!status->pid) {
        errno = ESRCH;
        return false;
    }
    sscanf(text, "Name:%*1[\t]%63[^\n]", status->name);
    status->state = field(text, "\nState:\t")[0];
    status->inner_pid = last_number(field(text, "\nNStgid:"), status->pid);
    status->user = last_number(field(text, "\nUid:"), -1);
    status->group = last_number(field(text, "\nGid:"), -1);
    status->thread_count = last_number(field(text, "\nThreads:"), 1);
    status->caught_signals = strtoull(field(text, "\nSigCgt:"), NULL, 16);
    const char *groups = field(text, "\nGroups:");
    for (unsigned long group; next_number(&groups, &group);)
        vector_push(&status->groups, group);
    return true;
}

void status_deinit(struct status *status)
{
    vector_deinit(&status->groups);
}

// A numeric field of /proc/PID/stat, counted from 1 as proc(5) does.
static bool read_stat_field(pid_t pid, int wanted, uint64_t *value)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    const char *text = read_proc_file(pid, "stat", &buffer);
    // Field 2, the name, may hold anything, and ends at the last bracket.
    const char *at = text ? strrchr(text, ')') : NULL;
    for (int number = 2; at && number < wanted; number++)
        at = strchr(at + 1, ' ');
    *value = at ? strtoull(at, NULL, 10) : 0;
    return at;
}

uint64_t status_start_time(pid_t pid)
{
    uint64_t ticks;
    if (!read_stat_field(pid, STAT_START_TIME, &ticks))
        return 0;
    uint64_t since_boot = ticks * (SECOND / sysconf(_SC_CLK_TCK));
    uint64_t now = clock_now();
    uint64_t suspended = clock_read(CLOCK_BOOTTIME) - now;
    return since_boot > suspended ? since_boot - suspended : 1;
}

pid_t status_parent(pid_t pid)
{
    uint64_t parent;
    read_stat_field(pid, STAT_PARENT, &parent);
    return parent;
}

// The line ends in those two, after the system call's number and arguments if it is in one.
bool status_blocked_at(pid_t tid, uint64_t *stack_pointer, uint64_t *pc)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    const char *text = read_proc_file(tid, "syscall", &buffer);
    *stack_pointer = *pc = 0;
    for (const char *at = text; at && (at = strchr(at, ' '));) {
        *stack_pointer = *pc;
        *pc = strtoull(++at, NULL, 16);
    }
    if (text && !strchr(text, ' '))
        errno = EAGAIN;
    return text && strchr(text, ' ');
}

bool status_is_running(pid_t tid)
{
    uint64_t flags;
    return read_stat_field(tid, STAT_FLAGS, &flags) && !(flags & FLAG_EXITING);
}

bool status_is_stopped(pid_t pid)
{
    CLEANUP(status_deinit) struct status status;
    return status_init(&status, pid) && status.state == 'T';
}

char *status_program(pid_t pid)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    ssize_t length = readlink(link, path, sizeof path);
    return length > 0 ? must_have(strndup(path, length)) : NULL;
}

char *status_settings(pid_t pid)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!read_proc_file(pid, "cmdline", &text) || !text.size ||
        !read_proc_file(pid, "environ", &text))
        return NULL;
    for (size_t i = 0; i < text.size; i++)
        if (!text.bytes[i])
            text.bytes[i] = ' ';
    return must_duplicate(buffer_text(&text));
}

bool status_check_proc(struct error *error)
{
    if (file_read_number("/proc/self/stat", 0) == getpid())
        return true;
    error_set(error, "/proc is not mounted, or belongs to another pid namespace");
    return error_suggest(error, "mount -t proc proc /proc, or give unshare --mount-proc");
}
