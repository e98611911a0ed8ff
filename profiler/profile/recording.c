// Reads a recording in two passes over its blocks: definitions, then samples. journal.c writes it.

#include "profile/recording.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/block.h"
#include "profile/definitions.h"
#include "profile/merge.h"

// How much a recording's records may take beyond what BLOCK_MAX_EXPANSION allows for its size.
#define SPARE_EXPANSION (UINT64_C(4) << 30)

struct reader {
    struct profile *profile;
    const char *name;
    const struct read_request *request;
    VECTOR(struct block) blocks;
    struct definitions definitions;
    bool is_whole, is_growing;
    uint64_t damaged_blocks;

    double weight_scale, weight_carry; // from this recording's periods to the profile's
    ZSTD_DCtx *zstd;
    struct buffer records;
};

static void reader_deinit(struct reader *reader)
{
    vector_deinit(&reader->blocks);
    definitions_deinit(&reader->definitions);
    ZSTD_freeDCtx(reader->zstd);
    buffer_deinit(&reader->records);
}

// Gathers the intact blocks of one recording. Another may follow it, as after `cat`.
static bool find_blocks(struct reader *reader, const uint8_t *bytes, size_t size, size_t *offset,
                        struct error *error)
{
    uint64_t total = 0, expected = 0, start = *offset;
    struct block block;
    for (size_t next = *offset; block_find(bytes, size, &next, &block); *offset = next) {
        if (reader->blocks.count &&
            (block.recording != reader->blocks.items[0].recording || block.sequence < expected))
            break;
        if (block.version != BLOCK_VERSION) {
            error_set(error, "%s has format version %u, and this flamewalk reads version %d",
                      reader->name, block.version, BLOCK_VERSION);
            return error_suggest(error, "use a newer flamewalk, or take its stacks with zstdcat");
        }
        total +=
            MIN(ZSTD_getFrameContentSize(block.compressed, block.compressed_size), BLOCK_MAX_SIZE);
        if (total > SPARE_EXPANSION + BLOCK_MAX_EXPANSION * (next - start))
            return error_set(error,
                             "%s is past the limit of %s plus %d times its size, once decompressed",
                             reader->name, text_size(SPARE_EXPANSION).text, BLOCK_MAX_EXPANSION);
        reader->damaged_blocks += block.sequence - expected;
        expected = block.sequence + UINT64_C(1);
        vector_push(&reader->blocks, block);
    }
    return true;
}

// Returns how many blocks were malformed.
static uint64_t read_records(struct reader *reader,
                             bool (*read)(struct reader *, uint64_t tag, struct cursor body))
{
    uint64_t malformed = 0;
    vector_for_each (block, &reader->blocks) {
        bool is_good = block_decode(reader->zstd, block, &reader->records);
        struct cursor records = cursor_over(reader->records.bytes, reader->records.size);
        while (is_good && records.left) {
            uint64_t tag = cursor_varint(&records);
            struct cursor body = record_take_bytes(&records);
            is_good = !body.failed && read(reader, tag, body);
        }
        malformed += !is_good;
    }
    return malformed;
}

static bool read_definition(struct reader *reader, uint64_t tag, struct cursor body)
{
    reader->is_whole |= tag == RECORD_END;
    return definitions_read(&reader->definitions, tag, body);
}

static uint64_t scale_weight(struct reader *reader, uint64_t weight)
{
    if (reader->weight_scale == 1)
        return weight;
    double exact = MIN(weight * reader->weight_scale + reader->weight_carry, 0x1p62);
    reader->weight_carry = exact - (uint64_t)exact;
    return exact;
}

// Keeps exact times while the samples fit in memory, and then gives up resolution a step at a time.
// Steps are powers of two times a millisecond, so that a coarser one holds whole finer ones.
static void bound_samples(struct reader *reader)
{
    struct profile *profile = reader->profile;
    uint64_t duration = profile->info.duration + reader->definitions.info.duration;
    uint32_t slices = reader->request->time_slices;
    while (slices > 1 && profile->samples.count > READ_MOST_SAMPLES &&
           (!profile->time_step || duration / profile->time_step > slices))
        profile_coarsen(profile, profile->time_step ? 2 * profile->time_step : MILLISECOND);
}

static void read_sample(struct reader *reader, const uint64_t *row)
{
    const struct read_request *request = reader->request;
    // A wall-clock recording may lack the key that says so.
    reader->definitions.info.is_wall_clock |= row[5] != PROFILE_RUNNING;
    uint64_t time = row[0] * RECORD_TIME_UNIT;
    if (time < request->from || (request->to && time >= request->to))
        return;
    bool is_damaged;
    struct profile_sample sample = {
        .time = reader->profile->info.duration + time - request->from,
        .thread = definitions_thread(&reader->definitions, row[1]),
        .stack = definitions_stack(&reader->definitions, row[2], row[0], &is_damaged),
        .weight = scale_weight(reader, row[3]),
        .count = row[4],
        .state = row[5] < PROFILE_STATE_COUNT ? row[5] : PROFILE_SLEEPING,
        .end = row[6] < PROFILE_END_COUNT ? row[6] : PROFILE_END_UNKNOWN,
    };
    if (is_damaged)
        sample.end = PROFILE_END_DAMAGED;
    profile_add_sample(reader->profile, sample);
    bound_samples(reader);
}

