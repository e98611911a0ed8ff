// The recording format: what is written is what is read, and what is intact survives.

#include "testing.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/clock.h"
#include "profile/block.h"
#include "profile/folded.h"
#include "profile/journal.h"
#include "profile/record.h"
#include "profile/recording.h"

struct file {
    char *bytes;
    size_t size;
    FILE *stream;
};

static void file_init(struct file *file)
{
    *file = (struct file){0};
    file->stream = open_memstream(&file->bytes, &file->size);
}

static void file_deinit(struct file *file)
{
    fclose(file->stream);
    free(file->bytes);
}

static void read_bytes(struct profile *profile, const void *bytes, size_t size)
{
    struct error error;
    profile_init(profile);
    if (!recording_read(profile, bytes, size, "test", &(struct read_request){0}, &error))
        fail_msg("%s", error.message);
}

static void assert_folded(struct profile *profile, const char *expected)
{
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, profile, &(struct tree_options){0});
    CLEANUP(file_deinit) struct file text;
    file_init(&text);
    folded_write(&tree, text.stream);
    fflush(text.stream);
    assert_string_equal(text.bytes, expected);
}

// ---- Random profiles ----

static uint64_t random_number(unsigned *seed)
{
    return ((uint64_t)rand_r(seed) << 33 ^ rand_r(seed)) >> rand_r(seed) % 64;
}

static uint32_t random_string(struct profile *profile, unsigned *seed)
{
    char text[12];
    array_for_each (byte, text)
        *byte = rand_r(seed);
    return profile_add_text(profile, text, 1 + rand_r(seed) % sizeof text);
}

#define ANY(table) (rand_r(seed) % profile->table.count)
#define SOME(table) (1 + rand_r(seed) % (profile->table.count - 1))

static void add_random_items(struct profile *profile, unsigned *seed)
{
    profile_add_object(profile, (struct profile_object){random_string(profile, seed), ANY(strings),
                                                        rand_r(seed) % 3, rand_r(seed) % 2});
    profile_add_function(profile,
                         (struct profile_function){random_number(seed), random_number(seed),
                                                   random_string(profile, seed), ANY(strings),
                                                   SOME(objects), rand_r(seed) % 2});
    profile_add_place(profile, (struct profile_place){SOME(functions), ANY(strings), rand_r(seed),
                                                      rand_r(seed) % 2 ? ANY(places) : 0});
    uint64_t bytes = random_number(seed);
    profile_add_code(profile, (struct profile_code){
                                  random_number(seed),
                                  profile_add_bytes(profile, &bytes, sizeof bytes), SOME(objects)});
    profile_add_frame(profile,
                      (struct profile_frame){random_number(seed), SOME(objects), SOME(places),
                                             ANY(codes), PROFILE_FRAME_SCRIPT, ANY(strings)});
    profile_add_stack(profile, ANY(stacks), SOME(frames));
    profile_add_thread(profile, (struct profile_thread){rand_r(seed), rand_r(seed), ANY(strings),
                                                        .name = ANY(strings)});
    struct profile_sample sample = {
        .time = random_number(seed) % SECOND * MICROSECOND,
        .thread = SOME(threads),
        .stack = ANY(stacks),
        .state = rand_r(seed) % PROFILE_STATE_COUNT,
        .end = rand_r(seed) % PROFILE_END_COUNT,
        .count = random_number(seed),
        .weight = random_number(seed),
    };
    profile_add_sample(profile, sample);
}

#define TEXT(id) profile_string(profile, id)

static void describe_frame(const struct profile *profile, uint32_t id, FILE *stream)
{
    const struct profile_frame *frame = &profile->frames.items[id];
    const struct profile_object *object = &profile->objects.items[frame->object];
    const struct profile_code *code = &profile->codes.items[frame->code];
    fprintf(stream, " %" PRIx64 " %s %s %u %u %" PRIx64, frame->address, TEXT(object->path),
            TEXT(object->build_id), object->kind, object->serial, code->address);
    fprintf(stream, " %u %s ", frame->kind, TEXT(frame->tier));
    size_t size;
    const uint8_t *bytes = profile_bytes(profile, code->bytes, &size);
    for (size_t i = 0; i < size; i++)
        fprintf(stream, "%02x", bytes[i]);
    for (uint32_t at = frame->place; at; at = profile->places.items[at].caller) {
        const struct profile_place *place = &profile->places.items[at];
        const struct profile_function *function = &profile->functions.items[place->function];
        fprintf(stream, " (%s %s %" PRIx64 " %" PRIx64 " %u %s %s:%u)", TEXT(function->name),
                TEXT(function->whole_name), function->start, function->size, function->is_unnamed,
                TEXT(profile->objects.items[function->object].path), TEXT(place->file),
                place->line);
    }
}

