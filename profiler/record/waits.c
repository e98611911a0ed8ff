#include "record/waits.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"
#include "sample/sampling.h"

// Class N holds the waits of up to 4^(N+1) microseconds. A wait without a stack is stood for by one
// of its own class. From LONG_SLEEP on, visits find sleeps with a chance in proportion to length.
enum {
    LONG_SLEEP = 4,
    CLASS_COUNT = 10,
};

// Time is owed for this long at most. And a wait this long that got no stack was not left out by
// chance, so no other wait can stand for it.
#define LONGEST_DEBT (400 * MILLISECOND)

// A long wait is spread over time in steps of this, for every hundred threads.
#define TIMELINE_STEP (10 * MILLISECOND)

struct wait_class {
    uint32_t owed;       // periods
    uint32_t uncaptured; // waits, since the last that had a stack
    uint64_t remainder;  // nanoseconds
    uint32_t last_stack; // that was charged what was owed, or 0
    enum profile_end last_end;
};

struct waiter {
    struct thread *thread;
    enum profile_state state; // PROFILE_RUNNING when no wait is open
    uint64_t began, charged_until;
    uint64_t released; // when its last sample's holder was done

    // The sampling clock runs a little longer than from one switch record to the next, which adds
    // up for a thread that switches often. This is its time between records, less its sampled time.
    int64_t balance;
    uint64_t running_since; // 0 if unknown

    uint64_t remainder[PROFILE_STATE_COUNT]; // nanoseconds short of a period
    struct wait_class classes[PROFILE_STATE_COUNT][CLASS_COUNT];

    bool has_stack;
    uint64_t visit_interval; // 0 if the stack was taken at the switch
    struct call_stack stack;
    uint32_t stack_id;    // 0 until the builder has it
    struct buffer frames; // that `stack` points at
};

void waits_init(struct waits *waits, uint64_t period)
{
    *waits = (struct waits){.period = period};
}

static void free_waiter(struct waiter *waiter)
{
    buffer_deinit(&waiter->frames);
    free(waiter);
}

void waits_deinit(struct waits *waits)
{
    map_for_each (entry, &waits->waiters)
        free_waiter(entry->pointer);
    map_deinit(&waits->waiters);
}

void waits_set_builder(struct waits *waits, struct profile_builder *builder)
{
    waits->builder = builder;
    map_for_each (entry, &waits->waiters) {
        struct waiter *waiter = entry->pointer;
        waiter->stack_id = 0;
        memset(waiter->classes, 0, sizeof waiter->classes);
    }
}

static struct waiter *waiter_of(struct waits *waits, struct thread *thread)
{
    struct waiter *waiter = map_get_pointer(&waits->waiters, thread->serial);
    if (!waiter) {
        waiter = must_allocate(1, sizeof *waiter);
        waiter->thread = thread;
        // Starting anywhere in the period, brief threads get their share on average.
        array_for_each (remainder, waiter->remainder)
            *remainder = hash_number(thread->serial) % waits->period;
        map_put_pointer(&waits->waiters, thread->serial, waiter);
    }
    return waiter;
}

static void add_sample(struct waits *waits, const struct waiter *waiter, uint32_t stack,
                       enum profile_end end, enum profile_state state, uint64_t periods,
                       uint64_t time)
{
    struct profile_sample sample = {
        .time = time,
        .stack = stack,
        .state = state,
        .end = end,
        .count = periods,
        .weight = periods,
    };
    if (periods && !waits->is_paused)
        profile_builder_add_sample(waits->builder, waiter->thread, sample);
}

static void add_to_open_wait(struct waits *waits, struct waiter *waiter, uint64_t periods,
                             uint64_t time)
{
    if (periods && waiter->has_stack && !waiter->stack_id)
        waiter->stack_id =
            profile_builder_add_stack(waits->builder, waiter->thread, &waiter->stack);
    add_sample(waits, waiter, waiter->has_stack ? waiter->stack_id : 0,
               waiter->has_stack ? waiter->stack.end : PROFILE_END_NOT_CAPTURED, waiter->state,
               periods, time);
}

static uint64_t take_periods(const struct waits *waits, struct waiter *waiter, uint64_t until)
{
    uint64_t total = waiter->remainder[waiter->state] + (until - waiter->charged_until);
    waiter->remainder[waiter->state] = total % waits->period;
    waiter->charged_until = until;
    return total / waits->period;
}

