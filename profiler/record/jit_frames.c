#include "record/jit_frames.h"

#include <sys/param.h>

#include "base/clock.h"
#include "jit/snapshot.h"

enum {
    FINGERPRINT_SIZE = 16,
    MAX_KEPT_FUNCTION = 1 << 20, // of a longer one, only the sampled pages are kept
    LONGEST_INSTRUCTION = 16,
    SHORTEST_CODE = 8, // so that a patched displacement alone never makes other code
};

// A name, once given, can be corrected for this long. A frame without one waits for ever.
#define REVISION_PERIOD (60 * SECOND)

// A runtime that writes its map promptly does so within this long of changing its code.
#define PUBLISHING_DELAY (10 * MILLISECOND)

// A stretch of time in which a frame had one name and the same bytes at its address.
struct span {
    uint64_t first, last;
    uint64_t read_time, mapping_time;
    uint8_t fingerprint[FINGERPRINT_SIZE];
    uint8_t fingerprint_size; // 0 if the code could not be read

    uint64_t function_id; // 0 if it has no name
    uint32_t place, code;
};

struct jit_frame {
    uint32_t frame;
    bool wants_code;
    VECTOR(struct span) spans; // in order of time
};

// A function from a perf map, with its bytes as we first saw them.
struct sighting {
    uint64_t time, last_use;
    size_t size;
    uint8_t bytes[];
};

struct jit_frames {
    struct jit_names *names;
    const struct jit_frames_output *output;
    struct map frames;    // by the profile's frame
    struct map sightings; // by function id
    uint64_t revision;
    uint64_t horizon; // what came before is settled
};

struct jit_frames *jit_frames_create(struct jit_names *names,
                                     const struct jit_frames_output *output)
{
    struct jit_frames *frames = must_allocate(1, sizeof *frames);
    frames->names = names;
    frames->output = output;
    return frames;
}

static void free_frame(struct jit_frame *frame)
{
    vector_deinit(&frame->spans);
    free(frame);
}

void jit_frames_destroy(struct jit_frames *frames)
{
    map_for_each (entry, &frames->frames)
        free_frame(entry->pointer);
    map_for_each (entry, &frames->sightings)
        free(entry->pointer);
    map_deinit(&frames->frames);
    map_deinit(&frames->sightings);
    free(frames);
}

static const struct profile_frame *profile_frame(const struct jit_frames *frames,
                                                 const struct jit_frame *frame)
{
    return &frames->output->profile->frames.items[frame->frame];
}

static size_t read_code(struct jit_frames *frames, uint64_t address, uint64_t time, void *bytes,
                        size_t size)
{
    return jit_names_read_code(frames->names, address, time, bytes, size, &(uint64_t){0});
}

static const struct sighting *sight(struct jit_frames *frames,
                                    const struct jitmap_function *function, uint64_t time)
{
    struct sighting *sighting = map_get_pointer(&frames->sightings, function->id);
    if (!sighting) {
        size_t size = function->size <= MAX_KEPT_FUNCTION ? function->size : 0;
        sighting = must_allocate(1, sizeof *sighting + size);
        sighting->time = MAX(time, function->time);
        sighting->size = read_code(frames, function->start, sighting->time, sighting->bytes, size);
        map_put_pointer(&frames->sightings, function->id, sighting);
    }
    sighting->last_use = MAX(sighting->last_use, time);
    return sighting;
}

// Runtimes patch calls and guards in place, so code counts as the same while most bytes are. The
// padding that two functions share says nothing. Filler is where code was yet to be put.
static bool is_same_code(const uint8_t *earlier, const uint8_t *later, size_t size)
{
    size_t changed = 0, filler = 0;
    for (size_t i = 0; i < size; i++)
        filler += earlier[i] == earlier[0];
    if (filler == size)
        return true;
    size_t end = size;
    while (end && earlier[end - 1] == later[end - 1] && earlier[end - 1] == earlier[size - 1])
        end--;
    for (size_t i = 0; i < end; i++)
        changed += earlier[i] != later[i];
    return 2 * changed <= MAX(end, MIN(size, SHORTEST_CODE));
}

