#include "process/jit_runtime.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "process/jit_jvm.h"
#include "process/status.h"

enum {
    MAX_SCRIPT_SIZE = 1 << 20,
};

struct runtime {
    const char *name;
    const char *files[5];    // patterns for the names of its programs and libraries
    const char *variable;    // that we set, if any
    const char *value;       // goes before the user's own
    const char *trace;       // the part of our switches that stays in one piece, if not all
    const char *requests[5]; // text in a command or environment by which the user decides instead
    const char *caution;     // a sentence on what our switch changes besides
    const char *hazard;    // text in a command or its script that shows that our switch may harm it
    const char *line_mark; // text in every line of its map, if it often shares that with others
    const char *advice;
};

#define NODE_SWITCHES "--perf-basic-prof-only-functions --interpreted-frames-native-stack"
#define JVM_MAP_SWITCHES "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"

// The leading zeros mean nothing to a runtime. They tell our setting from one that a script makes.
static const struct runtime runtimes[] = {
    [JIT_NODE] =
        {
            .name = "Node",
            .files = {"node", "nodejs", "node[-0-9]*", "libnode.so*"},
            .variable = "NODE_OPTIONS",
            .value = NODE_SWITCHES,
            .trace = NODE_SWITCHES,
            .requests = {"-perf-basic-prof", "-perf_basic_prof", "--perf-prof", "--perf_prof"},
            .advice = "start it with NODE_OPTIONS='" NODE_SWITCHES "'",
        },
    [JIT_PYTHON] =
        {
            .name = "CPython",
            .files = {"python", "python3*", "libpython3*"},
            .variable = "PYTHONPERFSUPPORT",
            .value = "01",
            .requests = {"PYTHONPERFSUPPORT=", "PYTHON_PERF_JIT_SUPPORT=", "-X perf", "-Xperf"},
            .caution = " That limits how deeply it can recurse; --no-jit-env leaves it off.",
            .hazard = "setrecursionlimit",
            .line_mark = " py::",
            .advice = "it raises its recursion limit, and names would lower that; if it does not "
                      "recurse deeply, set PYTHONPERFSUPPORT=1",
        },
    [JIT_DOTNET] =
        {
            .name = ".NET",
            .files = {"libcoreclr.so"},
            .variable = "DOTNET_PerfMapEnabled",
            .value = "03",
            .requests = {"_PerfMapEnabled=", "_PerfMapJitDumpPath="},
            .advice = "start it with DOTNET_PerfMapEnabled=3",
        },
    [JIT_ONEDNN] =
        {
            .name = "oneDNN",
            .files = {"libdnnl.so*", "libtorch_cpu.so", "libtensorflow_cc.so*"},
            .variable = "ONEDNN_JIT_PROFILE",
            .value = "03", // the lower bit is its default, for VTune
            .requests = {"ONEDNN_JIT_PROFILE=", "DNNL_JIT_PROFILE="},
            .line_mark = "jit_",
            .advice = "start it with ONEDNN_JIT_PROFILE=2",
        },
    [JIT_JVM] =
        {
            .name = "the JVM",
            .files = {"libjvm.so"},
            .trace = "-XX:+DumpPerfMapAtExit",
            .requests = {"DumpPerfMapAtExit", "libperfmap"},
            .advice = "start Java 17 or later with " JVM_MAP_SWITCHES,
        },
    [JIT_RUBY] =
        {
            .name = "Ruby",
            .files = {"ruby", "ruby[0-9]*", "libruby*"},
            .advice = "start Ruby 3.3 or later with --yjit-perf",
        },
    [JIT_PHP] =
        {
            .name = "PHP",
            .files = {"opcache.so", "php", "php[0-9]*", "php-fpm*"},
            .advice = "start it with -d opcache.jit_debug=0x10",
        },
    [JIT_ERLANG] =
        {
            .name = "Erlang",
            .files = {"beam.smp"},
            .advice = "start it with ERL_FLAGS='+JPperf true'",
        },
    [JIT_LUAJIT] =
        {
            .name = "LuaJIT",
            .files = {"luajit*", "libluajit*"},
            .advice = "build it with XCFLAGS=-DLUAJIT_USE_PERFTOOLS",
        },
    [JIT_UNKNOWN] =
        {
            .name = "a program",
            .advice =
                "a JIT can list its functions in /tmp/perf-PID.map, as lines of 'START SIZE name'",
        },
};

enum jit_runtime jit_runtime_of(const char *path)
{
    const char *name = text_base_name(path);
    enum jit_runtime runtime = 0;
    for (; runtime < JIT_UNKNOWN; runtime++)
        for (const char *const *pattern = runtimes[runtime].files; *pattern; pattern++)
            if (**pattern == *name && !fnmatch(*pattern, name, 0))
                return runtime;
    return runtime;
}

const char *jit_runtime_name(enum jit_runtime runtime)
{
    return runtimes[runtime].name;
}

const char *jit_runtime_advice(enum jit_runtime runtime)
{
    return runtimes[runtime].advice;
}

const char *jit_runtime_caution(enum jit_runtime runtime)
{
    return runtimes[runtime].caution ? runtimes[runtime].caution : "";
}

static enum jit_runtime author_of(const char *line, unsigned candidates)
{
    enum jit_runtime runtime = 0;
    while (runtime < JIT_UNKNOWN &&
           !(candidates & JIT_BIT(runtime) && strstr(line, runtimes[runtime].line_mark)))
        runtime++;
    return runtime;
}