static void charge(struct waits *waits, struct waiter *waiter, uint64_t until)
{
    uint64_t step = MAX(TIMELINE_STEP * (1 + waits->waiters.count / 100), waits->period);
    while (waiter->state != PROFILE_RUNNING && waiter->charged_until < until) {
        uint64_t from = waiter->charged_until;
        uint64_t periods = take_periods(waits, waiter, MIN(from + step, until));
        add_to_open_wait(waits, waiter, periods, from);
    }
}

static uint64_t class_limit(size_t index)
{
    return MICROSECOND << 2 * (index + 1);
}

static size_t class_of(uint64_t length)
{
    size_t index = 0;
    while (index < CLASS_COUNT - 1 && length > class_limit(index))
        index++;
    return index;
}

// How much of what its class owes goes to a wait that has a stack. Visits find waits in proportion
// to their length. Stacks at switches come by count, so each stands for waits that are as long as
// it is.
static uint64_t share_of_debt(const struct waits *waits, const struct waiter *waiter, size_t index,
                              struct wait_class *class, uint64_t length)
{
    uint64_t represented = class->uncaptured * length + class->remainder;
    class->uncaptured = 0;
    if (waiter->visit_interval)
        return class->owed;
    if (waiter->state == PROFILE_SLEEPING && index >= LONG_SLEEP)
        return 0;
    class->remainder = represented % waits->period;
    return MIN(class->owed, represented / waits->period);
}

static void charge_ended_wait(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    uint64_t length = time - waiter->began;
    size_t index = class_of(length);
    struct wait_class *class = &waiter->classes[waiter->state][index];
    // A partial stack is dropped, since visits give whole ones for sleeps of this length.
    if (waiter->state == PROFILE_SLEEPING && index >= LONG_SLEEP && length < LONGEST_DEBT &&
        class->last_stack && !waiter->visit_interval && call_stack_is_partial(&waiter->stack))
        waiter->has_stack = false;
    uint64_t share = waiter->has_stack ? share_of_debt(waits, waiter, index, class, length) : 0;
    add_to_open_wait(waits, waiter, share, waiter->stack.time);
    class->owed -= share;
    // A visited wait has been given the time before its first visit, so it gives up that after its
    // last.
    if (waiter->has_stack && waiter->visit_interval)
        charge(waits, waiter, time - (time - waiter->stack.time) % waiter->visit_interval);
    else if (waiter->has_stack || length >= LONGEST_DEBT)
        charge(waits, waiter, time);
    else
        class->uncaptured++;
    if (waiter->has_stack && waiter->stack_id && (share || waiter->visit_interval)) {
        class->last_stack = waiter->stack_id;
        class->last_end = waiter->stack.end;
    }
    class->owed += take_periods(waits, waiter, MAX(time, waiter->charged_until));
}

static void settle(struct waits *waits, struct waiter *waiter, uint64_t time, bool is_last)
{
    if (waiter->state != PROFILE_RUNNING && is_last && time >= waiter->began)
        charge_ended_wait(waits, waiter, time);
    else if (waiter->has_stack || time >= waiter->began + LONGEST_DEBT)
        charge(waits, waiter, time);
    for (int state = 0; state < PROFILE_STATE_COUNT; state++) {
        array_for_each (class, waiter->classes[state]) {
            if (!is_last && class->owed * waits->period < LONGEST_DEBT)
                continue;
            add_sample(waits, waiter, class->last_stack,
                       class->last_stack ? class->last_end : PROFILE_END_NOT_CAPTURED, state,
                       class->owed, time);
            class->owed = 0;
        }
    }
}

static void close_wait(struct waiter *waiter)
{
    waiter->state = PROFILE_RUNNING;
    waiter->has_stack = false;
}

static void keep_stack(struct waiter *waiter, const struct call_stack *stack,
                       uint64_t visit_interval)
{
    size_t user = stack->user_depth * sizeof *stack->user_frames;
    size_t script = stack->script_depth * sizeof *stack->script_frames;
    waiter->frames.size = 0;
    buffer_append(&waiter->frames, stack->user_frames, user);
    buffer_append(&waiter->frames, stack->script_frames, script);
    buffer_append(&waiter->frames, stack->kernel_chain, stack->kernel_depth * sizeof(uint64_t));
    buffer_append(&waiter->frames, stack->script_text, stack->script_text_size);
    const char *copy = buffer_text(&waiter->frames);
    waiter->stack = *stack;
    waiter->stack.user_frames = (const void *)copy;
    waiter->stack.script_frames = (const void *)(copy + user);
    waiter->stack.kernel_chain = (const void *)(copy + user + script);
    waiter->stack.script_text = copy + waiter->frames.size - stack->script_text_size;
    waiter->stack_id = 0;
    waiter->has_stack = true;
    waiter->visit_interval = visit_interval;
}

