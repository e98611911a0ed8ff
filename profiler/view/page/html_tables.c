#include "view/page/html_tables.h"

#include <inttypes.h>
#include <math.h>
#include <stddef.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "profile/shape.h"
#include "profile/tier.h"
#include "view/page/packed.h"
#include "view/tracks.h"

struct sample_row {
    uint32_t slice, thread, stack, flags;
    uint64_t weight;
    double squares; // in a diff; see struct diff_amount
};

struct frame_row {
    uint32_t place, kind, tier;
};

#define SOURCE_CONTEXT 3 // lines on each side of a sampled one

enum {
    FLAG_TRUNCATED = 4,
    FLAG_AFTER = 8
}; // above an enum profile_state

// Zeroed if the samples have no times.
struct timeline {
    uint64_t start, slice_time;
    uint32_t last_slice;
};

struct packer {
    struct profile *profile;
    struct timeline timeline;
    TABLE(struct sample_row) gathered;
    struct buffer strings;
    uint32_t string_count;
    struct packed functions, places, frames, stacks, threads, samples, spans, source;
    TABLE(struct frame_row) distinct_frames; // without their addresses, many are alike

    // For each of the profile's ids, its row; or 0 until it is needed.
    VECTOR(uint32_t) string_rows;
    uint32_t *function_rows, *place_rows, *frame_rows, *stack_rows, *thread_rows;
    VECTOR(uint32_t) pending_places, pending_stacks;
};

static uint32_t pack_string(struct packer *packer, uint32_t id)
{
    if (id >= packer->string_rows.count)
        vector_resize(&packer->string_rows, packer->profile->strings.count);
    uint32_t *row = (uint32_t *)must_have(packer->string_rows.items) + id;
    if (id && !*row) {
        buffer_append_byte(&packer->strings, ',');
        packed_append_string(&packer->strings, profile_string(packer->profile, id));
        *row = ++packer->string_count;
    }
    return *row;
}

static uint32_t pack_function(struct packer *packer, uint32_t id)
{
    if (packer->function_rows[id])
        return packer->function_rows[id];
    struct profile *profile = packer->profile;
    const struct profile_function *function = &profile->functions.items[id];
    const struct profile_object *object = &profile->objects.items[function->object];
    uint32_t plain = object->kind == PROFILE_JIT ? tier_plain_name(profile, function->name) : 0;
    uint64_t row[5] = {object->kind};
    row[1] = pack_string(packer, function->name);
    row[2] = pack_string(packer, function->whole_name);
    row[3] = pack_string(packer, plain == function->name ? 0 : plain);
    row[4] = pack_string(packer, object->path);
    return packer->function_rows[id] = packed_add_row(&packer->functions, row, ARRAY_LENGTH(row));
}

static uint32_t pack_place(struct packer *packer, uint32_t innermost)
{
    const struct profile_place *places = packer->profile->places.items;
    uint32_t *rows = packer->place_rows;
    for (uint32_t id = innermost; id && !rows[id]; id = places[id].caller)
        vector_push(&packer->pending_places, id);
    while (packer->pending_places.count) {
        uint32_t id = packer->pending_places.items[--packer->pending_places.count];
        uint64_t row[4] = {rows[places[id].caller], places[id].line};
        row[2] = pack_function(packer, places[id].function);
        row[3] = pack_string(packer, places[id].file);
        rows[id] = packed_add_row(&packer->places, row, ARRAY_LENGTH(row));
    }
    return rows[innermost];
}

static uint32_t pack_frame(struct packer *packer, uint32_t id)
{
    if (packer->frame_rows[id])
        return packer->frame_rows[id];
    struct profile *profile = packer->profile;
    const struct profile_frame *frame = &profile->frames.items[id];
    struct frame_row row = {.kind = shape_is_script(profile, frame) ? PROFILE_FRAME_SCRIPT
                                                                    : frame->kind};
    row.place = pack_place(packer, frame->place);
    row.tier = pack_string(packer, profile_add_string(profile, tier_of_frame(profile, frame)));
    packer->frame_rows[id] = table_intern(&packer->distinct_frames, &row);
    if (packer->frame_rows[id] > packer->frames.count)
        packed_add_row(&packer->frames, (uint64_t[]){row.place, row.kind, row.tier}, 3);
    return packer->frame_rows[id];
}

// A stack's caller is given as a distance, which is most often 1.
static uint32_t pack_stack(struct packer *packer, uint32_t leaf)
{
    const struct profile *profile = packer->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    uint32_t *rows = packer->stack_rows;
    for (uint32_t id = leaf; id && !rows[id]; id = stacks[id].caller)
        vector_push(&packer->pending_stacks, id);
    while (packer->pending_stacks.count) {
        uint32_t id = packer->pending_stacks.items[--packer->pending_stacks.count];
        uint64_t row[] = {packer->stacks.count + 1 - rows[stacks[id].caller],
                          pack_frame(packer, stacks[id].frame)};
        rows[id] = packed_add_row(&packer->stacks, row, ARRAY_LENGTH(row));
    }
    return rows[leaf];
}

