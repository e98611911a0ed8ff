#include "profile/journal.h"

#include <errno.h>
#include <sys/random.h>

#include "base/clock.h"
#include "profile/block.h"
#include "profile/folded.h"
#include "profile/record.h"
#include "profile/recording.h"

enum {
    // A block ends once it is this large, which keeps it far below BLOCK_MAX_SIZE.
    FULL_BLOCK = 1 << 20,
    ROWS_PER_RECORD = 1 << 16,
    MOST_KEPT_SAMPLES = 1 << 15,
};

struct naming {
    uint64_t time;
    uint32_t frame, place, code;
};

struct journal {
    struct profile *profile;
    FILE *stream;
    int failure; // an errno
    uint64_t recording;
    uint32_t sequence;

    // How many items of each table have been written.
    struct {
        size_t labels, notes, strings, objects, functions, places, codes, frames, stacks, threads;
    } written;
    VECTOR(struct naming) namings;
    VECTOR(uint32_t) updated_threads;

    // What has been written that the profile does not hold; see journal_restore.
    struct {
        bool is_given_up;
        VECTOR(struct naming) namings; // by frame; zeroed if it has none
        VECTOR(struct profile_sample) samples;
    } kept;

    ZSTD_CCtx *zstd;
    struct row_writer rows;
    struct buffer body, records, block;
};

