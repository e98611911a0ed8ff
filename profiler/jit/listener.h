// Hears of changes to files through inotify, on a thread of its own, and knows how late it is.
#pragma once

#include <pthread.h>
#include <sys/inotify.h>

#include "base/error.h"
#include "jit/tail.h"

struct jit_listener;

// `handle` is called for each event, with `lock` held. Without inotify there are none.
struct jit_listener *jit_listener_create(pthread_mutex_t *lock,
                                         void (*handle)(void *context,
                                                        const struct inotify_event *event),
                                         void *context, struct error *error);

// Call this without the lock, and those below with it.
void jit_listener_destroy(struct jit_listener *listener);

// Returns the number of the new watch, or -1.
int jit_listener_watch(struct jit_listener *listener, int descriptor, uint32_t events);
void jit_listener_unwatch(struct jit_listener *listener, int watch);

// While only directories are watched, the thread may let events wait.
void jit_listener_set_has_files(struct jit_listener *listener, bool has_files);

// Handles the events that the thread has not come to yet.
void jit_listener_catch_up(struct jit_listener *listener);

// What is known of the time before the events that are being handled, or are still waiting.
struct jit_quiet jit_listener_quiet(const struct jit_listener *listener);
