#include "runtime/v8/history.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"
#include "runtime/v8/machine_code.h"
#include "runtime/v8/wasm.h"

// What has lasted is expected to last for half its age again, within these limits.
#define SHORTEST_EXPECTATION (20 * MILLISECOND)
#define LONGEST_EXPECTATION SECOND

enum {
    MOST_STEPS_BACK = 64,
    FINGERPRINT_SIZE = 128,
};

struct sighting {
    struct v8_code *code;
    uint64_t first, last;     // times
    uint64_t object;          // of the subject, when it was last checked
    uint64_t fingerprint;     // of machine code
    struct sighting *earlier; // what else the subject has been
};

void v8_history_forget(struct v8_history *history)
{
    map_deinit(&history->sightings);
}

static uint64_t key_of(struct v8_subject subject)
{
    uint64_t object = subject.kind == V8_MACHINE_CODE ? 0 : subject.object;
    return hash_number(hash_number(subject.address) ^ object) + subject.kind;
}

static bool spans(const struct sighting *sighting, uint64_t time)
{
    return time >= sighting->first && time <= sighting->last;
}

static bool is_expected(const struct v8_history *history, const struct sighting *sighting,
                        uint64_t time)
{
    uint64_t margin = MAX((sighting->last - sighting->first) / 2, SHORTEST_EXPECTATION);
    return !history->reuses_pairs && time >= sighting->first &&
           time <= sighting->last + MIN(margin, LONGEST_EXPECTATION);
}

// The pointers in the code's header, and its first instructions. It takes one read, where finding
// the code's function takes five.
static uint64_t take_fingerprint(struct v8_heap *heap, uint64_t start)
{
    uint8_t bytes[FINGERPRINT_SIZE];
    remote_read(heap->memory, start - heap->layout.stream_header, bytes, sizeof bytes);
    return hash_bytes(bytes, sizeof bytes);
}

// A function with many closures is seldom run by the same one twice, so there the code must tell.
static bool needs_no_check(const struct v8_history *history, struct v8_heap *heap,
                           const struct sighting *sighting, struct v8_subject subject,
                           uint64_t time)
{
    return subject.is_caller && is_expected(history, sighting, time) &&
           ((subject.object && subject.object == sighting->object) ||
            (subject.kind == V8_MACHINE_CODE &&
             take_fingerprint(heap, subject.address) == sighting->fingerprint));
}

static struct v8_code *read_subject(struct v8_heap *heap, struct v8_subject subject)
{
    heap->memory->failed = false;
    switch (subject.kind) {
    case V8_BYTECODE:
        return v8_read_bytecode(heap, subject.object, subject.address);
    case V8_REGEXP:
        return v8_read_regexp(heap, subject.object, subject.address);
    case V8_WASM:
        return v8_read_wasm(heap, subject.object);
    default:
        return v8_read_machine_code(heap, subject.address);
    }
}

// Code is read anew when the collector has moved one of its parts.
static bool is_same(const struct v8_code *a, const struct v8_code *b)
{
    return a == b || (a->function && b->function && a->function->key == b->function->key &&
                      a->tier == b->tier && a->size == b->size);
}

// Returns the newest sighting, if there is any.
static struct sighting *check(struct v8_history *history, struct v8_heap *heap,
                              struct v8_subject subject, struct sighting *newest, uint64_t time)
{
    struct v8_code *code = read_subject(heap, subject);
    if (!code) {
        history->surprises += newest != NULL;
        return newest;
    }
    if (!newest || !is_same(code, newest->code)) {
        history->reuses_pairs |= newest && subject.object && subject.object == newest->object &&
                                 code->function && newest->code->function &&
                                 code->function->key != newest->code->function->key;
        newest = v8_heap_keep(heap, &(struct sighting){.first = time, .earlier = newest},
                              sizeof *newest);
        history->surprises++;
        map_put_pointer(&history->sightings, key_of(subject), newest);
    }
    newest->code = code;
    newest->last = MAX(newest->last, time);
    newest->object = subject.object;
    if (subject.kind == V8_MACHINE_CODE)
        newest->fingerprint = take_fingerprint(heap, subject.address);
    return newest;
}

// Machine code stays until a full collection, so it can wait for the check afterwards.
struct v8_code *v8_history_note(struct v8_history *history, struct v8_heap *heap,
                                struct v8_subject subject, uint64_t time)
{
    struct sighting *newest = map_get_pointer(&history->sightings, key_of(subject));
    bool can_wait = newest && subject.is_caller &&
                    (is_expected(history, newest, time) ||
                     (subject.kind == V8_MACHINE_CODE && !history->reuses_pairs &&
                      subject.object == newest->object));
    if (!can_wait)
        newest = check(history, heap, subject, newest, time);
    return newest ? newest->code : NULL;
}

const struct v8_code *v8_history_latest(const struct v8_history *history, uint64_t start)
{
    const struct sighting *newest = map_get_pointer(
        &history->sightings, key_of((struct v8_subject){V8_MACHINE_CODE, start, .object = 0}));
    return newest ? newest->code : NULL;
}

// Whether the closure, if it is still there, shows that the frame ran this machine code.
static bool bears_out(struct v8_heap *heap, uint64_t closure, const struct v8_code *code)
{
    heap->memory->failed = false;
    uint64_t shared = v8_field(heap, closure, heap->layout.function_shared);
    const struct v8_code *own = v8_read_function(heap, shared);
    return own && (code->tier == V8_BASELINE ? v8_find_bytecode(heap, shared, 0) == code->bytecode
                                             : own->function->key == code->function->key);
}

struct v8_code *v8_history_recall(struct v8_history *history, struct v8_heap *heap,
                                  struct v8_subject subject, uint64_t time, uint64_t now)
{
    struct sighting *newest = map_get_pointer(&history->sightings, key_of(subject));
    if (newest && time > newest->last && needs_no_check(history, heap, newest, subject, time))
        return newest->code;
    if (!newest || time > newest->last)
        newest = check(history, heap, subject, newest, now);
    if (!newest)
        return NULL;
    const struct sighting *sighting = newest;
    for (int steps = 0; sighting && steps < MOST_STEPS_BACK; steps++, sighting = sighting->earlier)
        if (spans(sighting, time))
            return sighting->code;

    // It has gone by now, or the whole process has, and nothing else was seen in its place.
    if (time > newest->last)
        return is_expected(history, newest, time) && subject.object == newest->object ? newest->code
                                                                                      : NULL;
    // It was first read after the sample. Two words of the frame must then agree on it.
    if (subject.kind == V8_MACHINE_CODE && newest->code->kind == V8_CODE_SCRIPT)
        return bears_out(heap, subject.object, newest->code) ? newest->code : NULL;
    return newest->earlier ? NULL : newest->code;
}
