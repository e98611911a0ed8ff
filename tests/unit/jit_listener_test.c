// What the listener claims to know of when a file was written.
#include "jit/listener.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/file.h"
#include "testing.h"

static struct jit_listener listener;
static struct jit_write_time heard;
static sem_t is_asleep, has_heard;

int __real_ppoll(struct pollfd *waits, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask);
int __wrap_ppoll(struct pollfd *waits, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask);

// Like a CPU that its host holds back: no alarm rings, and no counter shows a wait.
int __wrap_ppoll(struct pollfd *waits, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask)
{
    (void)timeout;
    sem_post(&is_asleep);
    int ready = __real_ppoll(waits, count, NULL, mask);
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < began + 30 * MILLISECOND)
        continue;
    return ready;
}

static bool hear(void *context, struct jit_write_time first)
{
    (void)context;
    char events[256];
    heard = first;
    if (read(listener.events, events, sizeof events) > 0)
        sem_post(&has_heard);
    return true;
}

// Returns the time just before.
static uint64_t write_line(FILE *file)
{
    sem_wait(&is_asleep);
    uint64_t time = clock_now();
    assert_int_equal(write(fileno(file), "1 1 a\n", 6), 6);
    sem_wait(&has_heard);
    return time;
}

TEST(a_stalled_processor_does_not_make_a_write_seem_late)
{
    sem_init(&is_asleep, 0, 0);
    sem_init(&has_heard, 0, 0);
    AUTO_FCLOSE FILE *file = tmpfile();
    AUTO_FREE char *path = must_format("/proc/self/fd/%d", fileno(file));
    listener.events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    listener.handle = hear;
    assert_true(inotify_add_watch(listener.events, path, IN_MODIFY) >= 0);
    assert_true(jit_listener_start(&listener, &(struct error){0}));

    uint64_t first = write_line(file), second = write_line(file);
    assert_in_range(heard.earliest, first, second);
    assert_false(heard.is_exact);
    jit_listener_stop(&listener);
    close(listener.events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_processor_does_not_make_a_write_seem_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
