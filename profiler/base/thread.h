// Worker threads.
#pragma once

#include <pthread.h>

#include "base/error.h"

// Starts a thread that takes no signals, so that they all go to the main thread.
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                  struct error *error);

// Asks that the calling thread, which must do very little, run as soon as it is woken, even on a
// busy CPU.
void thread_wake_promptly(void);
