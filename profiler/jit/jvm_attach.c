#include "jit/jvm_attach.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "process/mapping.h"
#include "process/status.h"

enum {
    POLL_MILLISECONDS = 2,
    MAX_COUNTERS_SIZE = 4 << 20,
    HOT_SAMPLES = 3,

    // The pause after a request is a share of the time since the first, and a multiple of its cost.
    AGE_DIVISOR = 8,
    COST_FACTOR = 5,
};

#define TIMEOUT (3 * SECOND)
#define SHORTEST_PAUSE (10 * MILLISECOND)

// Addresses of freed code are reused, so even a JVM with no unnamed code is asked this often.
#define LONGEST_PAUSE (20 * SECOND)

enum result {
    DONE,
    NOT_NOW,
    NEVER,
};

struct jit_attach {
    pid_t pid, inner_pid;
    char socket_name[32], trigger_name[32];
    struct file_access *access;
    int process, directory;            // a pidfd, and its /tmp
    uint64_t samples, unnamed_samples; // since the last request began
    uint64_t first_time, last_time, next_time;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_answered, is_cancelled;

    // These are the thread's until it is joined.
    bool has_signalled, has_trigger;
    enum result result;
    uint64_t answer_time, cost; // the second is how long the JVM took over its last answer
};

// ---- Whether the signal is safe ----

enum {
    HAS_DISPATCHER = 1, // absent under -Xrs
    HAS_SERVICE = 2,    // started only after the attach mechanism is set up
    HAS_LISTENER = 4,
};

static unsigned find_threads(pid_t pid)
{
    unsigned found = 0;
    CLEANUP(id_list_deinit) id_list threads = procfs_list(pid, "task");
    vector_for_each (tid, &threads) {
        CLEANUP(buffer_deinit) struct buffer name = {0};
        procfs_read(*tid, "comm", &name);
        found |= text_starts_with(buffer_text(&name), "Signal Dispatch") ? HAS_DISPATCHER : 0;
        found |= text_starts_with(buffer_text(&name), "Service Thread") ? HAS_SERVICE : 0;
        found |= text_starts_with(buffer_text(&name), "Attach Listener") ? HAS_LISTENER : 0;
    }
    return found;
}

// Whether its program is one of the JDK's own, which lie in HOME/bin when libjvm.so is below
// HOME/lib. Any other program may have a use of its own for SIGQUIT.
static bool runs_launcher(pid_t pid, const struct mapping_list *all)
{
    AUTO_FREE char *program = procfs_link(pid, "exe");
    if (!program)
        return false;
    const char *home = dirname(program);
    bool has_launcher = false, has_jvm = false;
    vector_for_each (mapping, &all->mappings) {
        const char *name = text_base_name(mapping->path);
        size_t length = strlen(home) - strlen("bin");
        if (!text_ends_with(home, "/bin") || strncmp(mapping->path, home, length) != 0)
            continue;
        has_launcher |= text_starts_with(mapping->path + length, "lib/libjli.so");
        has_jvm |=
            text_starts_with(mapping->path + length, "lib/") && text_starts_with(name, "libjvm.so");
    }
    return has_launcher && has_jvm;
}

// What the JVM's performance counters say of attaching: '1', '0', or 0 if they can't be read.
static char read_capability(const struct jit_attach *attach, const char *path)
{
    static const char name[] = "sun.rt.jvmCapabilities";
    enum {
        HEADER_SIZE = 20
    }; // of a counter: it ends in the offset of the value, before the name
    AUTO_CLOSE int descriptor = file_access_open(attach->access, path, O_NOFOLLOW);
    CLEANUP(buffer_deinit) struct buffer file = {0};
    if (descriptor < 0 || !file_read_rest(descriptor, MAX_COUNTERS_SIZE, &file))
        return 0;
    const uint8_t *found = memmem(file.bytes, file.size, name, sizeof name);
    if (!found || found - file.bytes < HEADER_SIZE)
        return 0;
    const uint8_t *start = found - HEADER_SIZE;
    struct cursor counter = cursor_over(start, file.bytes + file.size - start), header = counter;
    cursor_bytes(&header, HEADER_SIZE - sizeof(uint32_t));
    cursor_bytes(&counter, cursor_u32(&header));
    return cursor_number(&counter, 1);
}