void waits_note_stack(struct waits *waits, struct thread *thread, const struct call_stack *stack)
{
    struct waiter *waiter = waiter_of(waits, thread);
    waiter->state = PROFILE_RUNNING;
    keep_stack(waiter, stack, 0);
}

bool waits_need_stack(const struct waits *waits, const struct thread *thread, uint64_t time)
{
    const struct waiter *waiter = map_get_pointer(&waits->waiters, thread->serial);
    return waiter && waiter->state == PROFILE_SLEEPING && waiter->began <= time &&
           (!waiter->has_stack || call_stack_is_partial(&waiter->stack));
}

void waits_note_visit(struct waits *waits, struct thread *thread, const struct call_stack *stack,
                      uint64_t interval)
{
    struct waiter *waiter = waiter_of(waits, thread);
    // Only the stack from the switch can have the kernel's part.
    struct call_stack visited = *stack;
    struct buffer earlier = waiter->frames;
    waiter->frames = (struct buffer){0};
    if (waiter->has_stack) {
        visited.kernel_chain = waiter->stack.kernel_chain;
        visited.kernel_depth = waiter->stack.kernel_depth;
    }
    keep_stack(waiter, &visited, MAX(interval, 1));
    buffer_deinit(&earlier);
}

void waits_begin(struct waits *waits, struct thread *thread, enum profile_state state,
                 uint64_t time)
{
    struct waiter *waiter = waiter_of(waits, thread);
    if (waiter->state != PROFILE_RUNNING && time > waiter->began + MILLISECOND)
        close_wait(waiter); // its end was lost, unless this is the same switch seen twice
    waiter->balance = waiter->running_since ? waiter->balance + (time - waiter->running_since) : 0;
    waiter->running_since = 0;
    waiter->state = state;
    waiter->began = time;
    waiter->charged_until = state == PROFILE_RUNNABLE && time < waiter->released
                                ? waiter->released + SAMPLER_RELEASE_TIME
                                : time;
}

void waits_end(struct waits *waits, const struct thread *thread, uint64_t time)
{
    struct waiter *waiter = map_get_pointer(&waits->waiters, thread->serial);
    if (!waiter || waiter->state == PROFILE_RUNNING)
        return;
    if (waiter->balance < 0 && time > waiter->charged_until) {
        uint64_t sampled_already = MIN((uint64_t)-waiter->balance, time - waiter->charged_until);
        waiter->charged_until += sampled_already;
        waiter->balance += sampled_already;
    }
    if (time >= waiter->began)
        charge_ended_wait(waits, waiter, time);
    close_wait(waiter);
    waiter->running_since = time;
}

void waits_note_running(struct waits *waits, struct thread *thread, uint64_t released)
{
    struct waiter *waiter = waiter_of(waits, thread);
    waiter->released = released;
    waiter->balance -= waits->period;
    close_wait(waiter); // its end must have been lost, if one is open
}

void waits_remove_thread(struct waits *waits, const struct thread *thread, uint64_t time)
{
    struct waiter *waiter = map_get_pointer(&waits->waiters, thread->serial);
    if (!waiter)
        return;
    settle(waits, waiter, time, true);
    map_remove(&waits->waiters, thread->serial);
    free_waiter(waiter);
}

void waits_keep_only(struct waits *waits, const struct map *pids)
{
    map_for_each (entry, &waits->waiters) {
        struct waiter *waiter = entry->pointer;
        if (!map_get(pids, waiter->thread->process->pid))
            close_wait(waiter);
    }
}

void waits_catch_up(struct waits *waits, uint64_t time, bool is_last)
{
    map_for_each (entry, &waits->waiters)
        settle(waits, entry->pointer, time, is_last);
}

void waits_set_paused(struct waits *waits, bool is_paused, uint64_t time)
{
    if (is_paused != waits->is_paused)
        waits_catch_up(waits, time, true);
    waits->is_paused = is_paused;
}
