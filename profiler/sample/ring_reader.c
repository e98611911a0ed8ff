#include "sample/ring_reader.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "sample/blocked.h"
#include "sample/decode.h"
#include "sample/holding.h"
#include "sample/pace.h"
#include "sample/stack_trim.h"
#include "sample/switch_budget.h"

// The rings are emptied at least this often, since binaries and generated code must be read while
// their process still lives. Waking is half of this thread's cost, so it slows down once nothing
// but samples of native code has come for a while.
#define TICK (20 * MILLISECOND)
#define CALM_TICK (40 * MILLISECOND)
#define CALM_AFTER (250 * MILLISECOND)

// At first it is quicker, since samples are lost to a process until it is found to need holding.
#define STARTING_TICK (4 * MILLISECOND)
#define STARTING_TIME (40 * MILLISECOND)

// So it is when generated code first appears: a short program's names go with its memory.
#define EAGER_TICK (2 * MILLISECOND)
#define EAGER_TIME (300 * MILLISECOND)

#define LONGEST_ALERT_DELAY (200 * MICROSECOND)

// Mere samples are left to gather for this long, or up to this size, unless the other side wants
// them at once. Handling many together saves it wake-ups, and keeps its caches warm.
#define GATHERING_TIME (350 * MILLISECOND)
#define GATHERING_SIZE (2 << 20)

// Past this, samples are dropped; past twice this, everything is.
#define QUEUE_LIMIT (48 << 20)

// Where switches bring no stacks, blocked threads are visited this often, or once a period if that
// is longer. Reading a stack takes some 15 µs, so this many a second take a twentieth of a CPU.
#define VISITING_TICK (2 * MILLISECOND)
#define READING_RATE 4000

struct ring_reader {
    struct plan *plan;
    struct attachment *attachment;
    pthread_t thread;
    bool is_running;
    int alert, round_signal; // eventfds; the first has the rings emptied at once

    pthread_mutex_t lock; // guards the queue, and `found_blocked`
    struct round *first, **last;
    VECTOR(struct event) found_blocked;
    atomic_size_t queued_size;
    atomic_uint_least64_t dropped_samples, sample_bytes;

    atomic_bool is_prompt, is_stopping, has_found_full, has_new_inspected;
    atomic_size_t inspected;
    atomic_uint_least64_t eager_until;
    atomic_int wakeup;

    // The thread's own.
    struct round *gathering;
    bool is_urgent;
    uint64_t start_time, horizon, last_delivery, last_urgent;
    struct seen_thread {
        uint64_t tid, stack_end;
    } threads[1024]; // by tid, wrapping around
    struct pace pace;
    struct switch_budget budget;
    uint64_t switches, switch_stacks; // since the budget was last updated
    struct blocked_threads blocked;
    uint64_t visit_time; // when the last visits ended
    struct holding holding;
    struct stack_trimmer trimmer;
    uint64_t scratch[RING_MAX_RECORD / sizeof(uint64_t)];
};

// A thread that is new here may be of a process that has yet to be looked at. And a thread's copies
// all end at the top of its stack, or else it may need holding. Neither should wait.
static bool is_news(struct ring_reader *reader, const struct event *event)
{
    const struct event_sample *sample = &event->sample;
    struct seen_thread *known = &reader->threads[event->tid % ARRAY_LENGTH(reader->threads)];
    struct seen_thread earlier = *known;
    known->tid = event->tid;
    if (sample->registers)
        known->stack_end =
            sample->is_stack_short ? sample->registers->stack_pointer + sample->stack_size : 0;
    if (pace_delay(&reader->pace, event->time))
        return known->tid != earlier.tid && pace_note_thread(&reader->pace, event);
    return known->tid != earlier.tid || known->stack_end != earlier.stack_end || reader->is_prompt;
}

