#include "jit/listener.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/thread.h"

// The pause between two rounds of events, after a burst of them. Each round may take the CPU from
// the writer, so one that writes faster, and can't be timed anyway, gets four times the pause.
#define PAUSE MILLISECOND
#define BURST 16

// A sleep's timeout starts at the first of these after an event that matters, and doubles up to
// the second.
#define SHORTEST_SLEEP (4 * MILLISECOND)
#define LONGEST_SLEEP SECOND

// How long the calling thread has waited for a CPU in all; 0 if the kernel does not count that.
static uint64_t read_delay(int statistics)
{
    char text[80] = "", *delay;
    if (pread(statistics, text, sizeof text - 1, 0) < 0 || !(delay = strchr(text, ' ')))
        return 0;
    return strtoull(delay, NULL, 10);
}

// Waits for an event, and works out when it came: a busy machine runs the thread milliseconds
// later. `first` is zeroed if that can't be known. Returns false if told to stop.
static bool await_event(const struct jit_listener *listener, int statistics, uint64_t *limit,
                        struct jit_write_time *first)
{
    struct pollfd waits[] = {{.fd = listener->events, .events = POLLIN},
                             {.fd = listener->stop, .events = POLLIN}};
    *first = (struct jit_write_time){0};
    for (;; *limit = MIN(2 * *limit, LONGEST_SLEEP)) {
        struct rusage before, after;
        getrusage(RUSAGE_THREAD, &before);
        uint64_t delay = read_delay(statistics), began = clock_now();
        if (poll(waits, ARRAY_LENGTH(waits), 0) > 0)
            return !waits[1].revents;
        struct timespec timeout = clock_to_timespec(*limit);
        if (ppoll(waits, ARRAY_LENGTH(waits), &timeout, NULL) <= 0)
            continue;
        uint64_t woken = clock_now();
        woken -= read_delay(statistics) - delay;
        getrusage(RUSAGE_THREAD, &after);
        // A virtual machine's host can hold an idle CPU back, which shows only in a missed timeout.
        // A thread that slept twice may have been stopped. One that was preempted waited before the
        // event too.
        if (woken > began + *limit || after.ru_nvcsw - before.ru_nvcsw > 1)
            *first = (struct jit_write_time){.earliest = began};
        else
            *first = (struct jit_write_time){woken, after.ru_nivcsw == before.ru_nivcsw};
        return !waits[1].revents;
    }
}

static void *run(void *argument)
{
    struct jit_listener *listener = argument;
    thread_wake_promptly();
    AUTO_CLOSE int statistics = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    uint64_t next_round = 0, now = 0, limit = SHORTEST_SLEEP;
    for (struct jit_write_time first; await_event(listener, statistics, &limit, &first);) {
        if (listener->handle(listener->context, first))
            limit = SHORTEST_SLEEP;
        bool is_behind = next_round > now && !first.earliest;
        now = clock_now();
        next_round = MAX(next_round, now - MIN(now, BURST * PAUSE)) + (is_behind ? 4 : 1) * PAUSE;
        if (next_round > now)
            usleep((next_round - now) / MICROSECOND);
    }
    return NULL;
}

bool jit_listener_start(struct jit_listener *listener, struct error *error)
{
    listener->stop = eventfd(0, EFD_CLOEXEC);
    if (listener->stop < 0)
        error_set(error, "cannot follow perf maps: %m");
    else if (thread_start(&listener->thread, "jit-files", run, listener, error))
        return true;
    close_indirect(&listener->stop);
    return false;
}

void jit_listener_stop(struct jit_listener *listener)
{
    eventfd_write(listener->stop, 1);
    pthread_join(listener->thread, NULL);
    close(listener->stop);
}
