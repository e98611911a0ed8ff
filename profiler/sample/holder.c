#include "sample/holder.h"

#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/thread.h"
#include "sample/decode.h"
#include "sample/hold_proof.h"

// A sample is in its ring by this long after its time.
#define WRITING_TIME (50 * MICROSECOND)

#define LONGEST_DELAY (20 * MILLISECOND)

// Past this, the ring reader is asked to take what has been read; past twice this, no more is.
#define WAITING_SIZE (8 << 20)

struct reading {
    struct reading *next;
    uint64_t time; // of its sample
    uint32_t duration;
    enum hold_outcome outcome;
    struct buffer bytes;
};

struct holder {
    const struct plan *plan;
    size_t ring_index;
    struct ring ring; // a copy, with a tail of its own
    pthread_t thread;
    int alert, signal; // eventfds; the second is for when one of the next two changes
    atomic_bool is_active, is_stopping;
    _Atomic uint64_t done;      // it has finished with the ring up to here
    _Atomic uint64_t seen_time; // of the last sample that it came to
    uint64_t active_since;      // the ring reader's
    atomic_size_t waiting_size;

    _Atomic(struct reading *) posted; // newest first
    struct reading *taken, *given;    // the ring reader's; oldest first
    uint64_t readers_scratch[RING_MAX_RECORD / sizeof(uint64_t)];

    // The thread's own.
    struct hold_proof proof;
    size_t last_size;
    pid_t seen_pids[256]; // by pid, wrapping around
    uint64_t scratch[RING_MAX_RECORD / sizeof(uint64_t)];
};

// Only the last sample can be of a thread that is held now.
static bool find_last_sample(const struct plan *plan, struct ring *ring, void *scratch,
                             struct event *event, struct event_registers *registers)
{
    const struct perf_event_header *record = ring_skip_to_last_sample(ring, scratch);
    return record &&
           decode_record(&plan->samples.attributes, record, record->size, event, registers);
}

// What the ring says of the sampled thread since its sample.
static struct hold_switches find_switches(const struct holder *holder, const struct event *sample)
{
    struct hold_switches switches = {0};
    struct ring ring = holder->ring;
    uint64_t scratch[RING_MAX_RECORD / sizeof(uint64_t)];
    for (const struct perf_event_header *record; (record = ring_look(&ring, scratch));) {
        struct event event;
        if (decode_record(&holder->plan->samples.attributes, record, record->size, &event,
                          &(struct event_registers){0}))
            hold_switches_note(&switches, sample, &event);
    }
    return switches;
}

static void hold(struct holder *holder, const struct event *event)
{
    const struct inspector *inspector = &holder->plan->inspector;
    struct reading *reading = must_allocate(1, sizeof *reading);
    *reading = (struct reading){.time = event->time, .outcome = HOLD_LATE};
    if (holder->waiting_size >= 2 * WAITING_SIZE) {
        reading->outcome = HOLD_BUSY;
    } else if (hold_proof_begin(&holder->proof, event, find_switches(holder, event))) {
        buffer_reserve(&reading->bytes, holder->last_size);
        reading->outcome = inspector->read(inspector->context, event,
                                           clock_now() + SAMPLER_LONGEST_READING, &reading->bytes);
        holder->last_size = reading->bytes.size;
        if (reading->outcome != HOLD_UNREADABLE && reading->bytes.size &&
            !hold_proof_end(&holder->proof, event, find_switches(holder, event))) {
            reading->outcome = HOLD_LATE;
            buffer_deinit(&reading->bytes);
        }
    }
    reading->duration = hold_proof_duration(&holder->proof);
    holder->waiting_size += reading->bytes.size;
    reading->next = holder->posted;
    while (!atomic_compare_exchange_weak(&holder->posted, &reading->next, reading))
        continue;
}

static void handle_wakeup(struct holder *holder)
{
    const struct inspector *inspector = &holder->plan->inspector;
    struct event event;
    struct event_registers registers;
    bool has_sample =
        find_last_sample(holder->plan, &holder->ring, holder->scratch, &event, &registers);
    bool is_news = false;
    if (has_sample && inspector->wants(inspector->context, event.pid)) {
        hold(holder, &event);
    } else if (has_sample) {
        // A process that is new here may turn out to be wanted, and may not live long.
        pid_t *seen = &holder->seen_pids[event.pid % ARRAY_LENGTH(holder->seen_pids)];
        is_news = *seen != (pid_t)event.pid;
        *seen = event.pid;
    }
    if (has_sample)
        holder->seen_time = event.time;
    holder->done = holder->ring.tail;
    if (is_news || holder->waiting_size > WAITING_SIZE ||
        ring_used(&holder->ring) > holder->ring.size / 2)
        eventfd_write(holder->alert, 1);
}

