#include "jit/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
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

// While it watches no file, most events are for other programs' temporary files. A map among them
// is still found in time, by jit_listener_catch_up.
#define IDLE_PAUSE (250 * MILLISECOND)

// The thread sets an alarm whenever it sleeps: soon after an event, and ever later without one.
#define SHORTEST_SLEEP (4 * MILLISECOND)
#define LONGEST_SLEEP SECOND

struct jit_listener {
    pthread_t thread;
    pthread_mutex_t *lock;
    void (*handle)(void *context, const struct inotify_event *event);
    void *context;
    int events, call; // the second is an eventfd, for when one of these two is set
    atomic_bool has_files, is_stopping;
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

// Returns whether there is an event, and works out when it came: a busy machine runs the thread
// milliseconds later. `sleep` stays zeroed if that can't be known.
static bool await_event(const struct jit_listener *listener, int statistics, uint64_t patience,
                        struct jit_quiet *sleep)
{
    struct pollfd waits[] = {{.fd = listener->events, .events = POLLIN},
                             {.fd = listener->call, .events = POLLIN}};
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    uint64_t delay = read_delay(statistics), began = clock_now();
    if (poll(waits, 1, 0) > 0)
        return true;
    struct timespec timeout = clock_to_timespec(patience);
    ppoll(waits, ARRAY_LENGTH(waits), &timeout, NULL);
    uint64_t woken = clock_now();
    if (waits[1].revents)
        eventfd_read(listener->call, &(eventfd_t){0});
    if (!waits[0].revents)
        return false;
    woken -= read_delay(statistics) - delay;
    getrusage(RUSAGE_THREAD, &after);
    // A virtual machine's host can hold an idle CPU back, which shows only in a missed alarm. A
    // thread that slept twice may have been stopped. One that was preempted waited before the event
    // too.
    if (woken > began + patience || after.ru_nvcsw - before.ru_nvcsw > 1 || waits[1].revents)
        *sleep = (struct jit_quiet){.time = began};
    else
        *sleep = (struct jit_quiet){woken, after.ru_nivcsw == before.ru_nivcsw};
    return true;
}

// Charges `pause` to an allowance that ends at `*next`, and waits if that is used up. Returns
// whether it did.
static bool ration(const struct jit_listener *listener, uint64_t *next, uint64_t pause,
                   uint64_t savings)
{
    uint64_t now = clock_now();
    *next = MAX(*next, now - MIN(now, savings)) + pause;
    if (*next <= now)
        return false;
    struct timespec rest = clock_to_timespec(*next - now);
    if (ppoll(&(struct pollfd){.fd = listener->call, .events = POLLIN}, 1, &rest, NULL) > 0)
        eventfd_read(listener->call, &(eventfd_t){0});
    return true;
}

static void *run(void *argument)
{
    struct jit_listener *listener = argument;
    thread_wake_promptly();
    AUTO_CLOSE int statistics = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    uint64_t next_round = 0, next_idle_round = 0, patience = LONGEST_SLEEP;
    for (bool has_paused = false; !listener->is_stopping;) {
        struct jit_quiet sleep = {0};
        if (!await_event(listener, statistics, patience, &sleep)) {
            patience = MIN(2 * patience, LONGEST_SLEEP);
            continue;
        }
        pthread_mutex_lock(listener->lock);
        handle_events(listener, sleep);
        pthread_mutex_unlock(listener->lock);

        if (listener->has_files) {
            patience = SHORTEST_SLEEP;
            uint64_t pause = has_paused && !sleep.time ? LONG_PAUSE : PAUSE;
            has_paused = ration(listener, &next_round, pause, BURST * PAUSE);
        } else {
            ration(listener, &next_idle_round, IDLE_PAUSE, BURST * IDLE_PAUSE);
        }
    }
    return NULL;
}

static void free_listener(struct jit_listener *listener)
{
    close_indirect(&listener->events);
    close_indirect(&listener->call);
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
    listener->call = eventfd(0, EFD_CLOEXEC);
    if (listener->call < 0)
        error_set(error, "cannot follow perf maps: %m");
    listener->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (listener->call >= 0 && thread_start(&listener->thread, "jit-files", run, listener, error))
        return listener;
    free_listener(listener);
    return NULL;
}

void jit_listener_destroy(struct jit_listener *listener)
{
    listener->is_stopping = true;
    eventfd_write(listener->call, 1);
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

void jit_listener_set_has_files(struct jit_listener *listener, bool has_files)
{
    if (!atomic_exchange(&listener->has_files, has_files) && has_files &&
        !pthread_equal(pthread_self(), listener->thread))
        eventfd_write(listener->call, 1);
}

void jit_listener_catch_up(struct jit_listener *listener)
{
    handle_events(listener, (struct jit_quiet){0});
}

struct jit_quiet jit_listener_quiet(const struct jit_listener *listener)
{
    return listener->quiet;
}