unsigned jit_runtime_authors(unsigned candidates, int map_descriptor)
{
    for (enum jit_runtime runtime = 0; runtime < JIT_UNKNOWN; runtime++)
        if (candidates & JIT_BIT(runtime) && !runtimes[runtime].line_mark)
            return JIT_BIT(runtime);
    AUTO_FCLOSE FILE *map =
        candidates ? fdopen(fcntl(map_descriptor, F_DUPFD_CLOEXEC, 0), "r") : NULL;
    if (!map)
        return JIT_BIT(JIT_UNKNOWN);
    rewind(map);
    unsigned authors = 0;
    for (char line[16384]; fgets(line, sizeof line, map);)
        authors |= JIT_BIT(author_of(line, candidates));
    return authors;
}

// ---- Launching ----

static bool has_request(const char *settings, enum jit_runtime runtime)
{
    for (const char *const *request = runtimes[runtime].requests; *request; request++)
        if (strstr(settings, *request))
            return true;
    return false;
}

// Whether `text` is in one of the arguments, or in a small file that one of them names.
static bool mentions(char *const *command, const char *text)
{
    for (; text && *command; command++) {
        CLEANUP(buffer_deinit) struct buffer script = {0};
        struct stat file;
        if (!stat(*command, &file) && S_ISREG(file.st_mode) && file.st_size &&
            file.st_size <= MAX_SCRIPT_SIZE)
            file_read_at(AT_FDCWD, *command, MAX_SCRIPT_SIZE, &script);
        if (strstr(*command, text) || strstr(buffer_text(&script), text))
            return true;
    }
    return false;
}

static void set_variable(struct jit_launch *launch, enum jit_runtime runtime)
{
    const char *variable = runtimes[runtime].variable, *value = runtimes[runtime].value;
    launch->switches[runtime] = must_format("%s=%s", variable, value);
    AUTO_FREE char *prefix = must_format("%s=", variable);
    vector_for_each (entry, &launch->environment) {
        if (text_starts_with(*entry, prefix)) {
            AUTO_FREE char *own = *entry;
            *entry = must_format("%s %s", launch->switches[runtime], own + strlen(prefix));
            return;
        }
    }
    vector_push(&launch->environment, must_duplicate(launch->switches[runtime]));
}

// A JVM gets its switches as arguments. Through JAVA_TOOL_OPTIONS they would reach every JVM that
// it starts, stop the older ones, and make each print a line.
static void add_jvm_arguments(struct jit_launch *launch, const char *program, const char *settings)
{
    const char *prefix = jit_jvm_option_prefix(program);
    if (!prefix || has_request(settings, JIT_JVM))
        return;
    launch->switches[JIT_JVM] =
        must_format(JVM_MAP_SWITCHES "%s",
                    strstr(settings, "PreserveFramePointer") ? "" : " -XX:+PreserveFramePointer");
    AUTO_FREE char *switches = must_duplicate(launch->switches[JIT_JVM]);
    for (char *rest = switches; rest;)
        vector_push(&launch->command, must_format("%s%s", prefix, strsep(&rest, " ")));
}

void jit_launch_init(struct jit_launch *launch, char *const *command)
{
    *launch = (struct jit_launch){0};
    CLEANUP(buffer_deinit) struct buffer settings = {0};
    for (char *const *argument = command; *argument; argument++)
        buffer_append_format(&settings, "%s ", *argument);
    for (char **entry = environ; *entry; entry++) {
        buffer_append_format(&settings, "%s ", *entry);
        vector_push(&launch->environment, must_duplicate(*entry));
    }

    for (enum jit_runtime runtime = 0; runtime < JIT_UNKNOWN; runtime++) {
        if (!runtimes[runtime].variable || has_request(buffer_text(&settings), runtime))
            continue;
        if (mentions(command, runtimes[runtime].hazard))
            launch->withheld |= JIT_BIT(runtime);
        else
            set_variable(launch, runtime);
    }
    vector_push(&launch->environment, NULL);

    for (char *const *argument = command; *argument; argument++) {
        vector_push(&launch->command, must_duplicate(*argument));
        if (argument == command)
            add_jvm_arguments(launch, *argument, buffer_text(&settings));
    }
    vector_push(&launch->command, NULL);
}

void jit_launch_deinit(struct jit_launch *launch)
{
    vector_for_each (entry, &launch->environment)
        free(*entry);
    vector_for_each (argument, &launch->command)
        free(*argument);
    array_for_each (added, launch->switches)
        free(*added);
    vector_deinit(&launch->environment);
    vector_deinit(&launch->command);
}

enum jit_asker jit_launch_asker(const struct jit_launch *launch, enum jit_runtime runtime,
                                pid_t pid)
{
    const char *added = launch->switches[runtime];
    if (!added && runtime != JIT_JVM)
        return JIT_ASKED_BY_USER;
    AUTO_FREE char *settings = status_settings(pid);
    if (!settings)
        return added ? JIT_ASKED_BY_US : JIT_ASKED_BY_NOBODY;

    const char *ours = runtimes[runtime].trace ? runtimes[runtime].trace : added;
    bool has_ours = added && strstr(settings, ours);
    for (char *found; has_ours && (found = strstr(settings, ours));)
        memset(found, ' ', strlen(ours));
    if (has_request(settings, runtime))
        return JIT_ASKED_BY_USER;
    return has_ours ? JIT_ASKED_BY_US : JIT_ASKED_BY_NOBODY;
}
