// What all address spaces of a recording share on the way to JIT names: the switches that its
// command is launched with, the tracker of name files, and what the user is to be told.
#pragma once

#include <sys/queue.h>

#include "jit/jvm.h"
#include "jit/notes.h"
#include "jit/tracker.h"

struct jit_watch {
    bool leaves_runtimes_alone;
    struct jit_tracker *tracker;
    struct jit_directory *directory; // our own /tmp, watched from the start
    struct jit_jvm_launch launch;

    // Kept by jit_names.c.
    LIST_HEAD(, jit_names) active;
    struct jit_notes notes;
    uint64_t rejected; // lines and records
};

// Create it before the target starts: it notes which files were there already. Unless
// `leaves_runtimes_alone`, JVMs are asked to publish names, and the files that this causes are
// removed when the watch is destroyed.
struct jit_watch *jit_watch_create(bool leaves_runtimes_alone, struct error *error);
void jit_watch_destroy(struct jit_watch *watch);

// The arguments to launch `command` with, which differ only for a JVM. They belong to the watch.
char *const *jit_watch_command(struct jit_watch *watch, char *const *command);

// The file that this change makes the command write as it exits, perhaps after the watch is gone;
// or null. The caller frees it.
char *jit_watch_exit_file(const struct jit_watch *watch, pid_t command);
