// Worker threads.
#pragma once

#include <pthread.h>

#include "base/error.h"

// Starts a thread that takes no signals, so that they all go to the main thread.
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                  struct error *error);

// Makes a condition variable whose deadlines are times of `clock_now`.
void thread_condition_init(pthread_cond_t *condition);

// Asks that the calling thread, which must do very little, run as soon as it is woken, even on a
// busy CPU.
void thread_wake_promptly(void);

static inline void thread_unlock(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

// Holds a mutex to the end of the scope.
#define LOCK(mutex)        \
    CLEANUP(thread_unlock) \
    __attribute__((unused)) pthread_mutex_t *locked_ = (pthread_mutex_lock(mutex), mutex)

// For the calling thread, at the lowest such priority.
bool thread_make_real_time(void);
bool thread_may_be_real_time(void);
