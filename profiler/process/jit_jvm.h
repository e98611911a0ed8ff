// When to ask a JVM for its perf map. It is asked on another thread, since it answers when it
// likes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "process/viewpoint.h"

// What must precede a JVM option among the arguments of `program`, a command as a shell takes it.
// Null unless that is the launcher of a JDK that is known to accept the options for perf maps.
const char *jit_jvm_option_prefix(const char *program);

struct jit_jvm;

// The arguments are those of jit_attach_init.
struct jit_jvm *jit_jvm_create(pid_t pid, pid_t inner_pid, struct viewpoint *viewpoint,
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
