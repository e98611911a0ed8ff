#include "jit/timeline.h"

#include <sys/param.h>

#include "base/clock.h"
#include "jit/decision.h"
#include "jit/snapshot.h"

enum {
    FINGERPRINT_SIZE = 16,
    MAX_KEPT_FUNCTION = 1 << 20, // of a longer one, only the sampled pages are kept
    LONGEST_INSTRUCTION = 16,
};

// A name, once given, can be corrected for this long. A frame without one waits for ever.
#define REVISION_PERIOD (60 * SECOND)

// A stretch of time in which a frame had one name and the same bytes at its address.
struct span {
    uint64_t first, last;
    uint64_t read_time, mapping_time;
    uint8_t fingerprint[FINGERPRINT_SIZE];
    uint8_t fingerprint_size; // 0 if the code could not be read

    uint64_t function_id; // 0 if it has no name
    uint32_t code;
};

struct jit_frame {
    uint64_t address;
    uint32_t id;
    bool wants_code;
    VECTOR(struct span) spans; // in order of time
};

// A function from a perf map, with its bytes as we first saw them.
struct code_copy {
    uint64_t time, last_use;
    size_t size;
    uint8_t bytes[];
};

static void free_frame(struct jit_frame *frame)
{
    vector_deinit(&frame->spans);
    free(frame);
}

void jit_timeline_deinit(struct jit_timeline *timeline)
{
    map_for_each (entry, &timeline->frames)
        free_frame(entry->pointer);
    map_for_each (entry, &timeline->copies)
        free(entry->pointer);
    map_deinit(&timeline->frames);
    map_deinit(&timeline->copies);
}

static size_t read_code(struct jit_timeline *timeline, uint64_t address, uint64_t time, void *bytes,
                        size_t size)
{
    return jit_names_read_code(timeline->names, address, time, bytes, size, &(uint64_t){0});
}

static const struct code_copy *copy_of(struct jit_timeline *timeline,
                                       const struct jitmap_function *function, uint64_t time)
{
    struct code_copy *copy = map_get_pointer(&timeline->copies, function->id);
    if (!copy) {
        size_t size = function->size <= MAX_KEPT_FUNCTION ? function->size : 0;
        copy = must_allocate(1, sizeof *copy + size);
        copy->time = MAX(time, function->time);
        copy->size = read_code(timeline, function->start, copy->time, copy->bytes, size);
        map_put_pointer(&timeline->copies, function->id, copy);
    }
    copy->last_use = MAX(copy->last_use, time);
    return copy;
}

// Whether the span's code is the function's, as far as can be told.
static bool matches(struct jit_timeline *timeline, const struct jitmap_function *function,
                    uint64_t address, const struct span *span)
{
    const struct code_copy *copy = copy_of(timeline, function, span->last);
    size_t offset = address - function->start;
    size_t size = MIN(span->fingerprint_size, function->size - offset);
    if (offset + size <= copy->size)
        return jit_is_same_code(copy->bytes + offset, span->fingerprint, size);
    if (function->time <= span->first)
        return true;
    // The line came late, and the process may be gone. Use the last copy of that page.
    uint8_t bytes[FINGERPRINT_SIZE];
    size_t found = read_code(timeline, address, function->time, bytes, size);
    size = found ? found : read_code(timeline, address, span->first, bytes, size);
    return jit_is_same_code(bytes, span->fingerprint, size);
}

// The function that the span begins in, and until when that answer holds.
static const struct jitmap_function *identify(struct jit_timeline *timeline, uint64_t address,
                                              const struct span *span, uint64_t *until)
{
    struct jit_evidence seen = {MAX(span->first, timeline->horizon), .read_time = span->read_time};
    seen.listed = jit_names_find(timeline->names, address, seen.time, &seen.until);
    if (seen.listed && seen.until != UINT64_MAX)
        seen.next = jit_names_find(timeline->names, address, seen.until, &(uint64_t){0});
    if (seen.listed && !seen.listed->has_exact_time) {
        seen.matches_listed = matches(timeline, seen.listed, address, span);
        seen.matches_next =
            !seen.matches_listed && seen.next && matches(timeline, seen.next, address, span);
        seen.is_remapped = span->mapping_time > copy_of(timeline, seen.listed, seen.time)->time;
    }
    return jit_decide(&seen, until);
}

// Keeps the function's code for the span, if it is wanted and can be had.
static void keep_function(struct jit_timeline *timeline, const struct jit_frame *frame,
                          const struct jitmap_function *function, struct span *span)
{
    if (!frame->wants_code || !function || function->size > MAX_KEPT_FUNCTION)
        return;
    const struct code_copy *copy = copy_of(timeline, function, span->last);
    bool is_copied =
        copy->size == function->size &&
        (function->has_exact_time || matches(timeline, function, frame->address, span));
    const void *bytes = is_copied ? copy->bytes : function->code;
    if (bytes)
        span->code = timeline->output.keep_code(timeline->output.context, frame->id,
                                                function->start, bytes, function->size);
}

