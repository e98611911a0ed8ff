// HotSpot's attach mechanism, by which a running JVM is told to write its perf map. Requests
// run on a thread of their own, since a JVM can take seconds to answer.
//
// A JVM opens its attach socket when it gets SIGQUIT and finds a trigger file. One that is not
// ready for that dies of the signal or prints all its threads, so the signal is sent only on
// evidence that it is ready, only to the JDK's own launcher, and only once.
#pragma once

#include "base/file_access.h"

struct jit_attach;

// Retains `access`, and duplicates the descriptor of the process's /tmp.
struct jit_attach *jit_attach_create(pid_t pid, pid_t inner_pid, struct file_access *access,
                                     int directory);

// Takes null. Removes the files that we caused, except the socket of a JVM that still listens.
void jit_attach_destroy(struct jit_attach *attach);

// Counts a sample in generated code, and starts a request if one is due.
void jit_attach_note_sample(struct jit_attach *attach, bool is_named);

// Both wait for any request under way. The second then starts another, if there are new samples.
void jit_attach_wait(struct jit_attach *attach);
void jit_attach_request_last(struct jit_attach *attach);

// Takes null.
bool jit_attach_has_asked(const struct jit_attach *attach);
