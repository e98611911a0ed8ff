#include "machine.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "../unit/named_binary.h"
#include "../unit/testing.h"
#include "base/clock.h"
#include "process/procfs.h"
#include "sample/decode.h"

struct sampler {
    struct sampler_setup setup;
    struct map processes;
    int descriptor;
};

static uint64_t origin, date_origin;
static _Atomic uint64_t now;
static struct round gathering, ready;
static bool is_ready;
static uint64_t lost_samples;

// ---- The clock ----

uint64_t clock_read(clockid_t clock)
{
    return clock == CLOCK_REALTIME ? date_origin + (now - origin) : now;
}

uint64_t machine_time(double milliseconds)
{
    return origin + (uint64_t)(milliseconds * MILLISECOND + 0.5);
}

static void empty(struct round *round)
{
    vector_deinit(&round->events);
    arena_deinit(&round->storage);
    *round = (struct round){0};
}

// The clock is an hour ahead of the real one, so that no wait for another thread times out.
void machine_reset(void)
{
    struct timespec real, date;
    clock_gettime(CLOCK_MONOTONIC, &real);
    clock_gettime(CLOCK_REALTIME, &date);
    now = origin = clock_from_timespec(real) + 3600 * SECOND;
    date_origin = clock_from_timespec(date) + 3600 * SECOND;
    empty(&gathering);
    empty(&ready);
    is_ready = false;
    lost_samples = 0;
    run_shell("rm -rf proc && mkdir -p proc/self && echo %d >proc/self/stat", getpid());
    procfs_root = "proc";
}

// ---- The sampler ----

void machine_add_event(double milliseconds, struct event event)
{
    event.time = machine_time(milliseconds);
    decode_detach(&event, &gathering.storage);
    vector_push(&gathering.events, event);
}

void machine_lose_records(uint64_t samples)
{
    gathering.has_gap = true;
    lost_samples += samples;
}

void machine_end_round(double milliseconds)
{
    assert_false(is_ready);
    empty(&ready);
    ready = gathering;
    gathering = (struct round){0};
    now = ready.horizon = machine_time(milliseconds);
    is_ready = true;
}

struct sampler *sampler_create(const struct sampler_options *options, struct error *error)
{
    (void)options, (void)error;
    struct sampler *sampler = must_allocate(1, sizeof *sampler);
    sampler->setup = (struct sampler_setup){.frequency = 1000, .period = MILLISECOND};
    sampler->descriptor = eventfd(0, EFD_CLOEXEC);
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    close(sampler->descriptor);
    map_deinit(&sampler->processes);
    free(sampler);
}

bool sampler_start(struct sampler *sampler, const struct sampler_target *target,
                   struct error *error)
{
    (void)error;
    for (size_t i = 0; target->kind == TARGET_PROCESSES && i < target->pid_count; i++)
        map_put(&sampler->processes, target->pids[i], SAMPLER_ATTACHED);
    return true;
}

const struct round *sampler_next_round(struct sampler *sampler)
{
    (void)sampler;
    bool was_ready = is_ready;
    is_ready = false;
    return was_ready ? &ready : NULL;
}

struct sampler_totals sampler_totals(struct sampler *sampler, bool asks_kernel)
{
    (void)sampler, (void)asks_kernel;
    return (struct sampler_totals){.lost_samples = lost_samples};
}

const struct sampler_setup *sampler_setup(const struct sampler *sampler)
{
    return &sampler->setup;
}

const struct map *sampler_processes(const struct sampler *sampler)
{
    return &sampler->processes;
}

int sampler_descriptor(const struct sampler *sampler)
{
    return sampler->descriptor;
}

// The script decides what comes, and when.

void sampler_stop(struct sampler *sampler)
{
    (void)sampler;
}

void sampler_set_prompt(struct sampler *sampler, bool is_prompt)
{
    (void)sampler, (void)is_prompt;
}

void sampler_hurry(struct sampler *sampler)
{
    (void)sampler;
}

void sampler_set_inspected(struct sampler *sampler, size_t processes)
{
    (void)sampler, (void)processes;
}

void sampler_note_blocked(struct sampler *sampler, pid_t pid, pid_t tid)
{
    (void)sampler, (void)pid, (void)tid;
}

// ---- /proc ----

void machine_write_proc(pid_t tid, const char *name, const char *format, ...)
{
    AUTO_FREE char *path = must_format("proc/%d/%s", tid, name);
    AUTO_FCLOSE FILE *file = must_have(fopen(path, "we"));
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
}

void machine_show_process(pid_t pid, const char *name, char state)
{
    run_shell("mkdir -p proc/%d/task/%d", pid, pid);
    machine_write_proc(pid, "status", "Name:\t%s\nState:\t%c\nTgid:\t%d\nUid:\t%d\nGid:\t%d\n",
                       name, state, pid, geteuid(), getegid());
}

void machine_hide_process(pid_t pid)
{
    run_shell("rm -r proc/%d", pid);
}

void machine_write_memory(pid_t pid, uint64_t address, const void *bytes, size_t size)
{
    AUTO_FREE char *path = must_format("proc/%d/mem", pid);
    AUTO_CLOSE int memory = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(pwrite(memory, bytes, size, address), size);
}
