#include "process/status.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/clock.h"

enum {
    MAX_DESCRIPTORS_SEARCHED = 4096,
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_START_TIME = 22,
    STAT_START_STACK = 28,
    STAT_CPU = 39, // the real-time priority and the policy follow
    POLICY_DEADLINE = 6,
    FLAG_EXITING = 4, // the kernel's PF_EXITING
};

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
    const char *text = procfs_read(tid, "status", &buffer);
    if (!text)
        return false;
    status->pid = last_number(field(text, "\nTgid:"), 0);
    if (!status->pid) {
        errno = ESRCH;
        return false;
    }
    sscanf(text, "Name:%*1[\t]%63[^\n]", status->name);
    status->state = field(text, "\nState:\t")[0];
    status->inner_tid = last_number(field(text, "\nNSpid:"), tid);
    status->inner_pid = last_number(field(text, "\nNStgid:"), status->pid);
    status->credentials.user = last_number(field(text, "\nUid:"), -1);
    status->credentials.group = last_number(field(text, "\nGid:"), -1);
    status->thread_count = last_number(field(text, "\nThreads:"), 1);
    status->caught_signals = strtoull(field(text, "\nSigCgt:"), NULL, 16);
    const char *groups = field(text, "\nGroups:");
    for (unsigned long group; next_number(&groups, &group);)
        vector_push(&status->credentials.groups, group);
    return true;
}

void status_deinit(struct status *status)
{
    vector_deinit(&status->credentials.groups);
}

// A field of /proc/PID/stat, counted from 1 as proc(5) does; or null.
static const char *stat_field(const char *text, int wanted)
{
    // Field 2, the name, may hold anything, and ends at the last bracket.
    const char *at = text ? strrchr(text, ')') : NULL;
    for (int number = 2; at && number < wanted; number++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : NULL;
}

static bool read_stat_field(pid_t pid, int wanted, uint64_t *value)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    const char *at = stat_field(procfs_read(pid, "stat", &buffer), wanted);
    *value = at ? strtoull(at, NULL, 10) : 0;
    return at;
}

// The file of a process would add up all its threads.
int status_open_schedule(pid_t tid)
{
    AUTO_FREE char *name = must_format("task/%d/stat", tid);
    return procfs_open(tid, name, O_RDONLY);
}

bool status_read_schedule(int descriptor, struct schedule *schedule)
{
    char text[1024];
    ssize_t size = pread(descriptor, text, sizeof text - 1, 0);
    text[MAX(size, 0)] = '\0';
    char *next = (char *)stat_field(text, STAT_CPU);
    if (!next)
        return false;
    schedule->state = *stat_field(text, STAT_STATE);
    schedule->cpu = strtol(next, &next, 10);
    long priority = strtol(next, &next, 10), policy = strtol(next, NULL, 10);
    schedule->is_real_time = priority || policy == POLICY_DEADLINE;
    return true;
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

uint64_t status_start_stack(pid_t pid)
{
    uint64_t address;
    read_stat_field(pid, STAT_START_STACK, &address);
    return address;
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
    const char *text = procfs_read(tid, "syscall", &buffer);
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

char *status_settings(pid_t pid)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!procfs_read(pid, "cmdline", &text) || !text.size || !procfs_read(pid, "environ", &text))
        return NULL;
    for (size_t i = 0; i < text.size; i++)
        if (!text.bytes[i])
            text.bytes[i] = ' ';
    return must_duplicate(buffer_text(&text));
}

int status_find_descriptor(pid_t tid, dev_t device, ino_t inode)
{
    CLEANUP(id_list_deinit) id_list descriptors = procfs_list(tid, "fd");
    for (size_t i = 0; i < MIN(descriptors.count, MAX_DESCRIPTORS_SEARCHED); i++) {
        AUTO_FREE char *name = must_format("fd/%d", descriptors.items[i]);
        struct stat file;
        if (procfs_stat(tid, name, &file) && S_ISREG(file.st_mode) && file.st_dev == device &&
            file.st_ino == inode)
            return descriptors.items[i];
    }
    return -1;
}

struct file_access *status_file_access(pid_t tid, struct file_access *likely)
{
    struct stat root, mounts = {0};
    CLEANUP(status_deinit) struct status status = {0};
    if (!procfs_stat(tid, "root", &root) || !status_init(&status, tid))
        return NULL;
    procfs_stat(tid, "ns/mnt", &mounts);
    struct root_identity identity = {root.st_dev, root.st_ino, mounts.st_ino};
    if (likely && file_access_matches(likely, &identity, &status.credentials))
        return file_access_retain(likely);
    int descriptor = procfs_open(tid, "root", O_PATH | O_DIRECTORY);
    return descriptor < 0 ? NULL : file_access_create(descriptor, &identity, &status.credentials);
}

uint64_t status_thread_descriptor(pid_t tid)
{
    uint64_t address = 0;
    syscall(SYS_get_robust_list, tid, &address, &(size_t){0});
    return address;
}