static void keep_event(void *context, struct event *event)
{
    struct ring_reader *reader = context;
    struct round *round = reader->gathering;
    bool has_stack = event_has_stack(event);
    if (reader->queued_size + round->size >= (has_stack ? QUEUE_LIMIT : 2 * QUEUE_LIMIT)) {
        reader->dropped_samples += event->kind == EVENT_SAMPLE;
        round->has_gap |= !has_stack;
        return;
    }
    if (has_stack)
        reader->is_urgent |= is_news(reader, event);
    else if (event->kind < EVENT_SWITCH_STACK)
        reader->is_urgent |= pace_note_event(&reader->pace, event);
    if (!has_stack && reader->is_urgent)
        reader->last_urgent = round->horizon;
    event->sequence = round->events.count;
    if (has_stack)
        stack_trim(&reader->trimmer, event);
    decode_detach(event, &round->storage);
    vector_push(&round->events, *event);
    round->size = round->events.count * sizeof *event + round->storage.size;
}

// Leaves records after the horizon in the ring. What a record depends on, such as the mapping under
// a sample, was written before that record's time, so it is always in the same round or an earlier.
static void drain_ring(struct ring_reader *reader, struct channel *channel, struct ring *ring,
                       struct round *round)
{
    const struct perf_event_header *record;
    for (; (record = ring_peek(ring, reader->scratch)); ring_consume(ring, record)) {
        struct event event;
        struct event_registers registers;
        if (!decode_record(&channel->attributes, record, record->size, &event, &registers))
            continue;
        if (event.time > round->horizon)
            return;
        event.ring = ring - channel->rings.items;
        if (channel == &reader->plan->switch_stacks) {
            if (event.kind != EVENT_SAMPLE)
                continue;
            event.kind = EVENT_SWITCH_STACK;
            reader->switch_stacks++;
        } else if (event.kind == EVENT_SAMPLE) {
            reader->sample_bytes += record->size;
            holding_take_sample(&reader->holding, &event);
        } else if ((event.kind == EVENT_SWITCH_OUT || event.kind == EVENT_SWITCH_IN) &&
                   !reader->plan->setup.is_wall_clock) {
            continue; // it was for a holder
        }
        reader->switches += event.kind == EVENT_SWITCH_OUT;
        blocked_threads_note(&reader->blocked, &event);
        keep_event(reader, &event);
    }
}

static void limit_switch_stacks(struct ring_reader *reader, uint64_t elapsed)
{
    struct switch_budget before = reader->budget;
    switch_budget_spend(&reader->budget, reader->switches, reader->switch_stacks, elapsed);
    reader->switches = reader->switch_stacks = 0;
    if (reader->budget.is_sparse != before.is_sparse)
        attachment_set_sparse(reader->attachment, reader->budget.is_sparse);
    vector_for_each (ring, &reader->plan->switch_stacks.rings)
        if (reader->budget.is_paused != before.is_paused)
            ring_pause(ring, reader->budget.is_paused);
}

// Comes straight after a drain, when it is best known which threads are blocked.
static void visit_blocked(struct ring_reader *reader, uint64_t elapsed)
{
    pthread_mutex_lock(&reader->lock);
    vector_for_each (event, &reader->found_blocked)
        blocked_threads_ask(&reader->blocked, event);
    reader->found_blocked.count = 0;
    pthread_mutex_unlock(&reader->lock);
    blocked_threads_visit(&reader->blocked, 1 + READING_RATE * MIN(elapsed, TICK) / SECOND,
                          keep_event, reader);
    if (reader->gathering->events.count)
        reader->visit_time = vector_last(&reader->gathering->events).time;
}

