#include "process/jit_jvm.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "process/jit_attach.h"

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

const char *jit_jvm_option_prefix(const char *program)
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

struct jit_jvm *jit_jvm_create(pid_t pid, pid_t inner_pid, struct viewpoint *viewpoint,
                               int directory)
{
    struct jit_jvm *jvm = must_allocate(1, sizeof *jvm);
    jit_attach_init(&jvm->attach, pid, inner_pid, viewpoint, directory);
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
