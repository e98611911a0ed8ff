// What the kernel reports about the target, free of perf_event's layouts.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define EVENT_MAX_REGISTERS 32

enum event_kind {
    EVENT_SAMPLE,

    // About processes.
    EVENT_MAPPING, // of executable memory
    EVENT_EXEC,
    EVENT_RENAME,
    EVENT_FORK, // of a process or a thread
    EVENT_EXIT,

    // In wall-clock mode.
    EVENT_SWITCH_STACK,  // comes just before the EVENT_SWITCH_OUT that it belongs to, if at all
    EVENT_BLOCKED_STACK, // read from outside; true if its thread stayed off the CPU meanwhile
    EVENT_SWITCH_OUT,
    EVENT_SWITCH_IN,

    // What went unseen.
    EVENT_LOST, // `amount` records of any kind
    EVENT_THROTTLE,
    EVENT_UNTHROTTLE,
};

struct event_registers {
    uint64_t pc, stack_pointer;
    bool has_only_these;                   // and no other of `general`
    uint64_t general[EVENT_MAX_REGISTERS]; // by DWARF number
};

// What came of reading a thread's memory as it was at its sample.
enum hold_outcome {
    HOLD_NOT_TRIED, // it was not yet known to be needed there
    HOLD_DONE,
    HOLD_LATE,         // the thread may have run on first
    HOLD_EXCLUDED,     // we may not run on that CPU
    HOLD_UNREADABLE,   // this user may not read its memory
    HOLD_BUSY,         // another thread of its process was being read, or too many readings await
    HOLD_TIMED_OUT,    // there was too much to read
    HOLD_INCONSISTENT, // its runtime was in the middle of changing what was read
    HOLD_OUTCOME_COUNT,
};

struct event_sample {
    uint64_t period; // of EVENT_BLOCKED_STACK: the time since its thread last had a chance of one
    uint32_t reading_time; // of EVENT_BLOCKED_STACK: how long before `time` the reading began
    uint64_t cgroup;       // its id; 0 for the root, or if not asked for
    const struct event_registers *registers;   // of user space; null if not asked for, or none
    const uint64_t *kernel_chain, *user_chain; // leaf first
    const uint8_t *stack;                      // from the stack pointer up
    uint32_t kernel_depth, user_depth;
    uint32_t stack_size;
    uint32_t trimmed_size; // what the kernel copied beyond that, which holds no frame
    const uint8_t *held;   // what the sampler's inspector read, if that may be believed
    uint32_t held_size;
    uint32_t held_time;  // how long after `time` it was done
    uint8_t hold;        // enum hold_outcome
    bool is_chain_full;  // the kernel follows no more frames than it has
    bool is_stack_short; // the copy stopped at a page that was not there
};

struct event_mapping {
    uint64_t start, size, offset;
    dev_t device;
    ino_t inode;
    const char *path;
    bool is_writable;
};

struct event {
    enum event_kind kind;
    uint32_t sequence; // orders events of equal time
    uint32_t pid, tid;
    uint64_t time;
    uint64_t source; // tells apart the kernel's events, should two of them watch one thread
    uint32_t ring;
    union {
        struct event_sample sample;
        struct event_mapping mapping;
        char name[16]; // after an exec or a rename
        struct {
            uint32_t pid, tid;
        } parent;
        bool is_preempted;
        uint64_t amount;
    };
};

static inline bool event_has_stack(const struct event *event)
{
    return event->kind == EVENT_SAMPLE || event->kind == EVENT_SWITCH_STACK ||
           event->kind == EVENT_BLOCKED_STACK;
}

// 0 if the thread has no user space.
static inline uint64_t event_user_pc(const struct event_sample *sample)
{
    if (sample->registers)
        return sample->registers->pc;
    return sample->user_depth ? sample->user_chain[0] : 0;
}
