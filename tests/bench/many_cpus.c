// What the recorder needs for a machine with many busy CPUs, each running a process of its own.
// Samples of SQLite at work are replayed in real time into made-up rings. Only the kernel is
// replaced, by wrapping the calls that reach perf_event.

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/time.h>

#include "../unit/own_process.h"
#include "base/compat.h"
#include "base/file.h"
#include "base/hash.h"
#include "process/mapping.h"
#include "process/procfs.h"
#include "queries.h"
#include "record/recorder.h"
#include "sample/decode.h"
#include "sample/machine.h"
#include "sample/ring.h"
#include "view/export/pprof.h"

enum {
    SAMPLE_COUNT = 20000,
    MOST_CPUS = 256,
    MOST_DESCRIPTORS = 4096,
    FIRST_PID = 1 << 23, // more than any real one
};

#define INTERVAL (2 * SECOND)

// ---- Capturing ----

static struct unwind_sample samples[SAMPLE_COUNT];
static volatile size_t sample_count;
static const char *stack_end;

static void capture(int signal __attribute__((unused)), siginfo_t *details __attribute__((unused)),
                    void *context)
{
    static char copies[256 << 20], *next = copies;
    struct unwind_sample sample = own_process_sample(context, stack_end);
    if (sample_count == SAMPLE_COUNT)
        return;
    if (next + sample.stack_size > copies + sizeof copies)
        abort();
    sample.stack = memcpy(next, sample.stack, sample.stack_size);
    next += sample.stack_size;
    samples[sample_count++] = sample;
}

// A service's own code lies between its main loop and a library.
__attribute__((noinline)) static void descend(int depth)
{
    volatile char locals[200];
    locals[0] = 0;
    if (depth)
        descend(depth - 1);
    while (!depth && sample_count < SAMPLE_COUNT)
        run_queries();
    locals[0]++;
}

// ---- The kernel ----

static int cpu_count;
static bool is_event[MOST_DESCRIPTORS];
static struct perf_event_attr opened, sampling; // the last event, and the last that samples
static atomic_bool is_over;
static atomic_size_t lost;

static struct made_ring {
    int descriptor;
    struct perf_event_mmap_page *control;
    size_t size, wake_size;
    uint64_t head;
} rings[MOST_CPUS];
static size_t ring_count;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's names
long __real_syscall(long number, ...), __wrap_syscall(long number, ...);
int __real_ioctl(int descriptor, unsigned long request, void *argument);
void *__real_mmap(void *address, size_t size, int access, int flags, int descriptor, off_t offset);
__typeof__(__real_ioctl) __wrap_ioctl;
__typeof__(__real_mmap) __wrap_mmap;
__typeof__(ppoll) __real_ppoll, __wrap_ppoll;
__typeof__(sysconf) __real_sysconf, __wrap_sysconf;

long __wrap_syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *arguments[5];
    array_for_each (argument, arguments)
        *argument = va_arg(list, void *);
    va_end(list);
    if (number != SYS_perf_event_open)
        return __real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                              arguments[4]);
    opened = *(struct perf_event_attr *)arguments[0];
    if (opened.sample_period)
        sampling = opened;
    return eventfd(0, EFD_NONBLOCK);
}

int __wrap_ioctl(int descriptor, unsigned long request, void *argument)
{
    return (request >> 8 & 0xff) == '$' ? 0 : __real_ioctl(descriptor, request, argument);
}

// Only a ring is mapped both shared and writable.
void *__wrap_mmap(void *address, size_t size, int access, int flags, int descriptor, off_t offset)
{
    if (flags != MAP_SHARED || !(access & PROT_WRITE))
        return __real_mmap(address, size, access, flags, descriptor, offset);
    void *pages =
        __real_mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    rings[ring_count++] = (struct made_ring){descriptor, pages, size - getpagesize(),
                                             .wake_size = opened.wakeup_watermark};
    is_event[descriptor] = true;
    return pages;
}

// A ring reports each wake-up once.
int __wrap_ppoll(struct pollfd *watched, nfds_t count, const struct timespec *limit,
                 const sigset_t *mask)
{
    int ready = __real_ppoll(watched, count, limit, mask);
    for (size_t i = 0; i < count; i++)
        if (watched[i].revents && is_event[watched[i].fd])
            eventfd_read(watched[i].fd, &(eventfd_t){0});
    return ready;
}

