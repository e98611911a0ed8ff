#include "view/page/html_data.h"

#include <inttypes.h>
#include <stddef.h>
#include <sys/param.h>

#include "base/clock.h"
#include "profile/tier.h"
#include "view/page/html.h"

// A table being packed: rows of numbers, each in base-64 digits of five bits, lowest first, with
// the sixth bit set where more follow. Rows count from 1.
struct packed {
    struct buffer digits;
    uint32_t count;
};

struct sample_row {
    uint32_t slice, thread, stack, flags;
    uint64_t weight;
};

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
    struct packed functions, places, stacks, threads, samples;

    // For each of the profile's ids, its row; or 0 until it is needed.
    VECTOR(uint32_t) string_rows;
    uint32_t *function_rows, *place_rows, *stack_rows, *thread_rows;
    VECTOR(uint32_t) pending_places, pending_stacks;
};

static uint32_t add_row(struct packed *table, const uint64_t *numbers, size_t count)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *next = buffer_reserve(&table->digits, count * howmany(64, 5));
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];
        for (; number >= 32; number >>= 5)
            *next++ = digits[32 | (number & 31)];
        *next++ = digits[number];
    }
    table->digits.size = next - table->digits.bytes;
    return ++table->count;
}

// Clean text has no control characters. Without "<", nothing can end the script element.
static void append_quoted(struct buffer *out, const char *text)
{
    buffer_append_byte(out, '"');
    for (;;) {
        size_t plain = strcspn(text, "\"\\<");
        buffer_append(out, text, plain);
        text += plain;
        if (!*text)
            break;
        buffer_append_text(out, *text == '<' ? "\\u003c" : *text == '"' ? "\\\"" : "\\\\");
        text++;
    }
    buffer_append_byte(out, '"');
}

static uint32_t pack_string(struct packer *packer, uint32_t id)
{
    if (id >= packer->string_rows.count)
        vector_resize(&packer->string_rows, packer->profile->strings.count);
    uint32_t *row = &packer->string_rows.items[id];
    if (id && !*row) {
        buffer_append_byte(&packer->strings, ',');
        append_quoted(&packer->strings, profile_string(packer->profile, id));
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
    return packer->function_rows[id] = add_row(&packer->functions, row, ARRAY_LENGTH(row));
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
        rows[id] = add_row(&packer->places, row, ARRAY_LENGTH(row));
    }
    return rows[innermost];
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
                          pack_place(packer, profile->frames.items[stacks[id].frame].place)};
        rows[id] = add_row(&packer->stacks, row, ARRAY_LENGTH(row));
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
    return packer->thread_rows[id] = add_row(&packer->threads, row, ARRAY_LENGTH(row));
}

// A slice is a whole number of the profile's own steps, or of periods, so that none gets an extra.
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

// A wait is stamped with its start, and fills as many slices as it lasted.
static void gather_sample(struct packer *packer, const struct profile_sample *sample, bool is_after)
{
    const struct timeline *timeline = &packer->timeline;
    uint64_t period = packer->profile->info.period;
    struct sample_row row = {
        .slice = timeline->slice_time ? (sample->time - timeline->start) / timeline->slice_time : 0,
        .flags = sample->state | (profile_is_truncated(sample) ? FLAG_TRUNCATED : 0) |
                 (is_after ? FLAG_AFTER : 0),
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
        left -= part;
    }
}

static void pack_samples(struct packer *packer, size_t first_after)
{
    table_init(&packer->gathered);
    for (size_t i = 0; i < packer->profile->samples.count; i++)
        gather_sample(packer, &packer->profile->samples.items[i], i >= first_after);
    for (size_t id = 1; id < packer->gathered.count; id++) {
        const struct sample_row *row = &packer->gathered.items[id];
        uint64_t numbers[] = {row->slice, row->thread, row->stack, row->flags, row->weight};
        add_row(&packer->samples, numbers, ARRAY_LENGTH(numbers));
    }
    table_deinit(&packer->gathered);
}

static void write_quoted(FILE *stream, const char *before, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer quoted = {0};
    append_quoted(&quoted, text);
    fprintf(stream, "%s%s", before, buffer_text(&quoted));
}