static void drain(struct ring_reader *reader, bool is_last)
{
    struct round *round = reader->gathering;
    uint64_t now = clock_now();
    round->horizon = MAX(is_last ? now : holding_horizon(&reader->holding, now), reader->horizon);
    round->horizon = MAX(round->horizon, reader->visit_time);
    vector_for_each (ring, &reader->plan->samples.rings)
        if (ring_is_full(ring))
            reader->has_found_full = true;
    struct channel *channels[] = {&reader->plan->switch_stacks, &reader->plan->samples};
    array_for_each (channel, channels)
        vector_for_each (ring, &(*channel)->rings)
            drain_ring(reader, *channel, ring, round);
    if (reader->plan->setup.has_switch_stacks)
        limit_switch_stacks(reader, round->horizon - reader->horizon);
    reader->horizon = round->horizon;

    // A short run should not spend most of its time gathering.
    uint64_t wait = MIN(GATHERING_TIME, (round->horizon - reader->start_time) / 3);
    if (reader->is_prompt && reader->pace.delay)
        wait = MIN(wait, reader->pace.delay);
    if (!reader->is_urgent && !is_last && round->size < GATHERING_SIZE &&
        round->horizon < reader->last_delivery + wait)
        return;
    reader->gathering = must_allocate(1, sizeof *reader->gathering);
    reader->is_urgent = false;
    reader->last_delivery = round->horizon;
    reader->queued_size += round->size;
    pthread_mutex_lock(&reader->lock);
    *reader->last = round;
    reader->last = &round->next;
    pthread_mutex_unlock(&reader->lock);
    eventfd_write(reader->round_signal, 1);
}

static uint64_t choose_pause(const struct ring_reader *reader)
{
    const struct sampler_setup *setup = &reader->plan->setup;
    if (setup->is_wall_clock &&
        (reader->budget.is_sparse || !setup->has_switch_stacks || reader->inspected)) {
        uint64_t mean = MIN(MAX(VISITING_TICK, setup->period), TICK);
        return mean / 2 + hash_number(reader->horizon) % mean;
    }
    if (reader->horizon < reader->eager_until)
        return EAGER_TICK;
    if (reader->horizon < reader->start_time + STARTING_TIME)
        return STARTING_TICK;
    // A holder raises an alert at the first sample of any new process.
    uint64_t delay = pace_delay(&reader->pace, reader->horizon);
    if (delay > CALM_TICK && holding_has_all_rings(&reader->holding))
        return MIN(delay, GATHERING_TIME);
    bool is_calm =
        delay || (!reader->is_prompt && reader->horizon > reader->last_urgent + CALM_AFTER);
    return is_calm ? CALM_TICK : TICK;
}

static void *run(void *context)
{
    struct ring_reader *reader = context;
    thread_wake_promptly();
    VECTOR(struct pollfd) watched = {0};
    vector_push(&watched, (struct pollfd){reader->alert, POLLIN, 0});
    vector_push(&watched, (struct pollfd){-1, POLLIN, 0});
    vector_for_each (ring, &reader->plan->samples.rings)
        vector_push(&watched, (struct pollfd){ring->descriptor, POLLIN, 0});
    vector_for_each (ring, &reader->plan->switch_stacks.rings)
        vector_push(&watched, (struct pollfd){ring->descriptor, POLLIN, 0});

    for (bool is_last = false; !is_last;) {
        uint64_t length = choose_pause(reader);
        struct timespec pause = clock_to_timespec(length - MIN(length, reader->plan->rest));
        watched.items[1].fd = reader->wakeup;
        for (size_t i = 0; i < reader->plan->samples.rings.count; i++)
            watched.items[2 + i].fd = holding_has_ring(&reader->holding, i)
                                          ? -1
                                          : reader->plan->samples.rings.items[i].descriptor;
        struct timespec rest = clock_to_timespec(reader->plan->rest);
        if (!reader->plan->rest || ppoll(watched.items, 2, &rest, NULL) <= 0)
            ppoll(watched.items, watched.count, &pause, NULL);
        if (watched.items[0].revents) {
            eventfd_read(reader->alert, &(eventfd_t){0});
            bool has_new = atomic_exchange(&reader->has_new_inspected, false);
            holding_set_inspected(&reader->holding, reader->inspected, has_new);
            if (has_new)
                pace_note_inspected(&reader->pace, reader->horizon);
            // The sample that raised a holder's alert must be within the horizon.
            uint64_t now = clock_now();
            usleep(MIN(now - holding_horizon(&reader->holding, now), LONGEST_ALERT_DELAY) /
                   MICROSECOND);
        }
        is_last = reader->is_stopping;
        if (watched.items[1].revents)
            reader->is_urgent |= read(reader->wakeup, reader->scratch, sizeof reader->scratch) > 0;
        uint64_t earlier = reader->horizon;
        drain(reader, is_last);
        if (reader->plan->setup.is_wall_clock && !is_last)
            visit_blocked(reader, reader->horizon - earlier);
    }
    vector_deinit(&watched);
    return NULL;
}