static bool read_samples(struct reader *reader, uint64_t tag, struct cursor body)
{
    if (tag != RECORD_SAMPLES)
        return true;
    struct row_reader rows;
    for (row_reader_init(&rows, body); row_reader_next(&rows);)
        read_sample(reader, rows.row);
    return !rows.failed;
}

static void merge_info(struct profile_info *ours, struct profile_info *theirs)
{
    if (ours->duration)
        ours->ran_to_end = theirs->ran_to_end = ours->ran_to_end && theirs->ran_to_end;
    for (const struct record_field *field = record_fields; field->key; field++) {
        if (field->kind == FIELD_TEXT) {
            if (!*record_field_text(ours, field))
                *record_field_text(ours, field) = *record_field_text(theirs, field);
        } else if (field->kind == FIELD_COUNTER || !*record_field_number(ours, field)) {
            *record_field_number(ours, field) += *record_field_number(theirs, field);
        }
    }
}

static bool read_blocks(struct reader *reader, struct error *error)
{
    struct profile *profile = reader->profile;
    const struct read_request *request = reader->request;
    struct profile_info *info = &reader->definitions.info;

    uint64_t malformed = read_records(reader, read_definition);
    const char *event = profile_string(profile, info->event);
    if (request->event && *event && strcmp(event, request->event) != 0) {
        error_set(error, "%s has no samples of %s, only of %s", reader->name, request->event,
                  event);
        return error_suggest(error, "leave -e out: a recording holds one event");
    }
    if (!merge_match_event(profile, info, reader->name, &reader->weight_scale, error))
        return false;
    uint64_t end = request->to ? MIN(request->to, info->duration) : info->duration;
    info->ran_to_end = info->ran_to_end && !request->from && end == info->duration;
    // When the pauses were is not known, so a part of the time gets its share of them.
    if (info->duration)
        info->paused_time =
            (double)info->paused_time / info->duration * (end - MIN(request->from, end));
    info->duration = end - MIN(request->from, end);
    if (request->time_slices == 1 && !profile->samples.count)
        profile_coarsen(profile, PROFILE_TIMELESS);
    uint64_t malformed_samples = read_records(reader, read_samples);
    info->is_wall_clock = info->is_wall_clock && !request->is_running_only;
    if (!merge_add_clock(profile, info, reader->name, error))
        return false;

    info->damaged_blocks += reader->damaged_blocks + MAX(malformed, malformed_samples);
    *(reader->is_growing ? &info->growing_recordings : &info->cut_recordings) += !reader->is_whole;
    merge_info(&profile->info, info);
    return true;
}

bool recording_detect(const void *bytes, size_t size)
{
    struct block block;
    return block_seems_to_start(bytes, size) || block_find(bytes, size, &(size_t){0}, &block);
}

static bool read_all(struct profile *profile, const void *bytes, size_t size, bool is_growing,
                     const char *name, const struct read_request *request, struct error *error)
{
    for (size_t offset = 0, found = 0;; found++) {
        CLEANUP(reader_deinit)
        struct reader reader = {.profile = profile, .name = name, .request = request};
        reader.zstd = must_have(ZSTD_createDCtx());
        definitions_init(&reader.definitions, profile);
        if (!find_blocks(&reader, bytes, size, &offset, error))
            return false;
        if (!reader.blocks.count)
            return found ||
                   error_set(error, "%s is cut or damaged, and no block of it is intact", name);
        reader.is_growing =
            is_growing && !block_find(bytes, size, &(size_t){offset}, &(struct block){0});
        if (!read_blocks(&reader, error))
            return false;
    }
}

bool recording_read(struct profile *profile, const void *bytes, size_t size, const char *name,
                    const struct read_request *request, struct error *error)
{
    return read_all(profile, bytes, size, false, name, request, error);
}

// A lock of fcntl's traditional kind, because the others pass to children. Where the file system
// has no locks, a growing recording looks cut.
void recording_mark_growing(int descriptor, bool is_growing)
{
    fcntl(descriptor, F_SETLK, &(struct flock){.l_type = is_growing ? F_WRLCK : F_UNLCK});
}

bool recording_read_file(struct profile *profile, int descriptor, const char *name,
                         const struct read_request *request, struct error *error)
{
    // The lock before the size, or a recorder that finished between the two would seem to have
    // died.
    struct flock lock = {.l_type = F_RDLCK};
    bool is_growing = fcntl(descriptor, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return error_set(error, "cannot read %s: %m", name);
    size_t mapped = MAX(file.st_size, 1); // mmap takes no length of 0
    void *bytes = mmap(NULL, mapped, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return error_set(error, "cannot map %s: %m", name);
    bool is_read = read_all(profile, bytes, file.st_size, is_growing, name, request, error);
    munmap(bytes, mapped);
    return is_read;
}
