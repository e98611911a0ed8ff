#include "sample/reader.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/thread.h"
#include "sample/decode.h"

// The rings are emptied at least this often, since binaries and generated code must be read while
// their process still lives. Waking is half of this thread's cost, so it slows down once nothing
// but samples of native code has come for a while.
#define TICK (20 * MILLISECOND)
#define CALM_TICK (40 * MILLISECOND)
#define CALM_AFTER (250 * MILLISECOND)

// Mere samples are left to gather for this long, or up to this size, unless the other side wants
// them at once. Handling many together saves it wake-ups, and keeps its caches warm.
#define GATHERING_TIME (350 * MILLISECOND)
#define GATHERING_SIZE (3 << 20)

// Past this, samples are dropped; past twice this, everything is.
#define QUEUE_LIMIT (48 << 20)

// A program may switch a hundred thousand times a second, and a stack costs it microseconds. So
// stacks at switches are rationed: this many a second for each CPU, and that many saved up.
#define SWITCH_STACK_RATE 1000
#define SWITCH_STACK_SAVINGS 2000

struct reader {
    struct plan *plan;
    pthread_t thread;
    bool is_running;
    int stop_signal, round_signal; // eventfds

    pthread_mutex_t lock; // guards the queue
    struct round *first, **last;
    atomic_size_t queued_size;
    atomic_uint_least64_t dropped_samples, sample_bytes;

    atomic_bool is_prompt, has_found_full;
    atomic_int bell;

    // The thread's own.
    struct round *gathering;
    bool is_urgent;
    uint64_t start_time, horizon, last_delivery, last_urgent;
    struct acquaintance {
        uint64_t tid, stack_end;
    } threads[1024]; // by tid, wrapping around
    double switch_stack_ration;
    bool is_rationing;
    uint64_t scratch[RING_MAX_RECORD / sizeof(uint64_t)];
};

// A thread that is new here may be of a process that has yet to be looked at. And a thread's copies
// all end at the top of its stack, unless they meet a page that it never touched, which can be
// mended. Neither should wait.
static bool is_news(struct reader *reader, const struct event *event)
{
    const struct event_sample *sample = &event->sample;
    struct acquaintance *known = &reader->threads[event->tid % ARRAY_LENGTH(reader->threads)];
    struct acquaintance earlier = *known;
    known->tid = event->tid;
    if (sample->registers && sample->is_stack_short)
        known->stack_end = sample->registers->stack_pointer + sample->stack_size;
    return known->tid != earlier.tid || known->stack_end != earlier.stack_end;
}

static void keep_event(struct reader *reader, struct round *round, struct event *event)
{
    bool has_stack = event->kind == EVENT_SAMPLE || event->kind == EVENT_SWITCH_STACK;
    if (reader->queued_size + round->size >= (has_stack ? QUEUE_LIMIT : 2 * QUEUE_LIMIT)) {
        reader->dropped_samples += event->kind == EVENT_SAMPLE;
        round->has_gap |= !has_stack;
        return;
    }
    reader->is_urgent |=
        has_stack ? is_news(reader, event) || reader->is_prompt : event->kind < EVENT_SWITCH_STACK;
    event->sequence = round->events.count;
    decode_detach(event, &round->storage);
    vector_push(&round->events, *event);
    round->size = round->events.count * sizeof *event + round->storage.size;
}

// Leaves records after the horizon in the ring. What a record depends on, such as the mapping under
// a sample, was written before that record's time, so it is always in the same round or an earlier.
static void drain_ring(struct reader *reader, struct channel *channel, struct ring *ring,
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
            reader->switch_stack_ration--;
        } else if (event.kind == EVENT_SAMPLE) {
            reader->sample_bytes += record->size;
        }
        keep_event(reader, round, &event);
    }
}

static void ration_switch_stacks(struct reader *reader, uint64_t elapsed)
{
    const struct channel *channel = &reader->plan->switch_stacks;
    double earned = (double)SWITCH_STACK_RATE * channel->rings.count * elapsed / SECOND;
    reader->switch_stack_ration =
        MIN(reader->switch_stack_ration + earned, SWITCH_STACK_SAVINGS * channel->rings.count);
    if (reader->is_rationing == (reader->switch_stack_ration <= 0))
        return;
    reader->is_rationing = !reader->is_rationing;
    vector_for_each (ring, &channel->rings)
        ring_pause(ring, reader->is_rationing);
}