// Whether all of the JVM's options are in its arguments and environment, and none turns attaching
// off.
static bool options_allow_attaching(pid_t pid)
{
    static const char *const obstacles[] = {
        "DisableAttachMechanism", " @", "OPTIONS=@", "-XX:Flags=", "-XX:VMOptionsFile=",
        "ReadVMOptionsFile"};
    AUTO_FREE char *settings = status_settings(pid);
    array_for_each (obstacle, obstacles)
        if (!settings || strstr(settings, *obstacle))
            return false;
    return true;
}

static bool allows_attaching(const struct jit_attach *attach)
{
    CLEANUP(mapping_list_deinit) struct mapping_list all;
    if (!mapping_list_init(&all, attach->pid) || !runs_launcher(attach->pid, &all))
        return false;
    vector_for_each (mapping, &all.mappings) {
        if (!strstr(mapping->path, "/hsperfdata_") ||
            strtol(text_base_name(mapping->path), NULL, 10) != attach->inner_pid)
            continue;
        AUTO_FREE char *path = mapping_file_path(mapping);
        char capability = read_capability(attach, path);
        if (capability)
            return capability == '1';
    }
    return options_allow_attaching(attach->pid);
}

static bool handles_signal_now(pid_t pid)
{
    CLEANUP(status_deinit) struct status status;
    return status_init(&status, pid) && (status.caught_signals >> (SIGQUIT - 1) & 1) &&
           !strchr("TtZ", status.state);
}

// ---- Opening the socket ----

// The JVM accepts only a trigger file of its own user's.
static bool create_trigger(struct jit_attach *attach)
{
    file_access_enter(attach->access);
    attach->has_trigger = !mknodat(attach->directory, attach->trigger_name, S_IFREG | 0600, 0);
    file_access_leave(attach->access);
    struct stat file;
    return !fstatat(attach->directory, attach->trigger_name, &file, AT_SYMLINK_NOFOLLOW) &&
           S_ISREG(file.st_mode) && file.st_uid == file_access_user(attach->access);
}

static void remove_trigger(struct jit_attach *attach)
{
    if (attach->has_trigger)
        unlinkat(attach->directory, attach->trigger_name, 0);
    attach->has_trigger = false;
}

static enum result send_signal(struct jit_attach *attach)
{
    // One that has a listener but no socket may take the signal as a request for its threads.
    if (find_threads(attach->pid) != (HAS_DISPATCHER | HAS_SERVICE) ||
        !handles_signal_now(attach->pid))
        return NOT_NOW;
    attach->has_signalled = allows_attaching(attach) && create_trigger(attach) &&
                            !syscall(SYS_pidfd_send_signal, attach->process, SIGQUIT, NULL, 0);
    return attach->has_signalled ? DONE : NEVER;
}

// A connection to the JVM itself, and to nothing else that the name might lead to; or -1.
static int connect_to_jvm(const struct jit_attach *attach)
{
    AUTO_CLOSE int handle =
        openat(attach->directory, attach->socket_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;
    if (handle < 0 || fstat(handle, &file) || !S_ISSOCK(file.st_mode) ||
        file.st_uid != file_access_user(attach->access))
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", handle);
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof address) ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != attach->pid)
        return -1;
    return take_descriptor(&connection);
}

// Waits a moment, or until `connection` (which may be -1) can be read. Returns whether to go on.
static bool wait_briefly(const struct jit_attach *attach, int connection, uint64_t deadline)
{
    struct pollfd waits[] = {{.fd = attach->process, .events = POLLIN},
                             {.fd = connection, .events = POLLIN}};
    poll(waits, ARRAY_LENGTH(waits), POLL_MILLISECONDS);
    return !waits[0].revents && !attach->is_cancelled && clock_now() < deadline;
}

// ---- The request ----

static enum result send_request(const struct jit_attach *attach, int connection, uint64_t deadline)
{
    // The protocol's version, the operation, and its three arguments.
    static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
    if (send(connection, request, sizeof request, MSG_NOSIGNAL) != sizeof request)
        return NOT_NOW;
    char reply[256];
    ssize_t size;
    while ((size = recv(connection, reply, sizeof reply, 0)) < 0 && errno == EAGAIN)
        if (!wait_briefly(attach, connection, deadline))
            break;
    if (size <= 0)
        return NOT_NOW;
    return reply[0] == '0' ? DONE : NEVER;
}

