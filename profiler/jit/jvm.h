// When to ask a JVM for its perf map. It is asked on another thread, since it answers when it
// likes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/file_access.h"
#include "base/vector.h"

// A command with the options that make a JVM write its map as it exits. A zeroed one is empty.
struct jit_jvm_launch {
    VECTOR(char *) command; // ends in null
    char *options;          // those that were added
};

// Leaves `launch` empty unless the command is the launcher of a JDK that accepts those options, and
// the user has not decided the matter.
void jit_jvm_launch_init(struct jit_jvm_launch *launch, char *const *command);
void jit_jvm_launch_deinit(struct jit_jvm_launch *launch);

enum jit_asker {
    JIT_ASKED_BY_NOBODY,
    JIT_ASKED_BY_US,
    JIT_ASKED_BY_USER,
};

// Who told the JVM in process `pid` to write a map. One that is gone is taken to have had what the
// launch gave it.
enum jit_asker jit_jvm_asker(const struct jit_jvm_launch *launch, pid_t pid);

struct jit_jvm;

// The arguments are those of jit_attach_init.
struct jit_jvm *jit_jvm_create(pid_t pid, pid_t inner_pid, struct file_access *access,
                               int directory);

// Takes null.
void jit_jvm_destroy(struct jit_jvm *jvm);

// Counts a sample in generated code, and starts a request if one is due.
void jit_jvm_note_sample(struct jit_jvm *jvm, bool is_named);

// Waits for any request under way, and starts one more if there have been samples since.
void jit_jvm_request_last(struct jit_jvm *jvm);

// Waits for any request under way.
void jit_jvm_wait(struct jit_jvm *jvm);

bool jit_jvm_was_asked(const struct jit_jvm *jvm);
