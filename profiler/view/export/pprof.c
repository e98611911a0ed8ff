// A protocol buffer's fields may come in any order, so each item is written when a sample first
// needs it. Ids are the profile's own.

#include "view/export/pprof.h"

#include <stddef.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/map.h"
#include "base/text.h"
#include "profile/markers.h"
#include "profile/quality.h"
#include "view/prefetch.h"

// Field numbers, message by message.
// clang-format off
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING_TABLE, TIME_NANOS = 9,
       DURATION_NANOS, PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_SAMPLE_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS,
       MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
// clang-format on

enum {
    WIRE_BYTES = 2,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    PIECE_SIZE = 64 << 10,
};

struct writer {
    struct profile *profile;
    bool whole_names;
    FILE *stream;
    z_stream zlib;
    struct buffer out; // not yet compressed

    struct map strings, functions; // to their ids in the file
    struct map limits;             // by object: the end of its mapping
    struct map locations;          // those that are written
    struct buffer sample, numbers, message, part;
};

static void put_number(struct buffer *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    buffer_append_varint(message, field << 3);
    buffer_append_varint(message, value);
}

static void put_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size)
{
    buffer_append_varint(message, field << 3 | WIRE_BYTES);
    buffer_append_varint(message, size);
    buffer_append(message, bytes, size);
}

// Empties `part`.
static void put_part(struct buffer *message, unsigned field, struct buffer *part)
{
    put_bytes(message, field, buffer_text(part), part->size);
    part->size = 0;
}

static void compress_out(struct writer *writer, int flush)
{
    writer->zlib.next_in = writer->out.bytes;
    writer->zlib.avail_in = writer->out.size;
    do {
        uint8_t bytes[16 << 10];
        writer->zlib.next_out = bytes;
        writer->zlib.avail_out = sizeof bytes;
        deflate(&writer->zlib, flush);
        fwrite(bytes, 1, sizeof bytes - writer->zlib.avail_out, writer->stream);
    } while (!writer->zlib.avail_out);
    writer->out.size = 0;
}

static uint64_t string_id(struct writer *writer, uint32_t string)
{
    uint64_t id = map_get(&writer->strings, string);
    if (string && !id) {
        id = writer->strings.count + 1;
        map_put(&writer->strings, string, id);
        const char *text = profile_string(writer->profile, string);
        put_bytes(&writer->out, STRING_TABLE, text, strlen(text));
    }
    return id;
}

static uint64_t text_id(struct writer *writer, const char *text)
{
    return string_id(writer, profile_add_string(writer->profile, text));
}

// pprof keeps the file with the function, not with the line.
static uint64_t function_id(struct writer *writer, const struct profile_place *place)
{
    uint64_t key = map_key_pair(place->function, place->file),
             id = map_get(&writer->functions, key);
    if (id)
        return id;
    id = writer->functions.count + 1;
    map_put(&writer->functions, key, id);

    // pprof would shorten a name that equals its system name, as if it were mangled.
    const struct profile_function *function = &writer->profile->functions.items[place->function];
    bool is_whole = writer->whole_names && function->whole_name;
    put_number(&writer->part, FUNCTION_ID, id);
    put_number(&writer->part, FUNCTION_NAME,
               string_id(writer, is_whole ? function->whole_name : function->name));
    put_number(&writer->part, FUNCTION_SYSTEM_NAME,
               is_whole ? 0 : string_id(writer, function->whole_name));
    put_number(&writer->part, FUNCTION_FILE, string_id(writer, place->file));
    put_part(&writer->out, FUNCTION, &writer->part);
    return id;
}