struct journal *journal_create(struct profile *profile, FILE *stream)
{
    struct journal *journal = must_allocate(1, sizeof *journal);
    journal->profile = profile;
    journal->stream = stream;
    journal->zstd = must_have(ZSTD_createCCtx());
    if (getrandom(&journal->recording, sizeof journal->recording, GRND_NONBLOCK) < 0)
        journal->recording = clock_now();
    // Item 0 of a table is never written.
    journal->written = (__typeof__(journal->written)){0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    return journal;
}

static void stop_keeping(struct journal *journal)
{
    journal->kept.is_given_up = true;
    vector_deinit(&journal->kept.namings);
    vector_deinit(&journal->kept.samples);
}

void journal_destroy(struct journal *journal)
{
    if (!journal)
        return;
    stop_keeping(journal);
    vector_deinit(&journal->namings);
    vector_deinit(&journal->updated_threads);
    ZSTD_freeCCtx(journal->zstd);
    row_writer_deinit(&journal->rows);
    buffer_deinit(&journal->body);
    buffer_deinit(&journal->records);
    buffer_deinit(&journal->block);
    free(journal);
}

void journal_name_frame(struct journal *journal, uint32_t frame, uint64_t time, uint32_t place,
                        uint32_t code)
{
    vector_push(&journal->namings, (struct naming){time, frame, place, code});
}

void journal_update_thread(struct journal *journal, uint32_t thread)
{
    if (thread < journal->written.threads)
        vector_push(&journal->updated_threads, thread);
}

static void end_block(struct journal *journal)
{
    if (journal->records.size && !journal->failure) {
        struct buffer *block = &journal->block;
        block->size = 0;
        block_encode(journal->zstd, journal->recording, journal->sequence++, &journal->records,
                     block);
        if (fwrite(block->bytes, 1, block->size, journal->stream) != block->size ||
            fflush(journal->stream) != 0)
            journal->failure = errno;
    }
    journal->records.size = 0;
}

// Makes a record of what is in `body`.
static void end_record(struct journal *journal, enum record_tag tag)
{
    buffer_append_varint(&journal->records, tag);
    record_append_bytes(&journal->records, journal->body.bytes, journal->body.size);
    journal->body.size = 0;
    if (journal->records.size >= FULL_BLOCK)
        end_block(journal);
}

static void end_rows(struct journal *journal, enum record_tag tag)
{
    if (!journal->rows.rows)
        return;
    row_writer_take(&journal->rows, &journal->body);
    end_record(journal, tag);
}

static void add_row(struct journal *journal, enum record_tag tag, const uint64_t *row, size_t width)
{
    row_writer_add(&journal->rows, row, width);
    if (journal->rows.rows == ROWS_PER_RECORD)
        end_rows(journal, tag);
}

#define ADD_ROW(journal, tag, ...) \
    add_row(journal, tag, (uint64_t[]){__VA_ARGS__}, ARRAY_LENGTH(((uint64_t[]){__VA_ARGS__})))

static void append_text(struct journal *journal, const char *text)
{
    record_append_bytes(&journal->body, text, strlen(text));
}

static void append_string(struct journal *journal, uint32_t string)
{
    append_text(journal, profile_string(journal->profile, string));
}

// Counters go into every block. The rest goes into the first and the last, in case one is damaged.
static void write_info(struct journal *journal, bool is_last)
{
    struct profile *profile = journal->profile;
    for (const struct record_field *field = record_fields; field->key; field++) {
        if (field->kind != FIELD_COUNTER && journal->sequence && !is_last)
            continue;
        if (field->kind == FIELD_TEXT && *record_field_text(&profile->info, field)) {
            append_text(journal, field->key);
            append_string(journal, *record_field_text(&profile->info, field));
            end_record(journal, RECORD_TEXT);
        } else if (field->kind != FIELD_TEXT && *record_field_number(&profile->info, field)) {
            append_text(journal, field->key);
            buffer_append_varint(&journal->body, *record_field_number(&profile->info, field));
            end_record(journal, RECORD_NUMBER);
        }
    }
    if (is_last)
        journal->written.labels = 0;
    for (size_t *i = &journal->written.labels; *i < profile->labels.count; ++*i) {
        append_string(journal, profile->labels.items[*i].key);
        append_string(journal, profile->labels.items[*i].value);
        end_record(journal, RECORD_LABEL);
    }
    for (size_t *i = &journal->written.notes; *i < profile->notes.count; ++*i) {
        append_string(journal, profile->notes.items[*i].text);
        buffer_append_varint(&journal->body, profile->notes.items[*i].is_warning);
        end_record(journal, RECORD_NOTE);
    }
}

static void write_strings(struct journal *journal)
{
    size_t *id = &journal->written.strings;
    while (*id < journal->profile->strings.count) {
        buffer_append_varint(&journal->body, *id);
        for (; *id < journal->profile->strings.count && journal->body.size < FULL_BLOCK; ++*id)
            append_string(journal, *id);
        end_record(journal, RECORD_STRINGS);
    }
}

static void write_symbols(struct journal *journal)
{
    const struct profile *profile = journal->profile;
    for (size_t *id = &journal->written.objects; *id < profile->objects.count; ++*id) {
        const struct profile_object *object = &profile->objects.items[*id];
        ADD_ROW(journal, RECORD_OBJECTS, *id, object->kind, object->path, object->build_id,
                object->serial);
    }
    end_rows(journal, RECORD_OBJECTS);

    for (size_t *id = &journal->written.functions; *id < profile->functions.count; ++*id) {
        const struct profile_function *function = &profile->functions.items[*id];
        ADD_ROW(journal, RECORD_FUNCTIONS, *id, function->object, function->name,
                function->whole_name, function->start, function->size, function->is_unnamed);
    }
    end_rows(journal, RECORD_FUNCTIONS);

    for (size_t *id = &journal->written.places; *id < profile->places.count; ++*id) {
        const struct profile_place *place = &profile->places.items[*id];
        ADD_ROW(journal, RECORD_PLACES, *id, place->function, place->file, place->line,
                place->caller);
    }
    end_rows(journal, RECORD_PLACES);

    for (size_t *id = &journal->written.codes; *id < profile->codes.count; ++*id) {
        const struct profile_code *code = &profile->codes.items[*id];
        size_t size;
        const uint8_t *bytes = profile_bytes(profile, code->bytes, &size);
        buffer_append_varint(&journal->body, *id);
        buffer_append_varint(&journal->body, code->object);
        buffer_append_varint(&journal->body, code->address);
        record_append_bytes(&journal->body, bytes, size);
        end_record(journal, RECORD_CODE);
    }
}

static void keep_namings(struct journal *journal)
{
    if (journal->kept.is_given_up)
        return;
    vector_resize(&journal->kept.namings, journal->profile->frames.count);
    vector_for_each (naming, &journal->namings) {
        struct naming *kept = &journal->kept.namings.items[naming->frame];
        if (kept->frame && kept->time < naming->time) {
            stop_keeping(journal);
            return;
        }
        *kept = *naming;
    }
}

static void keep_samples(struct journal *journal)
{
    if (journal->kept.samples.count + journal->profile->samples.count > MOST_KEPT_SAMPLES)
        stop_keeping(journal);
    if (!journal->kept.is_given_up)
        vector_for_each (sample, &journal->profile->samples)
            vector_push(&journal->kept.samples, *sample);
}

static void write_stacks(struct journal *journal)
{
    const struct profile *profile = journal->profile;
    for (size_t *id = &journal->written.frames; *id < profile->frames.count; ++*id) {
        const struct profile_frame *frame = &profile->frames.items[*id];
        ADD_ROW(journal, RECORD_FRAMES, *id, frame->object, frame->address, frame->kind,
                frame->tier);
        if (frame->place)
            journal_name_frame(journal, *id, 0, frame->place, frame->code);
    }
    end_rows(journal, RECORD_FRAMES);

    vector_for_each (naming, &journal->namings)
        ADD_ROW(journal, RECORD_NAMINGS, naming->frame, naming->time / RECORD_TIME_UNIT,
                naming->place, naming->code);
    end_rows(journal, RECORD_NAMINGS);
    keep_namings(journal);
    journal->namings.count = 0;

    for (size_t *id = &journal->written.stacks; *id < profile->stacks.count; ++*id)
        ADD_ROW(journal, RECORD_STACKS, *id, profile->stacks.items[*id].caller,
                profile->stacks.items[*id].frame);
    end_rows(journal, RECORD_STACKS);
}

static void write_origin(struct journal *journal, uint32_t id)
{
    const struct profile_thread *thread = &journal->profile->threads.items[id];
    if (!thread->host && !thread->labels)
        return;
    buffer_append_varint(&journal->body, id);
    buffer_append_varint(&journal->body, thread->host);
    size_t size;
    const uint8_t *labels = profile_bytes(journal->profile, thread->labels, &size);
    for (struct cursor strings = cursor_over(labels, size); strings.left;)
        buffer_append_varint(&journal->body, cursor_u32(&strings));
    end_record(journal, RECORD_ORIGIN);
}

static void write_samples(struct journal *journal)
{
    const struct profile *profile = journal->profile;
    for (size_t *id = &journal->written.threads; *id < profile->threads.count; ++*id)
        vector_push(&journal->updated_threads, *id);
    vector_for_each (id, &journal->updated_threads) {
        const struct profile_thread *thread = &profile->threads.items[*id];
        ADD_ROW(journal, RECORD_THREADS, *id, thread->pid, thread->tid, thread->process_name,
                thread->name);
    }
    end_rows(journal, RECORD_THREADS);
    vector_for_each (id, &journal->updated_threads)
        write_origin(journal, *id);
    journal->updated_threads.count = 0;

    vector_for_each (sample, &profile->samples)
        ADD_ROW(journal, RECORD_SAMPLES, sample->time / RECORD_TIME_UNIT, sample->thread,
                sample->stack, sample->weight, sample->count, sample->state, sample->end);
    end_rows(journal, RECORD_SAMPLES);
    keep_samples(journal);
}

static bool flush(struct journal *journal, bool is_last)
{
    write_info(journal, is_last);
    write_strings(journal);
    write_symbols(journal);
    write_stacks(journal);
    write_samples(journal);
    if (is_last)
        end_record(journal, RECORD_END);
    end_block(journal);
    errno = journal->failure;
    return !journal->failure;
}

bool journal_flush(struct journal *journal)
{
    return flush(journal, false);
}

bool journal_finish(struct journal *journal)
{
    return flush(journal, true);
}

bool journal_restore(struct journal *journal)
{
    if (journal->kept.is_given_up || journal->failure)
        return false;
    struct profile *profile = journal->profile;
    for (size_t id = 1; id < profile->frames.count; id++) {
        struct profile_frame *frame = &profile->frames.items[id];
        const struct naming *naming = &journal->kept.namings.items[id];
        frame->place =
            naming->place ?: profile_add_nameless_place(profile, frame->object, frame->address, 0);
        frame->code = naming->code;
    }
    profile->samples.count = 0;
    vector_for_each (sample, &journal->kept.samples) {
        sample->time -= sample->time % RECORD_TIME_UNIT;
        profile_add_sample(profile, *sample);
    }
    return true;
}

void recording_write(struct profile *profile, FILE *stream)
{
    struct journal *journal = journal_create(profile, stream);
    journal_finish(journal);
    journal_destroy(journal);

    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, profile, &(struct tree_options){0});
    folded_write_compressed(&tree, stream);
}
