#include "symbol/waits.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"

// When a thread switches too often for each wait to get a stack, those that get one are a sample of
// the rest. That is trusted only among waits shorter than this.
#define SHORT_WAIT MILLISECOND

// A long wait is spread over time in steps of this, for every hundred threads.
#define TIMELINE_STEP (10 * MILLISECOND)

struct waiter {
    struct thread *thread;
    enum profile_state state; // PROFILE_RUNNING when no wait is open
    uint64_t began, charged_until;

    // The sampling clock runs a little longer than from one switch record to the next, which adds
    // up for a thread that switches often. This is its time between records, less its sampled time.
    int64_t balance;
    uint64_t running_since; // 0 if unknown

    uint64_t remainder[PROFILE_STATE_COUNT]; // nanoseconds short of a period
    uint64_t owed[PROFILE_STATE_COUNT];      // periods of short waits that had no stack

    bool has_stack;
    enum profile_end end;
    struct scribe_stack stack;
    uint32_t stack_id; // 0 until the scribe has it
    VECTOR(struct unwind_frame) user_frames;
    VECTOR(uint64_t) kernel_chain;
};

void waits_init(struct waits *waits, uint64_t period)
{
    *waits = (struct waits){.period = period};
}

static void free_waiter(struct waiter *waiter)
{
    vector_deinit(&waiter->user_frames);
    vector_deinit(&waiter->kernel_chain);
    free(waiter);
}

void waits_deinit(struct waits *waits)
{
    map_for_each (entry, &waits->waiters)
        free_waiter(entry->pointer);
    map_deinit(&waits->waiters);
}

void waits_set_scribe(struct waits *waits, struct scribe *scribe)
{
    waits->scribe = scribe;
    map_for_each (entry, &waits->waiters)
        ((struct waiter *)entry->pointer)->stack_id = 0;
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

static void add_sample(struct waits *waits, struct waiter *waiter, bool has_stack,
                       enum profile_state state, uint64_t periods, uint64_t time)
{
    if (!periods)
        return;
    if (has_stack && !waiter->stack_id)
        waiter->stack_id = scribe_add_stack(waits->scribe, waiter->thread, &waiter->stack);
    struct profile_sample sample = {
        .time = time,
        .stack = has_stack ? waiter->stack_id : 0,
        .state = state,
        .end = has_stack ? waiter->end : PROFILE_END_NOT_CAPTURED,
        .count = periods,
        .weight = periods,
    };
    scribe_add_sample(waits->scribe, waiter->thread, sample);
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
        add_sample(waits, waiter, waiter->has_stack, waiter->state, periods, from);
    }
}

static void settle(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    charge(waits, waiter, time);
    for (int state = 0; state < PROFILE_STATE_COUNT; state++) {
        add_sample(waits, waiter, false, state, waiter->owed[state], time);
        waiter->owed[state] = 0;
    }
}

static void close_wait(struct waiter *waiter)
{
    waiter->state = PROFILE_RUNNING;
    waiter->has_stack = false;
}

void waits_note_stack(struct waits *waits, struct thread *thread, const struct scribe_stack *stack,
                      enum profile_end end)
{
    struct waiter *waiter = waiter_of(waits, thread);
    waiter->user_frames.count = waiter->kernel_chain.count = 0;
    for (size_t i = 0; i < stack->user_depth; i++)
        vector_push(&waiter->user_frames, stack->user_frames[i]);
    for (size_t i = 0; i < stack->kernel_depth; i++)
        vector_push(&waiter->kernel_chain, stack->kernel_chain[i]);
    waiter->stack = *stack;
    waiter->stack.user_frames = waiter->user_frames.items;
    waiter->stack.kernel_chain = waiter->kernel_chain.items;
    waiter->stack_id = 0;
    waiter->end = end;
    waiter->state = PROFILE_RUNNING;
    waiter->has_stack = true;
}

void waits_begin(struct waits *waits, struct thread *thread, enum profile_state state,
                 uint64_t time)
{
    struct waiter *waiter = waiter_of(waits, thread);
    if (waiter->state != PROFILE_RUNNING && time > waiter->began + SHORT_WAIT)
        close_wait(waiter); // its end was lost
    waiter->balance = waiter->running_since ? waiter->balance + (time - waiter->running_since) : 0;
    waiter->running_since = 0;
    waiter->state = state;
    waiter->began = waiter->charged_until = time;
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
    if (time >= waiter->charged_until && time < waiter->began + SHORT_WAIT) {
        uint64_t *owed = &waiter->owed[waiter->state];
        *owed += take_periods(waits, waiter, time);
        if (waiter->has_stack) {
            add_sample(waits, waiter, true, waiter->state, *owed, time);
            *owed = 0;
        }
    }
    charge(waits, waiter, time);
    close_wait(waiter);
    waiter->running_since = time;
}

void waits_note_running(struct waits *waits, const struct thread *thread)
{
    struct waiter *waiter = map_get_pointer(&waits->waiters, thread->serial);
    if (!waiter)
        return;
    waiter->balance -= waits->period;
    close_wait(waiter); // its end must have been lost, if one is open
}

void waits_remove_thread(struct waits *waits, const struct thread *thread, uint64_t time)
{
    struct waiter *waiter = map_get_pointer(&waits->waiters, thread->serial);
    if (!waiter)
        return;
    settle(waits, waiter, time);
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

void waits_catch_up(struct waits *waits, uint64_t time)
{
    map_for_each (entry, &waits->waiters)
        settle(waits, entry->pointer, time);
}