// Everything that a sample says, free of ids.
static char *describe(const struct profile *profile, const struct profile_sample *sample)
{
    char *text;
    FILE *stream = open_memstream(&text, &(size_t){0});
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    fprintf(stream, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %u %u %u %u %s %s", sample->time,
            sample->count, sample->weight, sample->state, sample->end, thread->pid, thread->tid,
            TEXT(thread->process_name), TEXT(thread->name));
    for (uint32_t id = sample->stack; id; id = profile->stacks.items[id].caller)
        describe_frame(profile, profile->stacks.items[id].frame, stream);
    fclose(stream);
    return text;
}

TEST(random_profiles_read_back_the_same)
{
    for (unsigned round = 0; round < 60; round++) {
        unsigned seed = round;
        CLEANUP(profile_deinit) struct profile written;
        CLEANUP(profile_deinit) struct profile read;
        CLEANUP(file_deinit) struct file file;
        profile_init(&written);
        file_init(&file);
        for (unsigned i = 0; i < round * 3; i++)
            add_random_items(&written, &seed);
        written.info.lost_samples = random_number(&seed);
        written.info.host = random_string(&written, &seed);
        profile_add_label(&written, "key", "value");
        profile_add_note(&written, "A note.", true);
        recording_write(&written, file.stream);
        fflush(file.stream);

        read_bytes(&read, file.bytes, file.size);
        assert_int_equal(read.samples.count, written.samples.count);
        for (size_t i = 0; i < read.samples.count; i++) {
            AUTO_FREE char *before = describe(&written, &written.samples.items[i]);
            AUTO_FREE char *after = describe(&read, &read.samples.items[i]);
            assert_string_equal(before, after);
        }
        assert_int_equal(read.info.lost_samples, written.info.lost_samples);
        assert_string_equal(profile_string(&read, read.info.host),
                            profile_string(&written, written.info.host));
        assert_string_equal(profile_string(&read, read.labels.items[0].value), "value");
        assert_string_equal(profile_string(&read, read.notes.items[0].text), "A note.");
        assert_true(read.notes.items[0].is_warning);
        assert_int_equal(read.info.cut_recordings + read.info.damaged_blocks, 0);
    }
}

// ---- A journal written as a recorder writes one ----

struct journey {
    struct profile profile;
    struct file file;
    struct journal *journal;
    uint32_t object, thread, root;
    size_t block_ends[4];
};

static uint32_t add_place(struct journey *journey, const char *name)
{
    struct profile *profile = &journey->profile;
    struct profile_function function = {.name = profile_add_string(profile, name),
                                        .object = journey->object};
    struct profile_place place = {.function = profile_add_function(profile, function)};
    return profile_add_place(profile, place);
}

// The frame's id is also its stack's, since the two tables grow together here.
static uint32_t add_call(struct journey *journey, uint32_t caller, const char *name)
{
    struct profile *profile = &journey->profile;
    struct profile_frame frame = {.address = profile->frames.count, .object = journey->object};
    uint32_t id = profile_add_frame(profile, frame);
    if (name)
        journal_name_frame(journey->journal, id, 0, add_place(journey, name), 0);
    return profile_add_stack(profile, caller, id);
}

static void add_sample(struct journey *journey, uint32_t stack, uint64_t milliseconds)
{
    profile_add_sample(&journey->profile,
                       (struct profile_sample){.time = milliseconds * MILLISECOND,
                                               .thread = journey->thread,
                                               .stack = stack,
                                               .count = 1,
                                               .weight = 1});
    journey->profile.info.duration = (milliseconds + 1) * MILLISECOND;
}

static void end_block(struct journey *journey, size_t number, bool (*write)(struct journal *))
{
    assert_true(write(journey->journal));
    journey->profile.samples.count = 0;
    journey->block_ends[number] = journey->file.size;
}

