#include "process/jit_listener.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/thread.h"

// Between two rounds of events once a burst of them is used up. Each round may take the CPU from
// the writer, so one that outruns the short pause, and can't be timed anyway, gets the long one.
#define PAUSE MILLISECOND
#define LONG_PAUSE (4 * MILLISECOND)
#define BURST 16

// The thread sets an alarm whenever it sleeps: soon after an event, and ever later without one.
#define SHORTEST_SLEEP (4 * MILLISECOND)
#define LONGEST_SLEEP SECOND

struct jit_listener {
    pthread_t thread;
    pthread_mutex_t *lock;
    void (*handle)(void *context, const struct inotify_event *event);
    void *context;
    int events, stop;
    struct jit_quiet quiet;
};

// `sleep` is the thread's last one, or zeroed.
static void handle_events(struct jit_listener *listener, struct jit_quiet sleep)
{
    _Alignas(struct inotify_event) char events[16384];
    uint64_t now = clock_now();
    ssize_t size = read(listener->events, events, sizeof events);
    // An event without a name is about a watched file. Writes in a row to it make only one.
    sleep.is_exact &= size == sizeof(struct inotify_event);
    if (sleep.time > listener->quiet.time)
        listener->quiet = sleep;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        at += sizeof *event + event->len;
        listener->handle(listener->context, event);
    }
    if (size < (ssize_t)(sizeof events - sizeof(struct inotify_event) - NAME_MAX))
        listener->quiet = (struct jit_quiet){.time = now};
}

// How long the calling thread has waited for a CPU in all; 0 if the kernel does not count that.
static uint64_t read_delay(int statistics)
{
    char text[80] = "", *delay;
    if (pread(statistics, text, sizeof text - 1, 0) < 0 || !(delay = strchr(text, ' ')))
        return 0;
    return strtoull(delay, NULL, 10);
}

enum waking {
    WOKEN_BY_ALARM,
    WOKEN_BY_EVENT,
    WOKEN_TO_STOP,
};

// Waits for an event, and works out when it came: a busy machine runs the thread milliseconds
// later. `sleep` stays zeroed if that can't be known.
static enum waking await_event(const struct jit_listener *listener, int statistics,
                               uint64_t patience, struct jit_quiet *sleep)
{
    struct pollfd waits[] = {{.fd = listener->stop, .events = POLLIN},
                             {.fd = listener->events, .events = POLLIN}};
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    uint64_t delay = read_delay(statistics), began = clock_now();
    if (poll(waits, ARRAY_LENGTH(waits), 0) > 0)
        return waits[0].revents ? WOKEN_TO_STOP : WOKEN_BY_EVENT;
    struct timespec timeout = clock_to_timespec(patience);
    if (ppoll(waits, ARRAY_LENGTH(waits), &timeout, NULL) <= 0)
        return WOKEN_BY_ALARM;
    uint64_t woken = clock_now();
    woken -= read_delay(statistics) - delay;
    getrusage(RUSAGE_THREAD, &after);
    // A virtual machine's host can hold an idle CPU back, which shows only in a missed alarm. A
    // thread that slept twice may have been stopped. One that was preempted waited before the event
    // too.
    if (woken > began + patience || after.ru_nvcsw - before.ru_nvcsw > 1)
        *sleep = (struct jit_quiet){.time = began};
    else
        *sleep = (struct jit_quiet){woken, after.ru_nivcsw == before.ru_nivcsw};
    return waits[0].revents ? WOKEN_TO_STOP : WOKEN_BY_EVENT;
}

static void *run(void *argument)
{
    struct jit_listener *listener = argument;
    thread_wake_promptly();
    AUTO_CLOSE int statistics = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    uint64_t next_round = 0, patience = LONGEST_SLEEP;
    for (bool has_paused = false;;) {
        struct jit_quiet sleep = {0};
        enum waking waking = await_event(listener, statistics, patience, &sleep);
        if (waking == WOKEN_TO_STOP)
            return NULL;
        if (waking == WOKEN_BY_ALARM) {
            patience = MIN(2 * patience, LONGEST_SLEEP);
            continue;
        }
        patience = SHORTEST_SLEEP;
        pthread_mutex_lock(listener->lock);
        handle_events(listener, sleep);
        pthread_mutex_unlock(listener->lock);

        uint64_t now = clock_now(), pause = has_paused && !sleep.time ? LONG_PAUSE : PAUSE;
        next_round = MAX(next_round, now - BURST * PAUSE) + pause;
        has_paused = next_round > now;
        if (has_paused)
            usleep((next_round - now) / MICROSECOND);
    }
}

static void free_listener(struct jit_listener *listener)
{
    close_indirect(&listener->events);
    close_indirect(&listener->stop);
    free(listener);
}

struct jit_listener *jit_listener_create(pthread_mutex_t *lock,
                                         void (*handle)(void *context,
                                                        const struct inotify_event *event),
                                         void *context, struct error *error)
{
    struct jit_listener *listener = must_allocate(1, sizeof *listener);
    *listener = (struct jit_listener){.lock = lock, .handle = handle, .context = context};
    listener->quiet.time = clock_now();
    listener->stop = eventfd(0, EFD_CLOEXEC);
    if (listener->stop < 0)
        error_set(error, "cannot follow perf maps: %m");
    listener->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (listener->stop >= 0 && thread_start(&listener->thread, "jit-files", run, listener, error))
        return listener;
    free_listener(listener);
    return NULL;
}

void jit_listener_destroy(struct jit_listener *listener)
{
    eventfd_write(listener->stop, 1);
    pthread_join(listener->thread, NULL);
    free_listener(listener);
}

int jit_listener_watch(struct jit_listener *listener, int descriptor, uint32_t events)
{
    AUTO_FREE char *path = must_format("/proc/self/fd/%d", descriptor);
    return inotify_add_watch(listener->events, path, events | IN_MASK_CREATE);
}

void jit_listener_unwatch(struct jit_listener *listener, int watch)
{
    inotify_rm_watch(listener->events, watch);
}

void jit_listener_catch_up(struct jit_listener *listener)
{
    handle_events(listener, (struct jit_quiet){0});
}

struct jit_quiet jit_listener_quiet(const struct jit_listener *listener)
{
    return listener->quiet;
}