// Whether the span's code is the function's, as far as can be told.
static bool fits(struct jit_frames *frames, const struct jitmap_function *function,
                 uint64_t address, const struct span *span)
{
    if (function->has_exact_time)
        return true;
    const struct sighting *sighting = sight(frames, function, span->last);
    size_t offset = address - function->start;
    size_t size = MIN(span->fingerprint_size, function->size - offset);
    if (offset + size <= sighting->size)
        return is_same_code(sighting->bytes + offset, span->fingerprint, size);
    if (function->time <= span->first)
        return true;
    // The line came late, and the process may be gone. The last that was seen there must do.
    uint8_t bytes[FINGERPRINT_SIZE];
    size_t found = read_code(frames, address, function->time, bytes, size);
    size = found ? found : read_code(frames, address, span->first, bytes, size);
    return is_same_code(bytes, span->fingerprint, size);
}

// The function that the span begins in, and until when that answer holds.
static const struct jitmap_function *identify(struct jit_frames *frames, uint64_t address,
                                              const struct span *span, uint64_t *until)
{
    uint64_t time = MAX(span->first, frames->horizon), later;
    const struct jitmap_function *listed = jit_names_find(frames->names, address, time, until);
    if (!listed)
        return NULL;
    const struct jitmap_function *next =
        *until == UINT64_MAX ? NULL : jit_names_find(frames->names, address, *until, &later);
    // While the address was changing hands, it may have held either function, or one in between.
    if (next && next->time == *until) {
        if (*until - time <= next->doubt)
            return NULL;
        *until -= next->doubt;
    }
    if (fits(frames, listed, address, span))
        return listed;
    if (listed->time > time)
        return NULL; // a name for the code that came after

    // The code has changed under its name. The line for the new code may have been written late.
    if (next && !next->has_exact_time && next->time > span->read_time + PUBLISHING_DELAY &&
        fits(frames, next, address, span))
        return next;
    // Unmapping leaves no record, so new code in newly mapped memory is all there is to see of it.
    bool is_remapped = span->mapping_time > sight(frames, listed, time)->time;
    return is_remapped ? NULL : listed;
}

static uint32_t add_place(struct profile *profile, const struct profile_frame *frame,
                          const struct jitmap_function *function)
{
    struct profile_function named = {
        .start = function->start,
        .size = function->size,
        .name = profile_add_string(profile, function->name),
        .object = frame->object,
    };
    struct profile_place place = {.function = profile_add_function(profile, named)};
    const char *file;
    if (jitmap_find_line(function, frame->address, &file, &place.line))
        place.file = profile_add_string(profile, file);
    return profile_add_place(profile, place);
}

static uint32_t add_code(struct profile *profile, uint32_t object, uint64_t address,
                         const void *bytes, size_t size)
{
    struct profile_code code = {address, profile_add_bytes(profile, bytes, size), object};
    return size ? profile_add_code(profile, code) : 0;
}

static uint32_t keep_function(struct jit_frames *frames, const struct profile_frame *frame,
                              const struct jitmap_function *function, const struct span *span)
{
    const struct sighting *sighting = sight(frames, function, span->last);
    struct profile *profile = frames->output->profile;
    if (sighting->size == function->size && fits(frames, function, frame->address, span))
        return add_code(profile, frame->object, function->start, sighting->bytes, sighting->size);
    if (function->code && function->size <= MAX_KEPT_FUNCTION)
        return add_code(profile, frame->object, function->start, function->code, function->size);
    return 0;
}

static uint32_t keep_page(struct jit_frames *frames, const struct profile_frame *frame,
                          uint64_t time)
{
    uint8_t bytes[SNAPSHOT_PAGE_SIZE + LONGEST_INSTRUCTION];
    size_t within = frame->address % SNAPSHOT_PAGE_SIZE;
    size_t size =
        within + LONGEST_INSTRUCTION > SNAPSHOT_PAGE_SIZE ? sizeof bytes : SNAPSHOT_PAGE_SIZE;
    size = read_code(frames, frame->address - within, time, bytes, size);
    return add_code(frames->output->profile, frame->object, frame->address - within, bytes, size);
}

static void name_span(struct jit_frames *frames, const struct jit_frame *frame, struct span *span,
                      const struct jitmap_function *function)
{
    const struct profile_frame *where = profile_frame(frames, frame);
    span->function_id = function ? function->id : 0;
    span->place = function ? add_place(frames->output->profile, where, function) : 0;
    uint32_t code =
        frame->wants_code && function ? keep_function(frames, where, function, span) : 0;
    if (code)
        span->code = code;
}

static void publish(const struct jit_frames *frames, const struct jit_frame *frame,
                    const struct span *span)
{
    const struct jit_frames_output *output = frames->output;
    journal_name_frame(output->journal, frame->frame,
                       span->first - MIN(output->start_time, span->first), span->place, span->code);
}