struct ring_reader *ring_reader_start(struct plan *plan, struct attachment *attachment,
                                      struct error *error)
{
    struct ring_reader *reader = must_allocate(1, sizeof *reader);
    reader->plan = plan;
    reader->attachment = attachment;
    reader->gathering = must_allocate(1, sizeof *reader->gathering);
    reader->pace.delay = plan->delay;
    reader->budget.cpu_count = plan->setup.cpu_count;
    reader->blocked.inspector = plan->inspector;
    reader->wakeup = -1;
    reader->start_time = reader->last_urgent = clock_now();
    reader->last = &reader->first;
    pthread_mutex_init(&reader->lock, NULL);
    reader->alert = eventfd(0, EFD_CLOEXEC);
    holding_init(&reader->holding, plan, attachment, reader->alert);
    reader->round_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (reader->alert < 0 || reader->round_signal < 0)
        error_set(error, "cannot make an eventfd: %m");
    else
        reader->is_running = thread_start(&reader->thread, "ring-reader", run, reader, error);
    if (reader->is_running)
        return reader;
    ring_reader_destroy(reader);
    return NULL;
}

void ring_reader_stop(struct ring_reader *reader)
{
    if (!reader->is_running)
        return;
    reader->is_stopping = true;
    eventfd_write(reader->alert, 1);
    pthread_join(reader->thread, NULL);
    reader->is_running = false;
}

void ring_reader_destroy(struct ring_reader *reader)
{
    if (!reader)
        return;
    ring_reader_stop(reader);
    for (struct round *round; (round = ring_reader_take(reader));)
        ring_reader_give_back(reader, round);
    ring_reader_give_back(reader, reader->gathering);
    holding_deinit(&reader->holding);
    blocked_threads_deinit(&reader->blocked);
    vector_deinit(&reader->found_blocked);
    close_indirect(&(int){reader->wakeup});
    close_indirect(&reader->alert);
    close_indirect(&reader->round_signal);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

void ring_reader_set_prompt(struct ring_reader *reader, bool is_prompt)
{
    reader->is_prompt = is_prompt;
}

void ring_reader_hurry(struct ring_reader *reader)
{
    reader->eager_until = clock_now() + EAGER_TIME;
}

void ring_reader_set_inspected(struct ring_reader *reader, size_t processes)
{
    if (atomic_exchange(&reader->inspected, processes) < processes)
        reader->has_new_inspected = true;
    eventfd_write(reader->alert, 1);
}

void ring_reader_add_wakeup(struct ring_reader *reader, int descriptor)
{
    reader->wakeup = descriptor;
}

void ring_reader_note_blocked(struct ring_reader *reader, pid_t pid, pid_t tid)
{
    LOCK(&reader->lock);
    vector_push(&reader->found_blocked, (struct event){EVENT_SWITCH_OUT, .pid = pid, .tid = tid,
                                                       .time = reader->start_time});
}

int ring_reader_descriptor(const struct ring_reader *reader)
{
    return reader->round_signal;
}

struct round *ring_reader_take(struct ring_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    struct round *round = reader->first;
    if (round)
        reader->first = round->next;
    if (!reader->first) {
        reader->last = &reader->first;
        eventfd_read(reader->round_signal, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&reader->lock);
    return round;
}

void ring_reader_give_back(struct ring_reader *reader, struct round *round)
{
    if (!round)
        return;
    reader->queued_size -= round->size;
    arena_deinit(&round->storage);
    vector_deinit(&round->events);
    free(round);
}

void ring_reader_count(const struct ring_reader *reader, struct sampler_totals *totals)
{
    totals->dropped_samples = reader->dropped_samples;
    totals->sample_bytes = reader->sample_bytes;
}

bool ring_reader_has_found_full(const struct ring_reader *reader)
{
    return reader->has_found_full;
}
