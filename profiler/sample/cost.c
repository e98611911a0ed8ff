#include "sample/cost.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"

#define SPIN_TIME (50 * MILLISECOND)
#define SHORTEST_GAP 400 // nanoseconds; many times one reading of the clock

struct gap {
    uint64_t start, end;
};

struct gap_log {
    size_t count;
    struct gap gaps[32 << 10];
};

static void watch_clock(struct gap_log *log)
{
    uint64_t last = clock_now(), end = last + SPIN_TIME;
    while (last < end && log->count < ARRAY_LENGTH(log->gaps)) {
        uint64_t now = clock_now();
        if (now - last > SHORTEST_GAP)
            log->gaps[log->count++] = (struct gap){last, now};
        last = now;
    }
}

// Asking for its frame's address makes it keep a frame pointer, however it is compiled.
static __attribute__((noinline)) void descend(size_t depth, struct gap_log *log)
{
    if (depth > 1)
        descend(depth - 1, log);
    else
        watch_clock(log);
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)) : "memory");
}

static _Noreturn void run_child(size_t chain_depth, struct gap_log *log)
{
    char ballast[SAMPLER_MAX_STACK_SIZE];
    explicit_bzero(ballast, sizeof ballast);
    explicit_bzero(log, sizeof *log);
    raise(SIGSTOP);
    descend(chain_depth, log);
    _exit(0);
}

static int compare_time_to_gap(const void *time, const void *item)
{
    const struct gap *gap = item;
    return (*(const uint64_t *)time > gap->end) - (*(const uint64_t *)time < gap->start);
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

// 0 if no gap holds a sample.
static uint64_t median_sampled_gap(struct sampler *sampler, const struct gap_log *log)
{
    VECTOR(uint64_t) lengths = {0};
    for (const struct round *round; (round = sampler_next_round(sampler));) {
        vector_for_each (event, &round->events) {
            const struct gap *gap =
                bsearch(&event->time, log->gaps, log->count, sizeof *gap, compare_time_to_gap);
            if (gap && event->kind == EVENT_SAMPLE)
                vector_push(&lengths, gap->end - gap->start);
        }
    }
    vector_sort(&lengths, compare_numbers);
    uint64_t median = lengths.count ? lengths.items[lengths.count / 2] : 0;
    vector_deinit(&lengths);
    return median;
}

static bool sample_child(struct sampler *sampler, size_t chain_depth, struct gap_log *log,
                         struct error *error)
{
    pid_t child = fork();
    if (child < 0)
        return error_set(error, "cannot fork: %m");
    if (child == 0)
        run_child(chain_depth, log);
    waitpid(child, NULL, WUNTRACED);
    struct sampler_target target = {TARGET_PROCESSES, &child, 1, NULL};
    bool is_started = sampler_start(sampler, &target, error);
    kill(child, is_started ? SIGCONT : SIGKILL);
    waitpid(child, NULL, 0);
    sampler_stop(sampler);
    return is_started;
}

bool cost_measure(const struct sampler_options *options, size_t chain_depth, uint64_t *nanoseconds,
                  struct error *error)
{
    struct gap_log *log =
        mmap(NULL, sizeof *log, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (log == MAP_FAILED)
        return error_set(error, "cannot map memory: %m");
    struct sampler_options steady = *options;
    steady.frequency = 0;
    struct sampler *sampler = sampler_create(&steady, error);
    bool is_sampled = sampler && sample_child(sampler, chain_depth, log, error);
    *nanoseconds = is_sampled ? median_sampled_gap(sampler, log) : 0;
    sampler_destroy(sampler);
    munmap(log, sizeof *log);
    return is_sampled;
}