static uint32_t pack_thread(struct packer *packer, uint32_t id)
{
    if (packer->thread_rows[id])
        return packer->thread_rows[id];
    const struct profile_thread *thread = &packer->profile->threads.items[id];
    uint64_t row[4] = {thread->pid, thread->tid};
    row[2] = pack_string(packer, thread->process_name);
    row[3] = pack_string(packer, thread->name);
    return packer->thread_rows[id] = packed_add_row(&packer->threads, row, ARRAY_LENGTH(row));
}

// A slice is a whole number of time steps or of periods, so that all slices have room for as many
// samples.
static struct timeline plan_timeline(const struct profile *profile)
{
    uint64_t first = UINT64_MAX, last = 0;
    vector_for_each (sample, &profile->samples) {
        first = MIN(first, sample->time);
        last = MAX(last, sample->time);
    }
    if (first >= last)
        return (struct timeline){0};
    uint64_t step = profile->time_step ?: profile->info.period ?: MICROSECOND;
    uint64_t slice_time = step * MAX(1, (last - first) / step / HTML_TIME_SLICES);
    uint64_t start = first - first % slice_time;
    return (struct timeline){start, slice_time, .last_slice = (last - start) / slice_time};
}

static uint32_t flags_of(const struct profile_sample *sample)
{
    return sample->state | (profile_is_truncated(sample) ? FLAG_TRUNCATED : 0);
}

// A wait is stamped with its start, and fills as many slices as it lasted.
static void gather_sample(struct packer *packer, const struct profile_sample *sample, bool is_after,
                          double squares)
{
    const struct timeline *timeline = &packer->timeline;
    uint64_t period = packer->profile->info.period;
    struct sample_row row = {
        .slice = timeline->slice_time ? (sample->time - timeline->start) / timeline->slice_time : 0,
        .flags = flags_of(sample) | (is_after ? FLAG_AFTER : 0),
    };
    row.thread = pack_thread(packer, sample->thread);
    row.stack = pack_stack(packer, sample->stack);
    for (uint64_t left = sample->weight; left; row.slice++) {
        uint32_t id =
            table_intern_key(&packer->gathered, &row, offsetof(struct sample_row, weight));
        uint64_t *weight = &packer->gathered.items[id].weight, part = left;
        if (sample->state != PROFILE_RUNNING && period && row.slice < timeline->last_slice)
            part = MIN(left, howmany(timeline->slice_time, period) - *weight);
        *weight += part;
        packer->gathered.items[id].squares += squares * part / sample->weight;
        left -= part;
    }
}

static int compare_rows(const void *a, const void *b)
{
    const struct sample_row *left = a, *right = b;
    return COMPARE(left->stack, right->stack)
               ?: memcmp(left, right, offsetof(struct sample_row, weight));
}

// In order of stack, so that the page reads its large tables from start to end. A row's stack is
// given as a distance from the previous row's.
static void pack_samples(struct packer *packer, const struct diff *diff)
{
    table_init(&packer->gathered);
    for (size_t i = 0; i < packer->profile->samples.count; i++)
        gather_sample(packer, &packer->profile->samples.items[i],
                      diff && i >= diff->sides[DIFF_AFTER].first_sample,
                      diff ? diff->squares[i] : 0);
    qsort(packer->gathered.items + 1, packer->gathered.count - 1, sizeof(struct sample_row),
          compare_rows);
    for (size_t id = 1; id < packer->gathered.count; id++) {
        const struct sample_row *row = &packer->gathered.items[id];
        uint64_t numbers[] = {
            row->slice, row->thread, row->stack - row[-1].stack,
            row->flags, row->weight, fmin(round(row->squares / row->weight), 0x1p63)};
        packed_add_row(&packer->samples, numbers, ARRAY_LENGTH(numbers) - !diff);
    }
    table_deinit(&packer->gathered);
}

// A stretch of time that a thread spent in one stack, for the flame chart.
struct span {
    uint64_t start, end; // nanoseconds
    uint32_t stack, flags;
};

// Times are packed in microseconds from the end of the thread's previous span, at `*packed_until`.
static void pack_span(struct packer *packer, uint32_t thread, const struct span *span,
                      uint64_t *packed_until)
{
    uint64_t start = span->start / MICROSECOND, end = span->end / MICROSECOND;
    if (start == end)
        return;
    uint64_t row[] = {thread, start - *packed_until, end - start, span->stack, span->flags};
    packed_add_row(&packer->spans, row, ARRAY_LENGTH(row));
    *packed_until = end;
}

