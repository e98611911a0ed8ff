#include "jit/watch.h"

#include "base/file_access.h"

struct jit_watch *jit_watch_create(bool leaves_runtimes_alone, struct error *error)
{
    struct jit_tracker *tracker = jit_tracker_create(error);
    if (!tracker)
        return NULL;
    struct jit_watch *watch = must_allocate(1, sizeof *watch);
    watch->leaves_runtimes_alone = leaves_runtimes_alone;
    watch->tracker = tracker;
    watch->directory =
        jit_directory_enter(tracker, file_access_open_directory(file_access_own(), "/tmp"));
    return watch;
}

void jit_watch_destroy(struct jit_watch *watch)
{
    if (!watch)
        return;
    jit_directory_leave(watch->directory);
    jit_tracker_destroy(watch->tracker);
    jit_jvm_launch_deinit(&watch->launch);
    jit_notes_deinit(&watch->notes);
    free(watch);
}

char *const *jit_watch_command(struct jit_watch *watch, char *const *command)
{
    if (!watch->leaves_runtimes_alone)
        jit_jvm_launch_init(&watch->launch, command);
    return watch->launch.options ? watch->launch.command.items : command;
}

char *jit_watch_exit_file(const struct jit_watch *watch, pid_t command)
{
    return watch->launch.options ? must_format("/tmp/perf-%d.map", command) : NULL;
}