static enum result request_map(struct jit_attach *attach)
{
    if (attach->process < 0 || attach->directory < 0)
        return NEVER;
    uint64_t deadline = clock_now() + TIMEOUT;
    AUTO_CLOSE int connection = connect_to_jvm(attach);
    if (connection < 0 && !attach->has_signalled) {
        enum result result = send_signal(attach);
        if (result != DONE)
            return result;
    }
    while (connection < 0 && wait_briefly(attach, -1, deadline))
        connection = connect_to_jvm(attach);
    if (connection < 0)
        return NOT_NOW;
    remove_trigger(attach);
    uint64_t began = clock_now();
    enum result result = send_request(attach, connection, deadline);
    attach->cost = clock_now() - began;
    return result;
}

// ---- When to ask ----

static void *request(void *argument)
{
    struct jit_attach *attach = argument;
    attach->result = request_map(attach);
    attach->answer_time = clock_now();
    attach->is_answered = true;
    return NULL;
}

static void start_request(struct jit_attach *attach)
{
    if (attach->result == NEVER)
        return;
    attach->last_time = clock_now();
    if (!attach->first_time)
        attach->first_time = attach->last_time;
    attach->samples = attach->unnamed_samples = 0;
    attach->is_answered = false;
    struct error ignored; // the names stay as they are, and the next sample tries again
    attach->has_thread = thread_start(&attach->thread, "jvm-attach", request, attach, &ignored);
}

void jit_attach_wait(struct jit_attach *attach)
{
    if (!attach->has_thread)
        return;
    pthread_join(attach->thread, NULL);
    attach->has_thread = false;
    uint64_t pause = MIN((attach->answer_time - attach->first_time) / AGE_DIVISOR, LONGEST_PAUSE);
    pause = MAX(pause, MIN(COST_FACTOR * attach->cost, LONGEST_PAUSE));
    attach->next_time = attach->answer_time + MAX(pause, SHORTEST_PAUSE);
}

void jit_attach_note_sample(struct jit_attach *attach, bool is_named)
{
    attach->samples++;
    attach->unnamed_samples += !is_named;
    if (attach->is_answered)
        jit_attach_wait(attach);
    uint64_t now = clock_now();
    bool is_wanted = attach->unnamed_samples >= HOT_SAMPLES ||
                     (attach->samples >= HOT_SAMPLES && now > attach->last_time + LONGEST_PAUSE);
    if (is_wanted && !attach->has_thread && now >= attach->next_time)
        start_request(attach);
}

void jit_attach_request_last(struct jit_attach *attach)
{
    jit_attach_wait(attach);
    if (attach->samples)
        start_request(attach);
}

bool jit_attach_has_asked(const struct jit_attach *attach)
{
    return attach && attach->first_time;
}

struct jit_attach *jit_attach_create(pid_t pid, pid_t inner_pid, struct file_access *access,
                                     int directory)
{
    struct jit_attach *attach = must_allocate(1, sizeof *attach);
    attach->pid = pid;
    attach->inner_pid = inner_pid;
    snprintf(attach->socket_name, sizeof attach->socket_name, ".java_pid%d", inner_pid);
    snprintf(attach->trigger_name, sizeof attach->trigger_name, ".attach_pid%d", inner_pid);
    attach->access = file_access_retain(access);
    attach->process = syscall(SYS_pidfd_open, pid, 0);
    attach->directory = fcntl(directory, F_DUPFD_CLOEXEC, 0);
    return attach;
}

void jit_attach_destroy(struct jit_attach *attach)
{
    if (!attach)
        return;
    attach->is_cancelled = true;
    jit_attach_wait(attach);
    remove_trigger(attach);
    // A JVM removes its socket when it exits, but not when it is killed.
    if (attach->has_signalled && !(find_threads(attach->pid) & HAS_LISTENER))
        unlinkat(attach->directory, attach->socket_name, 0);
    close_indirect(&attach->process);
    close_indirect(&attach->directory);
    file_access_release(attach->access);
    free(attach);
}