static uint32_t keep_page(struct jit_timeline *timeline, const struct jit_frame *frame,
                          uint64_t time)
{
    uint8_t bytes[SNAPSHOT_PAGE_SIZE + LONGEST_INSTRUCTION];
    size_t within = frame->address % SNAPSHOT_PAGE_SIZE;
    size_t size =
        within + LONGEST_INSTRUCTION > SNAPSHOT_PAGE_SIZE ? sizeof bytes : SNAPSHOT_PAGE_SIZE;
    size = read_code(timeline, frame->address - within, time, bytes, size);
    return size ? timeline->output.keep_code(timeline->output.context, frame->id,
                                             frame->address - within, bytes, size)
                : 0;
}

static bool continues(const struct span *span, const struct span *next)
{
    size_t size = MIN(span->fingerprint_size, next->fingerprint_size);
    return span->function_id == next->function_id &&
           jit_is_same_code(span->fingerprint, next->fingerprint, size);
}

bool jit_timeline_note(struct jit_timeline *timeline, uint32_t id, uint64_t address,
                       bool wants_code, uint64_t mapping_time, uint64_t time)
{
    struct jit_frame *frame = map_get_pointer(&timeline->frames, id);
    if (!frame) {
        frame = must_allocate(1, sizeof *frame);
        frame->address = address;
        frame->id = id;
        frame->wants_code = wants_code;
        // Most frames never need a second span.
        frame->spans.items = must_allocate(++frame->spans.capacity, sizeof(struct span));
        map_put_pointer(&timeline->frames, id, frame);
    }
    // A thread's wait is recorded after it began.
    if (frame->spans.count && time < vector_last(&frame->spans).last)
        return vector_last(&frame->spans).function_id;

    struct span span = {time, time, .read_time = clock_now(), .mapping_time = mapping_time};
    span.fingerprint_size = read_code(timeline, address, time, span.fingerprint, FINGERPRINT_SIZE);
    const struct jitmap_function *function = identify(timeline, address, &span, &(uint64_t){0});
    span.function_id = function ? function->id : 0;
    if (frame->spans.count && continues(&vector_last(&frame->spans), &span)) {
        vector_last(&frame->spans).last = time;
        return function;
    }

    keep_function(timeline, frame, function, &span);
    if (frame->wants_code && !span.code)
        span.code = keep_page(timeline, frame, time);
    timeline->output.name(timeline->output.context, id, time, function, span.code);
    vector_push(&frame->spans, span);
    return function;
}

static void split_span(struct jit_frame *frame, size_t index, uint64_t time)
{
    vector_resize(&frame->spans, frame->spans.count + 1);
    struct span *span = &frame->spans.items[index];
    memmove(span + 1, span, (frame->spans.count - index - 1) * sizeof *span);
    span[0].last = time - 1;
    span[1].first = time;
}

static void revise_frame(struct jit_timeline *timeline, struct jit_frame *frame)
{
    uint64_t until;
    // A new name replaces those for later times, so they must be given again.
    bool has_changed = false;
    for (size_t i = 0; i < frame->spans.count; i++) {
        const struct jitmap_function *function =
            identify(timeline, frame->address, &frame->spans.items[i], &until);
        if (until <= frame->spans.items[i].last)
            split_span(frame, i, until);
        struct span *span = &frame->spans.items[i];
        if (span->function_id != (function ? function->id : 0)) {
            span->function_id = function ? function->id : 0;
            keep_function(timeline, frame, function, span);
            has_changed = true;
        }
        if (has_changed)
            timeline->output.name(timeline->output.context, frame->id, span->first, function,
                                  span->code);
    }
}

// Returns whether any span is left.
static bool drop_final_spans(struct jit_frame *frame, uint64_t horizon)
{
    struct span *spans = frame->spans.items;
    size_t count = frame->spans.count, dropped = 0;
    while (dropped < count && spans[dropped].last < horizon &&
           (spans[dropped].function_id || dropped + 1 < count))
        dropped++;
    memmove(spans, spans + dropped, (count - dropped) * sizeof *spans);
    frame->spans.count -= dropped;
    if (frame->spans.count && spans[0].function_id)
        spans[0].first = MAX(spans[0].first, horizon);
    return frame->spans.count;
}

static void advance_horizon(struct jit_timeline *timeline, uint64_t horizon)
{
    timeline->horizon = horizon;
    struct map kept_frames = {0}, kept_copies = {0};
    map_for_each (entry, &timeline->frames) {
        if (drop_final_spans(entry->pointer, horizon))
            map_put_pointer(&kept_frames, entry->key, entry->pointer);
        else
            free_frame(entry->pointer);
    }
    map_for_each (entry, &timeline->copies) {
        if (((struct code_copy *)entry->pointer)->last_use >= horizon)
            map_put_pointer(&kept_copies, entry->key, entry->pointer);
        else
            free(entry->pointer);
    }
    map_deinit(&timeline->frames);
    map_deinit(&timeline->copies);
    timeline->frames = kept_frames;
    timeline->copies = kept_copies;
}

void jit_timeline_revise(struct jit_timeline *timeline, uint64_t now)
{
    struct jitmap *map = jit_names_map(timeline->names);
    if (map && jitmap_revision(map) != timeline->revision) {
        timeline->revision = jitmap_revision(map);
        map_for_each (entry, &timeline->frames)
            revise_frame(timeline, entry->pointer);
    }
    if (now > timeline->horizon + 2 * REVISION_PERIOD) {
        advance_horizon(timeline, now - REVISION_PERIOD);
        if (map)
            jitmap_forget_before(map, timeline->horizon);
    }
}