static void drain(struct reader *reader, bool is_last)
{
    if (!reader->gathering)
        reader->gathering = must_allocate(1, sizeof *reader->gathering);
    struct round *round = reader->gathering;
    round->horizon = clock_now();
    vector_for_each (ring, &reader->plan->samples.rings)
        if (ring_is_full(ring))
            reader->has_found_full = true;
    struct channel *channels[] = {&reader->plan->switch_stacks, &reader->plan->samples};
    array_for_each (channel, channels)
        vector_for_each (ring, &(*channel)->rings)
            drain_ring(reader, *channel, ring, round);
    ration_switch_stacks(reader, round->horizon - reader->horizon);
    reader->horizon = round->horizon;

    // A short run should not spend most of its time gathering.
    uint64_t patience = MIN(GATHERING_TIME, (round->horizon - reader->start_time) / 3);
    if (!reader->is_urgent && !is_last && round->size < GATHERING_SIZE &&
        round->horizon < reader->last_delivery + patience)
        return;
    if (reader->is_urgent)
        reader->last_urgent = round->horizon;
    reader->gathering = NULL;
    reader->is_urgent = false;
    reader->last_delivery = round->horizon;
    reader->queued_size += round->size;
    pthread_mutex_lock(&reader->lock);
    *reader->last = round;
    reader->last = &round->next;
    pthread_mutex_unlock(&reader->lock);
    eventfd_write(reader->round_signal, 1);
}

static void *run(void *context)
{
    struct reader *reader = context;
    thread_wake_promptly();
    VECTOR(struct pollfd) watched = {0};
    vector_push(&watched, (struct pollfd){reader->stop_signal, POLLIN, 0});
    vector_push(&watched, (struct pollfd){-1, POLLIN, 0});
    vector_for_each (ring, &reader->plan->samples.rings)
        vector_push(&watched, (struct pollfd){ring->descriptor, POLLIN, 0});
    vector_for_each (ring, &reader->plan->switch_stacks.rings)
        vector_push(&watched, (struct pollfd){ring->descriptor, POLLIN, 0});

    for (bool is_last = false; !is_last;) {
        bool is_calm = !reader->is_prompt && reader->horizon > reader->last_urgent + CALM_AFTER;
        watched.items[1].fd = reader->bell;
        poll(watched.items, watched.count, (is_calm ? CALM_TICK : TICK) / MILLISECOND);
        is_last = watched.items[0].revents;
        if (watched.items[1].revents)
            reader->is_urgent |= read(reader->bell, reader->scratch, sizeof reader->scratch) > 0;
        drain(reader, is_last);
    }
    vector_deinit(&watched);
    return NULL;
}

struct reader *reader_start(struct plan *plan, struct error *error)
{
    struct reader *reader = must_allocate(1, sizeof *reader);
    reader->plan = plan;
    reader->bell = -1;
    reader->start_time = reader->last_urgent = clock_now();
    reader->last = &reader->first;
    pthread_mutex_init(&reader->lock, NULL);
    reader->stop_signal = eventfd(0, EFD_CLOEXEC);
    reader->round_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (reader->stop_signal < 0 || reader->round_signal < 0)
        error_set(error, "cannot make an eventfd: %m");
    else
        reader->is_running = thread_start(&reader->thread, "reader", run, reader, error);
    if (reader->is_running)
        return reader;
    reader_destroy(reader);
    return NULL;
}

void reader_stop(struct reader *reader)
{
    if (!reader->is_running)
        return;
    eventfd_write(reader->stop_signal, 1);
    pthread_join(reader->thread, NULL);
    reader->is_running = false;
}

void reader_destroy(struct reader *reader)
{
    if (!reader)
        return;
    reader_stop(reader);
    for (struct round *round; (round = reader_take(reader));)
        reader_give_back(reader, round);
    close_indirect(&(int){reader->bell});
    close_indirect(&reader->stop_signal);
    close_indirect(&reader->round_signal);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

void reader_set_prompt(struct reader *reader, bool is_prompt)
{
    reader->is_prompt = is_prompt;
}

void reader_take_bell(struct reader *reader, int descriptor)
{
    reader->bell = descriptor;
}

int reader_descriptor(const struct reader *reader)
{
    return reader->round_signal;
}

struct round *reader_take(struct reader *reader)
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

void reader_give_back(struct reader *reader, struct round *round)
{
    if (!round)
        return;
    reader->queued_size -= round->size;
    arena_deinit(&round->storage);
    vector_deinit(&round->events);
    free(round);
}

void reader_count(const struct reader *reader, struct sampler_totals *totals)
{
    totals->dropped_samples = reader->dropped_samples;
    totals->sample_bytes = reader->sample_bytes;
}

bool reader_has_found_full(const struct reader *reader)
{
    return reader->has_found_full;
}