static void *run(void *context)
{
    struct holder *holder = context;
    hold_proof_init(&holder->proof, holder->ring.cpu, holder->plan->setup.has_real_time_holders);
    while (!holder->is_stopping) {
        struct pollfd watched[] = {{holder->signal, POLLIN, 0},
                                   {holder->ring.descriptor, POLLIN, 0}};
        if (!holder->is_active)
            hold_proof_forget_threads(&holder->proof);
        hold_proof_wait(&holder->proof);
        poll(watched, holder->is_active ? 2 : 1, -1);
        if (watched[0].revents)
            eventfd_read(holder->signal, &(eventfd_t){0});
        if (watched[1].revents)
            handle_wakeup(holder);
    }
    hold_proof_forget_threads(&holder->proof);
    return NULL;
}

static bool pin(pthread_t thread, int cpu)
{
    cpu_set_t *set = must_have(CPU_ALLOC(cpu + 1));
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    CPU_ZERO_S(size, set);
    CPU_SET_S(cpu, size, set);
    bool is_pinned = pthread_setaffinity_np(thread, size, set) == 0;
    CPU_FREE(set);
    return is_pinned;
}

struct holder *holder_create(const struct plan *plan, size_t ring, int alert)
{
    struct holder *holder = must_allocate(1, sizeof *holder);
    holder->plan = plan;
    holder->ring = plan->samples.rings.items[ring];
    holder->ring_index = ring;
    holder->alert = alert;
    holder->active_since = UINT64_MAX;
    holder->signal = eventfd(0, EFD_CLOEXEC);
    if (holder->signal < 0 ||
        !thread_start(&holder->thread, "holder", run, holder, &(struct error){0})) {
        close_indirect(&holder->signal);
        free(holder);
        return NULL;
    }
    if (pin(holder->thread, holder->ring.cpu))
        return holder;
    holder_destroy(holder);
    return NULL;
}

static void free_reading(struct holder *holder, struct reading *reading)
{
    if (!reading)
        return;
    holder->waiting_size -= reading->bytes.size;
    buffer_deinit(&reading->bytes);
    free(reading);
}

void holder_destroy(struct holder *holder)
{
    if (!holder)
        return;
    holder->is_stopping = true;
    eventfd_write(holder->signal, 1);
    pthread_join(holder->thread, NULL);
    holder_complete(holder, &(struct event){.time = UINT64_MAX});
    close(holder->signal);
    free(holder);
}

void holder_set_active(struct holder *holder, bool is_active)
{
    if (atomic_exchange(&holder->is_active, is_active) == is_active)
        return;
    holder->active_since = is_active ? clock_now() : UINT64_MAX;
    eventfd_write(holder->signal, 1);
}

uint64_t holder_horizon(struct holder *holder, uint64_t now)
{
    struct ring ring = holder->plan->samples.rings.items[holder->ring_index];
    ring.tail = holder->done;
    struct event event;
    if (!holder->is_active)
        return now;
    if (!find_last_sample(holder->plan, &ring, holder->readers_scratch, &event,
                          &(struct event_registers){0}))
        return now - WRITING_TIME;
    // A holder that has lost its CPU must not stall the others.
    return MIN(MAX(event.time - 1, now - LONGEST_DELAY), now - WRITING_TIME);
}

static struct reading *next_reading(struct holder *holder)
{
    if (holder->taken)
        return holder->taken;
    for (struct reading *next, *reading = atomic_exchange(&holder->posted, NULL); reading;
         reading = next) {
        next = reading->next;
        reading->next = holder->taken;
        holder->taken = reading;
    }
    return holder->taken;
}

void holder_complete(struct holder *holder, struct event *sample)
{
    free_reading(holder, holder->given);
    holder->given = NULL;
    struct reading *reading;
    while ((reading = next_reading(holder)) && reading->time < sample->time) {
        holder->taken = reading->next;
        free_reading(holder, reading);
    }
    if (!reading || reading->time != sample->time) {
        // It was passed over for a later one, or its thread has kept the holder from running.
        bool is_late = reading || sample->time > MAX(holder->active_since, holder->seen_time);
        sample->sample.hold = is_late ? HOLD_LATE : HOLD_NOT_TRIED;
        return;
    }
    holder->taken = reading->next;
    holder->given = reading;
    sample->sample.hold = reading->outcome;
    sample->sample.held = reading->bytes.bytes;
    sample->sample.held_size = reading->bytes.size;
    sample->sample.held_time = reading->duration;
}