static void journey_init(struct journey *journey, uint64_t period)
{
    struct profile *profile = &journey->profile;
    profile_init(profile);
    file_init(&journey->file);
    journey->journal = journal_create(profile, journey->file.stream);
    profile->info.period = period;
    profile->info.event = profile_add_string(profile, period ? "cpu-clock" : "page-faults");
    uint32_t name = profile_add_string(profile, "app");
    journey->object = profile_add_object(profile, (struct profile_object){.path = name});
    journey->thread =
        profile_add_thread(profile, (struct profile_thread){1, 1, name, .name = name});
    journey->root = add_call(journey, 0, "main");
}

static void journey_deinit(struct journey *journey)
{
    journal_destroy(journey->journal);
    file_deinit(&journey->file);
    profile_deinit(&journey->profile);
}

// Three blocks of one sample each. The third's stack goes through the second's.
static void write_three_blocks(struct journey *journey)
{
    add_sample(journey, add_call(journey, journey->root, "first"), 0);
    end_block(journey, 0, journal_flush);
    uint32_t second = add_call(journey, journey->root, "second");
    add_sample(journey, second, 1);
    end_block(journey, 1, journal_flush);
    add_sample(journey, add_call(journey, second, "third"), 2);
    end_block(journey, 2, journal_finish);
}

TEST(a_cut_at_any_byte_gives_the_whole_blocks)
{
    static const char *const expected[] = {
        "app;main;first 1\n",
        "app;main;first 1\napp;main;second 1\n",
    };
    CLEANUP(journey_deinit) struct journey journey;
    journey_init(&journey, MILLISECOND);
    write_three_blocks(&journey);
    for (size_t size = 0; size < journey.file.size; size++) {
        CLEANUP(profile_deinit) struct profile read;
        if (size < journey.block_ends[0]) {
            struct error error;
            profile_init(&read);
            assert_false(recording_read(&read, journey.file.bytes, size, "test",
                                        &(struct read_request){0}, &error));
            assert_non_null(strstr(error.message, "no block of it is intact"));
            continue;
        }
        read_bytes(&read, journey.file.bytes, size);
        assert_folded(&read, expected[size >= journey.block_ends[1]]);
        assert_int_equal(read.info.cut_recordings, 1);
    }
}

TEST(damage_to_any_byte_of_a_block_spares_the_others)
{
    CLEANUP(journey_deinit) struct journey journey;
    journey_init(&journey, MILLISECOND);
    write_three_blocks(&journey);
    for (size_t at = journey.block_ends[0]; at < journey.block_ends[1]; at++) {
        journey.file.bytes[at] ^= 0x10;
        CLEANUP(profile_deinit) struct profile read;
        read_bytes(&read, journey.file.bytes, journey.file.size);
        assert_folded(&read, "app;[truncated];third 1\napp;main;first 1\n");
        assert_int_equal(read.info.damaged_blocks, 1);
        assert_int_equal(read.info.cut_recordings, 0);
        journey.file.bytes[at] ^= 0x10;
    }
}

TEST(names_hold_for_their_times_however_late_they_come)
{
    CLEANUP(journey_deinit) struct journey journey;
    journey_init(&journey, MILLISECOND);
    uint32_t reused = add_call(&journey, journey.root, NULL);
    uint32_t callee = add_call(&journey, reused, "callee");
    add_sample(&journey, add_call(&journey, journey.root, NULL), 0);
    for (int time = 0; time < 10; time++)
        add_sample(&journey, callee, time);
    journal_name_frame(journey.journal, reused, 8 * MILLISECOND, add_place(&journey, "wrong"), 0);
    end_block(&journey, 0, journal_flush);
    journal_name_frame(journey.journal, reused, 2 * MILLISECOND, add_place(&journey, "early"), 0);
    journal_name_frame(journey.journal, reused, 7 * MILLISECOND, add_place(&journey, "late"), 0);
    end_block(&journey, 1, journal_finish);

    CLEANUP(profile_deinit) struct profile read;
    read_bytes(&read, journey.file.bytes, journey.file.size);
    assert_folded(&read, "app;main;[app+0x4] 1\napp;main;early;callee 7\napp;main;late;callee 3\n");
    assert_false(journal_restore(journey.journal));
}

