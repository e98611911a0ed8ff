#include "jit/jvm.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "jit/jvm_attach.h"
#include "process/status.h"

#define MAP_OPTION "-XX:+DumpPerfMapAtExit"

enum {
    FIRST_VERSION_WITH_MAPS = 17,
    MAX_RELEASE_FILE_SIZE = 1 << 16,
    HOT_SAMPLES = 3,

    // The pause after a request is a share of the time since the first, and a multiple of its cost.
    AGE_DIVISOR = 8,
    COST_FACTOR = 5,
};

#define SHORTEST_PAUSE (10 * MILLISECOND)

// Freed code passes its addresses on, so even a JVM with no unnamed code is asked this often.
#define LONGEST_PAUSE (20 * SECOND)

struct jit_jvm {
    struct jit_attach attach;
    uint64_t samples, unnamed_samples; // since the last request began
    uint64_t first_time, last_time, next_time;

    pthread_t thread;
    bool has_thread;
    atomic_bool is_answered;
    enum jit_attach_result result; // these two are the thread's until it is joined
    uint64_t answer_time;
};

// The file that execvp would run, with links resolved; or null.
static char *find_program(const char *program)
{
    if (strchr(program, '/'))
        return realpath(program, NULL);
    const char *search = getenv("PATH");
    AUTO_FREE char *directories = must_duplicate(search ? search : "/bin:/usr/bin");
    for (char *rest = directories; rest;) {
        const char *directory = strsep(&rest, ":");
        AUTO_FREE char *path = must_format("%s/%s", *directory ? directory : ".", program);
        if (!access(path, X_OK))
            return realpath(path, NULL);
    }
    return NULL;
}

// What must precede a JVM option among the arguments of `program`; null unless it accepts ours.
static const char *option_prefix(const char *program)
{
    static const char key[] = "JAVA_VERSION=\"";
    AUTO_FREE char *path = find_program(program);
    const char *prefix = !path                                ? NULL
                         : text_ends_with(path, "/bin/java")  ? ""
                         : text_ends_with(path, "/bin/javac") ? "-J"
                                                              : NULL;
    if (!prefix)
        return NULL;
    AUTO_FREE char *release_path = must_format("%s/../release", dirname(path));
    CLEANUP(buffer_deinit) struct buffer release = {0};
    if (!file_read_at(AT_FDCWD, release_path, MAX_RELEASE_FILE_SIZE, &release))
        return NULL;
    const char *version = strstr(buffer_text(&release), key);
    return version && strtol(version + strlen(key), NULL, 10) >= FIRST_VERSION_WITH_MAPS ? prefix
                                                                                         : NULL;
}

static bool mentions_map(const char *settings)
{
    return strstr(settings, "DumpPerfMapAtExit") || strstr(settings, "libperfmap");
}

// They are arguments. Through JAVA_TOOL_OPTIONS they would reach every JVM that it starts, stop the
// older ones, and make each print a line.
void jit_jvm_launch_init(struct jit_jvm_launch *launch, char *const *command)
{
    *launch = (struct jit_jvm_launch){0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (char *const *argument = command; *argument; argument++)
        buffer_append_format(&text, "%s ", *argument);
    for (char **entry = environ; *entry; entry++)
        buffer_append_format(&text, "%s ", *entry);
    const char *prefix = option_prefix(command[0]), *settings = buffer_text(&text);
    if (!prefix || mentions_map(settings))
        return;
    launch->options =
        must_format("-XX:+UnlockDiagnosticVMOptions " MAP_OPTION "%s",
                    strstr(settings, "PreserveFramePointer") ? "" : " -XX:+PreserveFramePointer");
    AUTO_FREE char *options = must_duplicate(launch->options);
    vector_push(&launch->command, must_duplicate(*command++));
    for (char *rest = options; rest;)
        vector_push(&launch->command, must_format("%s%s", prefix, strsep(&rest, " ")));
    while (*command)
        vector_push(&launch->command, must_duplicate(*command++));
    vector_push(&launch->command, NULL);
}

void jit_jvm_launch_deinit(struct jit_jvm_launch *launch)
{
    vector_for_each (argument, &launch->command)
        free(*argument);
    vector_deinit(&launch->command);
    free(launch->options);
}

enum jit_asker jit_jvm_asker(const struct jit_jvm_launch *launch, pid_t pid)
{
    AUTO_FREE char *settings = status_settings(pid);
    if (!settings)
        return launch->options ? JIT_ASKED_BY_US : JIT_ASKED_BY_NOBODY;
    char *ours = launch->options ? strstr(settings, MAP_OPTION) : NULL;
    if (ours)
        memset(ours, ' ', strlen(MAP_OPTION));
    if (mentions_map(settings))
        return JIT_ASKED_BY_USER;
    return ours ? JIT_ASKED_BY_US : JIT_ASKED_BY_NOBODY;
}

struct jit_jvm *jit_jvm_create(pid_t pid, pid_t inner_pid, struct file_access *access,
                               int directory)
{
    struct jit_jvm *jvm = must_allocate(1, sizeof *jvm);
    jit_attach_init(&jvm->attach, pid, inner_pid, access, directory);
    return jvm;
}

void jit_jvm_destroy(struct jit_jvm *jvm)
{
    if (!jvm)
        return;
    jvm->attach.is_cancelled = true;
    jit_jvm_wait(jvm);
    jit_attach_deinit(&jvm->attach);
    free(jvm);
}

static void *request(void *argument)
{
    struct jit_jvm *jvm = argument;
    jvm->result = jit_attach_request_map(&jvm->attach);
    jvm->answer_time = clock_now();
    jvm->is_answered = true;
    return NULL;
}

static void start_request(struct jit_jvm *jvm)
{
    if (jvm->result == JIT_ATTACH_NEVER)
        return;
    jvm->last_time = clock_now();
    if (!jvm->first_time)
        jvm->first_time = jvm->last_time;
    jvm->samples = jvm->unnamed_samples = 0;
    jvm->is_answered = false;
    struct error ignored; // the names stay as they are, and the next sample tries again
    jvm->has_thread = thread_start(&jvm->thread, "jvm-attach", request, jvm, &ignored);
}

void jit_jvm_wait(struct jit_jvm *jvm)
{
    if (!jvm->has_thread)
        return;
    pthread_join(jvm->thread, NULL);
    jvm->has_thread = false;
    uint64_t pause = MIN((jvm->answer_time - jvm->first_time) / AGE_DIVISOR, LONGEST_PAUSE);
    pause = MAX(pause, MIN(COST_FACTOR * jvm->attach.cost, LONGEST_PAUSE));
    jvm->next_time = jvm->answer_time + MAX(pause, SHORTEST_PAUSE);
}

void jit_jvm_note_sample(struct jit_jvm *jvm, bool is_named)
{
    jvm->samples++;
    jvm->unnamed_samples += !is_named;
    if (jvm->is_answered)
        jit_jvm_wait(jvm);
    uint64_t now = clock_now();
    bool is_wanted = jvm->unnamed_samples >= HOT_SAMPLES ||
                     (jvm->samples >= HOT_SAMPLES && now > jvm->last_time + LONGEST_PAUSE);
    if (is_wanted && !jvm->has_thread && now >= jvm->next_time)
        start_request(jvm);
}

void jit_jvm_request_last(struct jit_jvm *jvm)
{
    jit_jvm_wait(jvm);
    if (jvm->samples)
        start_request(jvm);
}

bool jit_jvm_was_asked(const struct jit_jvm *jvm)
{
    return jvm->first_time;
}
