#include "jit/jvm_launch.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "process/status.h"

#define UNLOCK_OPTION "-XX:+UnlockDiagnosticVMOptions"
#define MAP_OPTION "-XX:+DumpPerfMapAtExit"
#define FRAME_OPTION "-XX:+PreserveFramePointer"

enum {
    FIRST_VERSION_WITH_MAPS = 17,
    MAX_RELEASE_FILE_SIZE = 1 << 16,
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

// The options are passed as arguments. Through JAVA_TOOL_OPTIONS they would reach every JVM that it
// starts, stop the older ones, and make each print a line.
void jit_jvm_launch_init(struct jit_jvm_launch *launch, char *const *command)
{
    const char *prefix = option_prefix(command[0]);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (char *const *argument = command; *argument; argument++)
        buffer_append_format(&text, "%s ", *argument);
    for (char **entry = environ; *entry; entry++)
        buffer_append_format(&text, "%s ", *entry);
    const char *settings = buffer_text(&text);
    if (!prefix || mentions_map(settings))
        return;
    static char *const options[] = {"-J" UNLOCK_OPTION, "-J" MAP_OPTION, "-J" FRAME_OPTION};
    bool adds_frames = !strstr(settings, "PreserveFramePointer");
    launch->options =
        adds_frames ? UNLOCK_OPTION " " MAP_OPTION " " FRAME_OPTION : UNLOCK_OPTION " " MAP_OPTION;
    vector_push(&launch->command, *command);
    for (int i = 0; i < 2 + adds_frames; i++)
        vector_push(&launch->command, options[i] + strlen("-J") - strlen(prefix));
    do
        vector_push(&launch->command, *++command);
    while (*command);
}

enum jit_map_origin jit_jvm_map_origin(const struct jit_jvm_launch *launch, pid_t pid)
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