static void write_caption(FILE *stream, const struct caption *caption, uint64_t count)
{
    write_quoted(stream, "{\"title\":", caption->title);
    fprintf(stream, ",\"count\":%" PRIu64 ",\"facts\":[", count);
    vector_for_each (fact, &caption->facts) {
        write_quoted(stream, fact == caption->facts.items ? "[" : ",[", fact->value);
        write_quoted(stream, ",", fact->label);
        fputs(fact->is_poor ? ",true]" : ",false]", stream);
    }
    fputs("],\"details\":[", stream);
    vector_for_each (detail, &caption->details)
        write_quoted(stream, detail == caption->details.items ? "" : ",", *detail);
    fputs("],\"remarks\":[", stream);
    vector_for_each (remark, &caption->quality.remarks)
        write_quoted(stream, remark == caption->quality.remarks.items ? "" : ",", *remark);
    fprintf(stream, "],\"graveRemarks\":%zu}", caption->quality.grave_remarks);
}

static void write_runs(FILE *stream, const struct diff *diff, const struct caption *caption)
{
    write_quoted(stream, "\"title\":", caption->title);
    fprintf(stream, ",\"noiseLimit\":%g,\"leastSamples\":%d,\"runs\":[", DIFF_NOISE_LIMIT,
            DIFF_LEAST_SAMPLES);
    if (diff) {
        array_for_each (side, diff->sides) {
            fputs(side == diff->sides ? "" : ",", stream);
            write_caption(stream, &side->caption, side->count);
        }
    } else {
        write_caption(stream, caption, 0);
    }
    fputc(']', stream);
}

static void write_table(FILE *stream, const char *name, struct packed *table)
{
    fprintf(stream, ",\n\"%s\":{\"count\":%u,\"digits\":\"%s\"}", name, table->count,
            buffer_text(&table->digits));
    buffer_deinit(&table->digits);
}

static void write_tables(FILE *stream, struct profile *profile, const struct diff *diff)
{
    struct packer packer = {
        .profile = profile,
        .timeline = diff ? (struct timeline){0} : plan_timeline(profile),
        .function_rows = must_allocate(profile->functions.count, sizeof(uint32_t)),
        .place_rows = must_allocate(profile->places.count, sizeof(uint32_t)),
        .stack_rows = must_allocate(profile->stacks.count, sizeof(uint32_t)),
        .thread_rows = must_allocate(profile->threads.count, sizeof(uint32_t)),
    };
    pack_samples(&packer, diff ? diff->sides[DIFF_AFTER].first_sample : SIZE_MAX);
    fprintf(stream, ",\"startTime\":%" PRIu64 ",\"sliceTime\":%" PRIu64 ",\n\"strings\":[\"\"%s]",
            packer.timeline.start, packer.timeline.slice_time, buffer_text(&packer.strings));
    write_table(stream, "functions", &packer.functions);
    write_table(stream, "places", &packer.places);
    write_table(stream, "stacks", &packer.stacks);
    write_table(stream, "threads", &packer.threads);
    write_table(stream, "samples", &packer.samples);

    buffer_deinit(&packer.strings);
    vector_deinit(&packer.string_rows);
    vector_deinit(&packer.pending_places);
    vector_deinit(&packer.pending_stacks);
    free(packer.function_rows);
    free(packer.place_rows);
    free(packer.stack_rows);
    free(packer.thread_rows);
}

void html_data_write(struct profile *profile, const struct diff *diff,
                     const struct caption *caption, const struct tree_options *options,
                     FILE *stream)
{
    fputc('{', stream);
    write_runs(stream, diff, caption);
    write_quoted(stream, ",\"unit\":", profile_unit(profile));
    fprintf(stream, ",\"period\":%" PRIu64, diff ? 0 : profile->info.period);
    fprintf(stream,
            ",\"options\":{\"byProcess\":%d,\"byThread\":%d,\"wholeNames\":%d,\"noInlined\":%d,"
            "\"noKernel\":%d}",
            options->by_process, options->by_thread, options->whole_names, options->no_inlined,
            options->no_kernel);
    write_tables(stream, profile, diff);
    fputc('}', stream);
}