static void put_location(struct writer *writer, uint32_t id)
{
    buffer_append_varint(&writer->numbers, id);
    if (map_get(&writer->locations, id))
        return;
    map_put(&writer->locations, id, true);

    const struct profile *profile = writer->profile;
    const struct profile_frame *frame = &profile->frames.items[id];
    uint32_t object = profile->functions.items[profile->places.items[frame->place].function].object;
    uint64_t limit = MIN(frame->address, UINT64_MAX - 1) + 1;
    if (object && limit > map_get(&writer->limits, object))
        map_put(&writer->limits, object, limit);
    put_number(&writer->message, LOCATION_ID, id);
    put_number(&writer->message, LOCATION_MAPPING, object);
    put_number(&writer->message, LOCATION_ADDRESS, frame->address);
    for (uint32_t place = frame->place; place; place = profile->places.items[place].caller) {
        uint64_t function = function_id(writer, &profile->places.items[place]);
        put_number(&writer->part, LINE_FUNCTION, function);
        put_number(&writer->part, LINE_NUMBER, profile->places.items[place].line);
        put_part(&writer->message, LOCATION_LINE, &writer->part);
    }
    put_part(&writer->out, LOCATION, &writer->message);
}

static void put_marker(struct writer *writer, const char *name)
{
    if (!name)
        return;
    struct profile *profile = writer->profile;
    struct profile_function function = {.name = profile_add_string(profile, name)};
    struct profile_place place = {.function = profile_add_function(profile, function)};
    struct profile_frame frame = {.place = profile_add_place(profile, place)};
    put_location(writer, profile_add_frame(profile, frame));
}

static void put_label(struct writer *writer, const char *key, uint32_t text, uint64_t number)
{
    if (!text && !number)
        return;
    put_number(&writer->part, LABEL_KEY, text_id(writer, key));
    put_number(&writer->part, LABEL_TEXT, string_id(writer, text));
    put_number(&writer->part, LABEL_NUMBER, number);
    put_part(&writer->sample, SAMPLE_LABEL, &writer->part);
}

static void put_labels(struct writer *writer, const struct profile_thread *thread)
{
    const struct profile *profile = writer->profile;
    size_t size = profile->labels.count * sizeof(struct profile_label);
    const void *bytes = profile->labels.items;
    if (thread->labels)
        bytes = profile_bytes(profile, thread->labels, &size);
    uint32_t host = thread->host ? thread->host : profile->info.host;
    for (size_t i = 0; i < size / sizeof(struct profile_label); i++) {
        struct profile_label label = ((const struct profile_label *)bytes)[i];
        const char *key = profile_string(profile, label.key);
        put_label(writer, key, label.value, 0);
        if (!strcmp(key, "host"))
            host = 0;
    }
    put_label(writer, "host", host, 0);
    put_label(writer, "process", thread->process_name, 0);
    put_label(writer, "thread", thread->name, 0);
    put_label(writer, "pid", 0, thread->pid);
    put_label(writer, "tid", 0, thread->tid);
}

static void put_sample(struct writer *writer, const struct profile_sample *sample)
{
    const struct profile *profile = writer->profile;
    put_marker(writer, marker_state(sample->state));
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller)
        put_location(writer, profile->stacks.items[stack].frame);
    put_marker(writer, marker_truncation(sample));
    put_marker(writer, marker_root(profile, sample->thread));
    put_marker(writer, writer->numbers.size ? NULL : "[no stack]");
    put_part(&writer->sample, SAMPLE_LOCATIONS, &writer->numbers);

    const struct profile_info *info = &profile->info;
    bool counts_events = info->event && !info->period;
    buffer_append_varint(&writer->numbers, counts_events ? sample->count : sample->weight);
    if (info->event || info->period)
        buffer_append_varint(&writer->numbers, sample->weight * MAX(info->period, 1));
    put_part(&writer->sample, SAMPLE_VALUES, &writer->numbers);
    put_labels(writer, &profile->threads.items[sample->thread]);
    put_part(&writer->out, SAMPLE, &writer->sample);
}

static void put_samples(struct writer *writer, const struct profile_sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        prefetch_stacks(writer->profile, i, count, j, samples[j].stack);
        put_sample(writer, &samples[i]);
        if (writer->out.size >= PIECE_SIZE)
            compress_out(writer, Z_NO_FLUSH);
    }
}