// A sample of a clock is as long as its weight. It follows the one before it directly unless the
// thread was idle for a period or more, so that jitter does not break frames up. A sample of any
// other event lasts until the next, or for the usual time between samples if that is less.
static void pack_track(struct packer *packer, const struct track *track)
{
    const struct profile *profile = packer->profile;
    uint64_t period = profile->info.period, packed_until = 0;
    uint64_t usual = period
                         ?: profile->info.frequency ? SECOND / profile->info.frequency
                                                    : MILLISECOND;
    uint32_t thread = pack_thread(packer, profile->samples.items[track->samples[0]].thread);
    struct span open = {0};
    for (size_t i = 0; i < track->count; i++) {
        const struct profile_sample *sample = &profile->samples.items[track->samples[i]];
        struct span span = {.stack = pack_stack(packer, sample->stack), .flags = flags_of(sample)};
        span.start = sample->time >= open.end + usual ? sample->time : open.end;
        span.end = span.start + usual * (period ? sample->weight : sample->count);
        if (!period && i + 1 < track->count) {
            uint64_t next = profile->samples.items[track->samples[i + 1]].time;
            span.end = MIN(span.end, MAX(next, span.start + MICROSECOND));
        }
        if (span.start == open.end && span.stack == open.stack && span.flags == open.flags)
            span.start = open.start;
        else
            pack_span(packer, thread, &open, &packed_until);
        open = span;
    }
    pack_span(packer, thread, &open, &packed_until);
}

static void pack_spans(struct packer *packer)
{
    CLEANUP(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, packer->profile, TRACK_THREAD);
    vector_for_each (track, &tracks.list)
        pack_track(packer, track);
}

// The lines around each place that has been packed: rows of file, line, text, and whether the file
// is newer than the recording.
static void pack_source(struct packer *packer, struct source_files *sources)
{
    struct profile *profile = packer->profile;
    CLEANUP(map_deinit) struct map done = {0};
    for (uint32_t id = 1; id < profile->places.count; id++) {
        const struct profile_place *place = &profile->places.items[id];
        if (!packer->place_rows[id] || !place->file || !place->line)
            continue;
        const struct source_file *file =
            source_files_find(sources, profile_string(profile, place->file));
        uint64_t last = MIN(source_line_count(file), (uint64_t)place->line + SOURCE_CONTEXT);
        for (uint32_t line = place->line - MIN(place->line - 1, SOURCE_CONTEXT); line <= last;
             line++) {
            if (map_get(&done, map_key_pair(place->file, line)))
                continue;
            map_put(&done, map_key_pair(place->file, line), true);
            CLEANUP(buffer_deinit) struct buffer text = {0};
            source_append_line(file, line, &text);
            uint64_t row[4] = {pack_string(packer, place->file), line};
            row[2] = pack_string(packer, profile_add_string(profile, buffer_text(&text)));
            row[3] = profile->info.start_time && file->modified > profile->info.start_time;
            packed_add_row(&packer->source, row, ARRAY_LENGTH(row));
        }
    }
}

void html_tables_write(struct profile *profile, const struct diff *diff,
                       struct source_files *sources, FILE *stream)
{
    struct packer packer = {
        .profile = profile,
        .timeline = diff ? (struct timeline){0} : plan_timeline(profile),
        .function_rows = must_allocate(profile->functions.count, sizeof(uint32_t)),
        .place_rows = must_allocate(profile->places.count, sizeof(uint32_t)),
        .frame_rows = must_allocate(profile->frames.count, sizeof(uint32_t)),
        .stack_rows = must_allocate(profile->stacks.count, sizeof(uint32_t)),
        .thread_rows = must_allocate(profile->threads.count, sizeof(uint32_t)),
    };
    table_init(&packer.distinct_frames);
    pack_samples(&packer, diff);
    if (packer.timeline.slice_time)
        pack_spans(&packer);
    if (sources)
        pack_source(&packer, sources);
    fprintf(stream, ",\"startTime\":%" PRIu64 ",\"sliceTime\":%" PRIu64 ",\n\"strings\":[\"\"%s]",
            packer.timeline.start, packer.timeline.slice_time, buffer_text(&packer.strings));
    packed_write(stream, "functions", &packer.functions);
    packed_write(stream, "places", &packer.places);
    packed_write(stream, "frames", &packer.frames);
    packed_write(stream, "stacks", &packer.stacks);
    packed_write(stream, "threads", &packer.threads);
    packed_write(stream, "samples", &packer.samples);
    packed_write(stream, "spans", &packer.spans);
    packed_write(stream, "source", &packer.source);

    buffer_deinit(&packer.strings);
    vector_deinit(&packer.string_rows);
    vector_deinit(&packer.pending_places);
    vector_deinit(&packer.pending_stacks);
    free(packer.function_rows);
    free(packer.place_rows);
    free(packer.frame_rows);
    table_deinit(&packer.distinct_frames);
    free(packer.stack_rows);
    free(packer.thread_rows);
}