long __wrap_sysconf(int name)
{
    return name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN ? cpu_count
                                                                        : __real_sysconf(name);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

static void put(struct made_ring *ring, const void *bytes, size_t size)
{
    uint8_t *data = (uint8_t *)ring->control + getpagesize();
    size_t offset = ring->head % ring->size, first = MIN(size, ring->size - offset);
    memcpy(data + offset, bytes, first);
    memcpy(data, (const uint8_t *)bytes + first, size - first);
    ring->head += size;
}

#define PUT_WORDS(ring, ...) put(ring, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static void publish(struct made_ring *ring)
{
    uint64_t earlier = __atomic_exchange_n(&ring->control->data_head, ring->head, __ATOMIC_RELEASE);
    if (earlier / ring->wake_size != ring->head / ring->wake_size)
        eventfd_write(ring->descriptor, 1);
}

static uint64_t task_of(const struct made_ring *ring)
{
    return map_key_pair(FIRST_PID + (ring - rings), FIRST_PID + (ring - rings));
}

static void start_process(struct made_ring *ring, const struct mapping_list *own)
{
    put(ring, &(struct perf_event_header){PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 48}, 8);
    PUT_WORDS(ring, task_of(ring), 'q', task_of(ring), clock_now(), 0);
    vector_for_each (mapping, &own->mappings) {
        char path[256] = "";
        if (!mapping->is_executable || !mapping->inode)
            continue;
        snprintf(path, sizeof path, "%s", mapping->path);
        put(ring, &(struct perf_event_header){PERF_RECORD_MMAP2, 0, 96 + sizeof path}, 8);
        PUT_WORDS(ring, task_of(ring), mapping->start, mapping->end - mapping->start,
                  mapping->offset, map_key_pair(minor(mapping->device), major(mapping->device)),
                  mapping->inode, 0, PROT_EXEC);
        put(ring, path, sizeof path);
        PUT_WORDS(ring, task_of(ring), clock_now(), 0);
    }
    publish(ring);
}

static void take_sample(struct made_ring *ring, const struct unwind_sample *sample)
{
    size_t registers = __builtin_popcountll(sample_machine.register_mask);
    size_t fields = 8 * (10 + registers + !!(sampling.sample_type & COMPAT_PERF_SAMPLE_CGROUP));
    size_t room = MIN(sampling.sample_stack_user, RING_MAX_RECORD - 8 - fields);
    size_t used = MIN(sample->stack_size, room);
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    if (ring->head + fields + room > tail + ring->size) {
        lost++;
        return;
    }
    uint64_t end = ring->head + fields + room;
    put(ring, &(struct perf_event_header){PERF_RECORD_SAMPLE, 0, fields + room}, 8);
    PUT_WORDS(ring, 0, task_of(ring), clock_now(), 2, PERF_CONTEXT_USER, sample->pc,
              PERF_SAMPLE_REGS_ABI_64);
    for (size_t i = 0; i < registers; i++) {
        int number = sample_machine.dwarf_numbers[i]; // NOLINT(bugprone-signed-char-misuse)
        PUT_WORDS(ring, number == SAMPLE_PC ? sample->pc : sample->registers[number]);
    }
    PUT_WORDS(ring, room);
    put(ring, sample->stack, used);
    ring->head += room - used;
    PUT_WORDS(ring, used);
    ring->head = end;
    publish(ring);
}

// The CPUs' samples are spread over the period, and their rings fill out of step.
static void *run_cpus(void *unused)
{
    pthread_setname_np(pthread_self(), "kernel");
    CLEANUP(mapping_list_deinit) struct mapping_list own;
    mapping_list_init(&own, getpid());
    for (int cpu = 0; cpu < cpu_count; cpu++)
        start_process(&rings[cpu], &own);
    for (uint64_t start = clock_now(), count = 0; !is_over; usleep(200)) {
        uint64_t due = (clock_now() - start) * cpu_count / sampling.sample_period;
        for (; count < due; count++)
            if (count / cpu_count >= count % cpu_count % 64)
                take_sample(&rings[count % cpu_count], &samples[hash_number(count) % SAMPLE_COUNT]);
    }
    return unused;
}

// ---- Measuring ----

static uint64_t thread_time(const char *wanted)
{
    uint64_t time = 0;
    CLEANUP(id_list_deinit) id_list threads = procfs_list(getpid(), "task");
    vector_for_each (tid, &threads) {
        CLEANUP(buffer_deinit) struct buffer name = {0};
        AUTO_FREE char *path = must_format("/proc/self/task/%d/schedstat", *tid);
        if (procfs_read(*tid, "comm", &name) &&
            !strncmp(buffer_text(&name), wanted, strlen(wanted)))
            time += file_read_number(path, 0);
    }
    return time;
}

struct reading {
    double time, walking, reading, all;
    struct recorder_statistics statistics;
};

static struct reading work(struct recorder *recorder, uint64_t duration)
{
    for (uint64_t end = clock_now() + duration; clock_now() < end;) {
        poll(&(struct pollfd){recorder_descriptor(recorder), POLLIN, 0}, 1, 20);
        if (!recorder_work(recorder, &(struct error){0}))
            exit(EXIT_FAILURE);
    }
    struct reading now = {clock_now(), clock_read(CLOCK_THREAD_CPUTIME_ID),
                          thread_time("ring-reader"),
                          clock_read(CLOCK_PROCESS_CPUTIME_ID) - thread_time("kernel"),
                          recorder_statistics(recorder)};
    now.statistics.lost_samples += lost;
    return now;
}

static bool write_pprof(void *context __attribute__((unused)), struct interval *interval)
{
    struct profile *profile = interval_read(interval, 1, &(struct error){0});
    AUTO_FCLOSE FILE *stream = fopen("/dev/null", "we");
    if (profile)
        pprof_write(profile, &(struct view_options){0}, stream);
    return profile;
}

static void measure(int cpus, uint64_t frequency)
{
    cpu_count = cpus;
    ring_count = 0;
    lost = 0;
    is_over = false;
    memset(is_event, 0, sizeof is_event);
    struct error error;
    struct recorder_options options = {
        .counter = counter_find(NULL, &error), .frequency = frequency, .interval = INTERVAL};
    struct sink sink = {.take = write_pprof};
    struct sinks *sinks = sinks_create(&sink, 1, &error);
    struct recorder *recorder = sinks ? recorder_create(&options, sinks, &error) : NULL;
    if (!recorder ||
        !recorder_start(recorder, &(struct sampler_target){.kind = TARGET_MACHINE}, "", &error)) {
        puts(error.message);
        exit(EXIT_FAILURE);
    }
    pthread_t kernel;
    pthread_create(&kernel, NULL, run_cpus, NULL);
    struct reading first = work(recorder, INTERVAL + INTERVAL / 2),
                   last = work(recorder, 2 * INTERVAL);
    is_over = true;
    pthread_join(kernel, NULL);

    // Where samples were lost, this is what all of them would have needed.
    double taken = last.statistics.samples - first.statistics.samples;
    double missed = last.statistics.lost_samples - first.statistics.lost_samples;
    double scale = 100 * (taken + missed) / taken / (last.time - first.time);
    double walking = last.walking - first.walking, reading = last.reading - first.reading;
    printf("%4d %5lu %8.1f%% %8.1f%% %8.1f%% %9.1f µs %6.1f%% %8.1f%% %7.1f %6u KiB\n", cpus,
           frequency, scale * walking, scale * reading,
           scale * (last.all - first.all - walking - reading), walking / taken / MICROSECOND,
           100 * missed / (taken + missed),
           100.0 * last.statistics.complete_walks / last.statistics.walks,
           (double)last.statistics.frames / last.statistics.walks,
           (sampling.sample_stack_user + 8) >> 10);
    recorder_finish(recorder);
    recorder_destroy(recorder);
    sinks_finish(sinks);
    sinks_destroy(sinks);
}

// Usage: many_cpus [CPUS RATE]
int main(int argc, char **argv)
{
    // As in the command.
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TOP_PAD, 1 << 20);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_DESCRIPTORS, MOST_DESCRIPTORS});
    stack_end = (const char *)argv;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = capture, .sa_flags = SA_SIGINFO}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    descend(16);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);

    puts("           --- share of one CPU needed ---");
    puts("CPUs    Hz      main    reader    others  main, each    lost  complete  frames      "
         "stack");
    if (argc == 3)
        measure(MIN(strtol(argv[1], NULL, 10), MOST_CPUS), strtol(argv[2], NULL, 10));
    for (int i = 0; i < 4 && argc != 3; i++)
        measure(i % 2 ? MOST_CPUS : 64, i / 2 ? 999 : 99);
    return EXIT_SUCCESS;
}