static bool continues(const struct span *span, const struct span *next)
{
    size_t size = MIN(span->fingerprint_size, next->fingerprint_size);
    return span->function_id == next->function_id &&
           is_same_code(span->fingerprint, next->fingerprint, size);
}

bool jit_frames_note(struct jit_frames *frames, uint32_t id, bool wants_code, uint64_t mapping_time,
                     uint64_t time)
{
    struct jit_frame *frame = map_get_pointer(&frames->frames, id);
    if (!frame) {
        frame = must_allocate(1, sizeof *frame);
        frame->frame = id;
        frame->wants_code = wants_code && frames->output->keeps_code;
        frame->spans.items = must_allocate(++frame->spans.capacity, sizeof(struct span));
        map_put_pointer(&frames->frames, id, frame);
    }
    // A thread's wait is recorded after it began.
    if (frame->spans.count && time < vector_last(&frame->spans).last)
        return vector_last(&frame->spans).function_id;

    uint64_t address = profile_frame(frames, frame)->address, until;
    struct span span = {.first = time, .last = time, .read_time = clock_now()};
    span.mapping_time = mapping_time;
    span.fingerprint_size = read_code(frames, address, time, span.fingerprint, FINGERPRINT_SIZE);
    const struct jitmap_function *function = identify(frames, address, &span, &until);
    span.function_id = function ? function->id : 0;
    if (frame->spans.count && continues(&vector_last(&frame->spans), &span)) {
        vector_last(&frame->spans).last = time;
        return function;
    }

    name_span(frames, frame, &span, function);
    if (frame->wants_code && !span.code)
        span.code = keep_page(frames, profile_frame(frames, frame), time);
    publish(frames, frame, &span);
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

static void revise_frame(struct jit_frames *frames, struct jit_frame *frame)
{
    uint64_t address = profile_frame(frames, frame)->address, until;
    // A naming withdraws those for later times, so they must follow it again.
    bool has_changed = false;
    for (size_t i = 0; i < frame->spans.count; i++) {
        const struct jitmap_function *function =
            identify(frames, address, &frame->spans.items[i], &until);
        if (until <= frame->spans.items[i].last)
            split_span(frame, i, until);
        struct span *span = &frame->spans.items[i];
        if (span->function_id != (function ? function->id : 0)) {
            name_span(frames, frame, span, function);
            has_changed = true;
        }
        if (has_changed)
            publish(frames, frame, span);
    }
}

// Returns whether any span is left.
static bool drop_settled_spans(struct jit_frame *frame, uint64_t horizon)
{
    struct span *spans = frame->spans.items;
    size_t count = frame->spans.count, settled = 0;
    while (settled < count && spans[settled].last < horizon &&
           (spans[settled].function_id || settled + 1 < count))
        settled++;
    memmove(spans, spans + settled, (count - settled) * sizeof *spans);
    frame->spans.count -= settled;
    if (frame->spans.count && spans[0].function_id)
        spans[0].first = MAX(spans[0].first, horizon);
    return frame->spans.count;
}

static void settle(struct jit_frames *frames, uint64_t horizon)
{
    frames->horizon = horizon;
    struct map kept_frames = {0}, kept_sightings = {0};
    map_for_each (entry, &frames->frames) {
        if (drop_settled_spans(entry->pointer, horizon))
            map_put_pointer(&kept_frames, entry->key, entry->pointer);
        else
            free_frame(entry->pointer);
    }
    map_for_each (entry, &frames->sightings) {
        if (((struct sighting *)entry->pointer)->last_use >= horizon)
            map_put_pointer(&kept_sightings, entry->key, entry->pointer);
        else
            free(entry->pointer);
    }
    map_deinit(&frames->frames);
    map_deinit(&frames->sightings);
    frames->frames = kept_frames;
    frames->sightings = kept_sightings;
}

void jit_frames_revise(struct jit_frames *frames, uint64_t now)
{
    struct jitmap *map = jit_names_map(frames->names);
    if (map && jitmap_revision(map) != frames->revision) {
        frames->revision = jitmap_revision(map);
        map_for_each (entry, &frames->frames)
            revise_frame(frames, entry->pointer);
    }
    if (now > frames->horizon + 2 * REVISION_PERIOD) {
        settle(frames, now - REVISION_PERIOD);
        if (map)
            jitmap_forget_before(map, frames->horizon);
    }
}