TEST(a_short_recording_is_restored_without_reading_it)
{
    CLEANUP(journey_deinit) struct journey journey;
    journey_init(&journey, MILLISECOND);
    uint32_t renamed = add_call(&journey, journey.root, "provisional");
    add_sample(&journey, renamed, 0);
    journey.profile.samples.items[0].time = 1999;
    end_block(&journey, 0, journal_flush);
    journal_name_frame(journey.journal, renamed, 0, add_place(&journey, "final"), 0);
    add_sample(&journey, add_call(&journey, renamed, NULL), 1);
    end_block(&journey, 1, journal_finish);

    CLEANUP(profile_deinit) struct profile read;
    read_bytes(&read, journey.file.bytes, journey.file.size);
    assert_true(journal_restore(journey.journal));
    struct profile *both[] = {&read, &journey.profile};
    array_for_each (profile, both) {
        assert_folded(*profile, "app;main;final 1\napp;main;final;[app+0x3] 1\n");
        assert_int_equal((*profile)->samples.items[0].time, 1000);
    }
}

TEST(a_long_recording_keeps_no_samples_in_memory)
{
    CLEANUP(journey_deinit) struct journey journey;
    journey_init(&journey, MILLISECOND);
    for (int time = 0; time < 40000; time++)
        add_sample(&journey, journey.root, time);
    end_block(&journey, 0, journal_finish);
    assert_false(journal_restore(journey.journal));
}

TEST(recordings_follow_each_other_and_are_scaled_to_one_rate)
{
    CLEANUP(journey_deinit) struct journey fast;
    CLEANUP(journey_deinit) struct journey slow;
    journey_init(&fast, MILLISECOND);
    journey_init(&slow, 10 * MILLISECOND);
    write_three_blocks(&fast);
    write_three_blocks(&slow);
    fwrite(slow.file.bytes, 1, slow.file.size, fast.file.stream);
    fflush(fast.file.stream);

    CLEANUP(profile_deinit) struct profile read;
    read_bytes(&read, fast.file.bytes, fast.file.size);
    assert_folded(&read, "app;main;first 11\napp;main;second 11\napp;main;second;third 11\n");
    assert_int_equal(read.samples.items[4].time, 4 * MILLISECOND);
    assert_int_equal(read.info.duration, 6 * MILLISECOND);
}

TEST(different_events_do_not_merge)
{
    CLEANUP(journey_deinit) struct journey clock;
    CLEANUP(journey_deinit) struct journey faults;
    journey_init(&clock, MILLISECOND);
    journey_init(&faults, 0);
    write_three_blocks(&clock);
    write_three_blocks(&faults);
    CLEANUP(profile_deinit) struct profile read;
    read_bytes(&read, clock.file.bytes, clock.file.size);
    struct error error;
    assert_false(recording_read(&read, faults.file.bytes, faults.file.size, "b",
                                &(struct read_request){0}, &error));
    assert_string_equal(error.message,
                        "b counts page-faults, and the input before it counts cpu-clock");
}

TEST(a_span_of_time_can_be_picked)
{
    CLEANUP(journey_deinit) struct journey journey;
    journey_init(&journey, MILLISECOND);
    write_three_blocks(&journey);
    CLEANUP(profile_deinit) struct profile read;
    profile_init(&read);
    struct read_request request = {.from = MILLISECOND, .to = 2 * MILLISECOND};
    assert_true(recording_read(&read, journey.file.bytes, journey.file.size, "test", &request,
                               &(struct error){0}));
    assert_folded(&read, "app;main;second 1\n");
    assert_int_equal(read.info.duration, MILLISECOND);
}

// ---- Size ----

static void seal_block(uint8_t *block, size_t size)
{
    uint32_t frame_size = size - 8, checksum = crc32_z(0, block + 20, size - 20);
    memcpy(block + 4, &frame_size, sizeof frame_size);
    memcpy(block + 16, &checksum, sizeof checksum);
}

