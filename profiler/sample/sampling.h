// What is asked of the sampler, and what it gives back.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/vector.h"
#include "sample/counter.h"
#include "sample/event.h"

// The most that a perf_event record has room for.
#define SAMPLER_MAX_STACK_SIZE 65528

// The most frames that the kernel is asked to follow. It normally allows 127.
#define SAMPLER_MAX_CHAIN 1024

#define SAMPLER_DEFAULT_FREQUENCY 999
#define SAMPLER_MAX_FREQUENCY 100000 // the kernel's timers go no faster

// With the last piece and the proof, a thread is then held for less than 4 ms.
#define SAMPLER_LONGEST_READING (3 * MILLISECOND)

// From a holder's last look at the clock until it has left the CPU.
#define SAMPLER_RELEASE_TIME (5 * MICROSECOND)

// Reads more of a thread than the kernel copies, while that thread is held or blocked. These are
// called on the sampler's threads, several at once.
struct inspector {
    bool (*wants)(void *context, pid_t pid);

    // Appends to `out` what becomes the sample's `held`. Must return by `deadline`.
    enum hold_outcome (*read)(void *context, const struct event *sample, uint64_t deadline,
                              struct buffer *out);

    void *context;
};

struct sampler_options {
    const struct counter *counter;
    uint64_t frequency;    // 0 for the default
    bool wants_stack;      // registers, and a copy of the stack
    bool wants_user_chain; // the kernel's walk of the frame pointers
    uint32_t stack_size;   // 0 for as much as the rings allow
    bool is_wall_clock;    // also report context switches
    uint64_t delay;        // how long events may wait, unless a `struct pace` says otherwise; or 0
    struct inspector inspector; // may be zeroed
};

// What the kernel granted.
struct sampler_setup {
    uint64_t frequency;
    bool is_rate_limited; // to less than the default, by the kernel
    uint64_t period;      // nanoseconds, or 0 if the counter is no clock
    size_t ring_size, cpu_count;
    uint32_t stack_size;
    bool is_stack_reduced;   // because the rings are small
    bool is_short_of_memory; // they are small because this user may lock no more
    bool has_kernel;
    bool is_wall_clock, has_switch_stacks;
    bool can_hold, has_real_time_holders;
    bool has_lost_total; // or else losses at the very end go uncounted
};

struct sampler_target {
    enum {
        TARGET_COMMAND,   // one child, from its next exec
        TARGET_PROCESSES, // with their threads and descendants
        TARGET_CGROUP,
        TARGET_MACHINE,
    } kind;
    const pid_t *pids;
    size_t pid_count;
    const char *cgroup; // a directory; the text must outlive the sampler
};

// Every event that happened after the last round's horizon and up to this one's.
struct round {
    VECTOR(struct event) events;
    uint64_t horizon;
    bool has_gap; // records other than samples may be missing

    // Private.
    struct arena storage; // holds all that the events point at
    size_t size;
    struct round *next;
};

struct sampler_totals {
    uint64_t counted;         // by the counter itself; 0 if that means nothing for this target
    uint64_t multiplexed;     // an estimate of what it missed while others had the hardware counter
    uint64_t lost_samples;    // in the kernel
    uint64_t dropped_samples; // for want of room in the queue
    uint64_t sample_bytes;    // that samples took in the rings
    uint64_t throttled_time;
    uint64_t short_thread_time; // at most, from each ended thread's last sample to its end
    int cgroup_failure; // the errno of the last failure to follow a cgroup that was made again
};

enum {
    SAMPLER_ATTACHED = 1,
    SAMPLER_REFUSED,
};