// pprof has no time, so samples that differ in nothing else become one.
static void put_merged_samples(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    if (profile->time_step == PROFILE_TIMELESS) {
        put_samples(writer, profile->samples.items, profile->samples.count);
        return;
    }
    TABLE(struct profile_sample) merged;
    table_init(&merged);
    vector_for_each (sample, &profile->samples) {
        struct profile_sample key = *sample;
        key.time = key.count = key.weight = 0;
        uint32_t id = table_intern_key(&merged, &key, offsetof(struct profile_sample, count));
        merged.items[id].count += sample->count;
        merged.items[id].weight += sample->weight;
    }
    put_samples(writer, merged.items + 1, merged.count - 1);
    table_deinit(&merged);
}

// A frame has its binary's own address, so every mapping starts at 0. pprof takes the first for the
// main program.
static void put_mappings(struct writer *writer, bool of_programs)
{
    for (uint32_t id = 1; id < writer->profile->objects.count; id++) {
        const struct profile_object *object = &writer->profile->objects.items[id];
        const char *path =
            object->kind == PROFILE_JIT ? "[jit]" : profile_string(writer->profile, object->path);
        bool is_program = object->kind == PROFILE_NATIVE && path[0] == '/' &&
                          !strstr(text_base_name(path), ".so");
        if (is_program != of_programs || !map_get(&writer->limits, id))
            continue;
        put_number(&writer->part, MAPPING_ID, id);
        put_number(&writer->part, MAPPING_LIMIT, map_get(&writer->limits, id));
        put_number(&writer->part, MAPPING_FILE, text_id(writer, path));
        put_number(&writer->part, MAPPING_BUILD_ID, string_id(writer, object->build_id));
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
            put_number(&writer->part, field, true);
        put_part(&writer->out, MAPPING, &writer->part);
    }
}

static void put_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
    put_number(&writer->part, TYPE_NAME, text_id(writer, name));
    put_number(&writer->part, TYPE_UNIT, text_id(writer, unit));
    put_part(&writer->out, field, &writer->part);
}

static void put_header(struct writer *writer, const char *title)
{
    const struct profile *profile = writer->profile;
    const struct profile_info *info = &profile->info;
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, profile);

    put_bytes(&writer->out, STRING_TABLE, "", 0);
    put_type(writer, SAMPLE_TYPE, "samples", "count");
    if (info->period) {
        const char *clock = info->is_wall_clock ? "wall" : "cpu";
        put_type(writer, SAMPLE_TYPE, clock, "nanoseconds");
        put_type(writer, PERIOD_TYPE, clock, "nanoseconds");
    } else if (info->event) {
        put_type(writer, SAMPLE_TYPE, profile_unit(profile), "count");
        put_type(writer, PERIOD_TYPE, profile_unit(profile), "count");
    }
    put_number(&writer->out, DEFAULT_SAMPLE_TYPE, text_id(writer, profile_unit(profile)));
    put_number(&writer->out, PERIOD, info->period);
    put_number(&writer->out, TIME_NANOS, info->start_time);
    put_number(&writer->out, DURATION_NANOS, info->duration);
    put_number(&writer->out, COMMENT,
               title ? text_id(writer, title) : string_id(writer, info->command));
    vector_for_each (remark, &quality.remarks)
        put_number(&writer->out, COMMENT, text_id(writer, *remark));
}

void pprof_write(struct profile *profile, const struct view_options *options, FILE *stream)
{
    struct writer writer = {profile, options->tree.whole_names, .stream = stream};
    if (deflateInit2(&writer.zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        must_have(NULL); // it fails only for want of memory
    put_header(&writer, options->title);
    put_merged_samples(&writer);
    put_mappings(&writer, true);
    put_mappings(&writer, false);
    compress_out(&writer, Z_FINISH);
    deflateEnd(&writer.zlib);

    struct map *maps[] = {&writer.strings, &writer.functions, &writer.limits, &writer.locations};
    array_for_each (map, maps)
        map_deinit(*map);
    struct buffer *buffers[] = {&writer.out, &writer.sample, &writer.numbers, &writer.message,
                                &writer.part};
    array_for_each (buffer, buffers)
        buffer_deinit(*buffer);
}