// Blocks of 4 MiB of zeros, to past 4 GiB of records.
static bool read_huge_recording(bool is_padded, struct error *error)
{
    CLEANUP(buffer_deinit) struct buffer records = {0}, block = {0}, file = {0};
    AUTO_FREE void *zeros = must_allocate(4, 1 << 20);
    buffer_append_varint(&records, 900);
    record_append_bytes(&records, zeros, 4 << 20);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    block_encode(zstd, 1, 0, &records, &block);
    ZSTD_freeCCtx(zstd);
    assert_true(records.size <= BLOCK_MAX_EXPANSION * block.size);
    if (!is_padded)
        block.size = 36 + ZSTD_findFrameCompressedSize(block.bytes + 36, block.size - 36);
    for (uint32_t sequence = 0; sequence < 1100; sequence++) {
        memcpy(block.bytes + 32, &sequence, sizeof sequence);
        seal_block(block.bytes, block.size);
        buffer_append(&file, block.bytes, block.size);
    }
    CLEANUP(profile_deinit) struct profile read;
    profile_init(&read);
    return recording_read(&read, file.bytes, file.size, "test", &(struct read_request){0}, error) &&
           !read.info.damaged_blocks;
}

TEST(what_is_written_can_be_read_at_any_length_but_a_bomb_cannot)
{
    struct error error;
    assert_true(read_huge_recording(true, &error));
    assert_false(read_huge_recording(false, &error));
    assert_non_null(strstr(error.message, "past the limit of 4.00 GiB plus 256 times its size"));
}

// ---- What later versions may write ----

static void encode_future_block(struct buffer *block)
{
    CLEANUP(buffer_deinit) struct buffer records = {0};
    buffer_append_varint(&records, 900);
    record_append_bytes(&records, "unknown", 7);
    // One sample of weight 5, in ten columns.
    static const uint8_t samples[] = {1, 10, 1, 0, 1, 0, 1, 0, 1, 10, 1,
                                      2, 1,  0, 1, 0, 1, 9, 1, 9, 1,  9};
    buffer_append_varint(&records, RECORD_SAMPLES);
    record_append_bytes(&records, samples, sizeof samples);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    block_encode(zstd, 1, 0, &records, block);
    ZSTD_freeCCtx(zstd);
}

TEST(unknown_records_and_columns_are_passed_over)
{
    CLEANUP(buffer_deinit) struct buffer block = {0};
    encode_future_block(&block);
    CLEANUP(profile_deinit) struct profile read;
    read_bytes(&read, block.bytes, block.size);
    assert_folded(&read, "[unknown] 5\n");
    assert_int_equal(read.info.damaged_blocks, 0);
}

TEST(a_later_version_is_refused_by_name)
{
    CLEANUP(buffer_deinit) struct buffer block = {0};
    encode_future_block(&block);
    block.bytes[20] = 2;
    seal_block(block.bytes, block.size);
    CLEANUP(profile_deinit) struct profile read;
    profile_init(&read);
    struct error error;
    assert_false(
        recording_read(&read, block.bytes, block.size, "test", &(struct read_request){0}, &error));
    assert_string_equal(error.message,
                        "test has format version 2, and this flamewalk reads version 1");
}

TEST(waiting_samples_mark_a_wall_clock_recording)
{
    CLEANUP(journey_deinit) struct journey journey;
    journey_init(&journey, MILLISECOND);
    add_sample(&journey, journey.root, 0);
    vector_last(&journey.profile.samples).state = PROFILE_SLEEPING;
    end_block(&journey, 0, journal_finish);
    CLEANUP(profile_deinit) struct profile read;
    read_bytes(&read, journey.file.bytes, journey.file.size);
    assert_true(read.info.is_wall_clock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_profiles_read_back_the_same),
        cmocka_unit_test(a_cut_at_any_byte_gives_the_whole_blocks),
        cmocka_unit_test(damage_to_any_byte_of_a_block_spares_the_others),
        cmocka_unit_test(names_hold_for_their_times_however_late_they_come),
        cmocka_unit_test(a_short_recording_is_restored_without_reading_it),
        cmocka_unit_test(a_long_recording_keeps_no_samples_in_memory),
        cmocka_unit_test(recordings_follow_each_other_and_are_scaled_to_one_rate),
        cmocka_unit_test(different_events_do_not_merge),
        cmocka_unit_test(a_span_of_time_can_be_picked),
        cmocka_unit_test(what_is_written_can_be_read_at_any_length_but_a_bomb_cannot),
        cmocka_unit_test(unknown_records_and_columns_are_passed_over),
        cmocka_unit_test(a_later_version_is_refused_by_name),
        cmocka_unit_test(waiting_samples_mark_a_wall_clock_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
