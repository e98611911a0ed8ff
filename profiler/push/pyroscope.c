// The messages are those of Pyroscope's api/push/v1/push.proto, and the limits are the defaults of
// its pkg/validation.

#include "push/pyroscope.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "view/export/pprof.h"

// Field numbers, message by message.
// clang-format off
enum { REQUEST_SERIES = 1 };
enum { SERIES_LABEL = 1, SERIES_SAMPLE };
enum { LABEL_NAME = 1, LABEL_VALUE };
enum { SAMPLE_PROFILE = 1 };
// clang-format on

enum {
    WIRE_BYTES = 2,
    MAX_LABELS = 30,
    OWN_LABELS = 8, // __name__, service_name, host, process, and four from a cgroup
    MAX_NAME_LENGTH = 1024,
    MAX_VALUE_LENGTH = 2048,
    MAX_SAMPLES = 16000,
    SHORT_ID_LENGTH = 12, // of a container, as `docker ps` shows it

    // Uncompressed. A profile may have 4 MiB, but a request larger than the rate limiter's burst of
    // 2 MiB never passes, and one near it passes only when no other agent is sending.
    MAX_REQUEST_SIZE = 1 << 20,
};

// ---- Labels ----

static bool check_label(const char *label, struct error *error)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    int length = strcspn(label, "=");
    if (label[strspn(label, allowed)] != '=' || (label[0] >= '0' && label[0] <= '9') ||
        text_starts_with(label, "__") || length > MAX_NAME_LENGTH) {
        error_set(error, "Pyroscope takes no label called '%.*s'", MIN(length, 100), label);
        return error_suggest(error, "use up to %d letters, digits and _, with no digit or __ first",
                             MAX_NAME_LENGTH);
    }
    CLEANUP(buffer_deinit) struct buffer value = {0};
    text_clean(&value, label + length + 1, strlen(label + length + 1));
    return (value.size && value.size <= MAX_VALUE_LENGTH) ||
           error_set(error, "Pyroscope needs a value of 1 to %d bytes for the label %.*s",
                     MAX_VALUE_LENGTH, length, label);
}

bool pyroscope_check_labels(const char *const *labels, size_t count, struct error *error)
{
    if (count > MAX_LABELS - OWN_LABELS)
        return error_set(error, "Pyroscope has room for %d labels beside flamewalk's own, not %zu",
                         MAX_LABELS - OWN_LABELS, count);
    for (size_t i = 0; i < count; i++) {
        if (!check_label(labels[i], error))
            return false;
        int length = strcspn(labels[i], "=");
        for (size_t earlier = 0; earlier < i; earlier++)
            if (!strncmp(labels[earlier], labels[i], length + 1))
                return error_set(error, "the label %.*s is given twice", length, labels[i]);
    }
    return true;
}

static void put_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size)
{
    buffer_append_varint(message, field << 3 | WIRE_BYTES);
    buffer_append_varint(message, size);
    buffer_append(message, bytes, size);
}

// Takes up to `length` bytes of `value`. An empty value makes no label.
static void put_label(struct buffer *series, const char *name, const char *value, size_t length)
{
    length = strnlen(value, MIN(length, MAX_VALUE_LENGTH));
    while (length && (value[length] & 0xc0) == 0x80) // the store demands whole UTF-8 characters
        length--;
    if (!length)
        return;
    CLEANUP(buffer_deinit) struct buffer pair = {0};
    put_bytes(&pair, LABEL_NAME, name, strlen(name));
    put_bytes(&pair, LABEL_VALUE, value, length);
    put_bytes(series, SERIES_LABEL, pair.bytes, pair.size);
}

struct labels {
    const struct profile *profile;
    const struct profile_label *items;
    size_t count;
};

static const char *find_label(const struct labels *labels, const char *name)
{
    for (size_t i = 0; i < labels->count; i++)
        if (!strcmp(profile_string(labels->profile, labels->items[i].key), name))
            return profile_string(labels->profile, labels->items[i].value);
    return NULL;
}

static void put_service_name(struct buffer *series, const struct labels *labels,
                             const char *process)
{
    const char *container = find_label(labels, "container_id");
    const char *unit = find_label(labels, "systemd_unit");
    if (container)
        put_label(series, "service_name", container, SHORT_ID_LENGTH);
    else if (unit && text_ends_with(unit, ".service") && *unit != '.')
        put_label(series, "service_name", unit, strlen(unit) - strlen(".service"));
    else
        put_label(series, "service_name", *process ? process : "unspecified", SIZE_MAX);
}

// Each distinct set of labels counts against a tenant's limit on series, so threads and pids are
// left out, and "kworker/3:1" is "kworker".
static void put_labels(struct buffer *series, const struct profile *profile, const char *type,
                       const struct profile_thread *thread)
{
    struct labels labels = {profile, profile->labels.items, profile->labels.count};
    if (thread->labels) {
        labels.items = (const void *)profile_bytes(profile, thread->labels, &labels.count);
        labels.count /= sizeof *labels.items;
    }
    const char *name = profile_string(profile, thread->process_name);
    AUTO_FREE char *process = must_have(strndup(name, strcspn(name, "/") ?: strlen(name)));

    put_label(series, "__name__", type, SIZE_MAX);
    for (size_t i = 0; i < labels.count; i++)
        put_label(series, profile_string(profile, labels.items[i].key),
                  profile_string(profile, labels.items[i].value), SIZE_MAX);
    if (!find_label(&labels, "service_name"))
        put_service_name(series, &labels, process);
    if (!find_label(&labels, "host"))
        put_label(series, "host", profile_string(profile, profile->info.host), SIZE_MAX);
    if (!find_label(&labels, "process"))
        put_label(series, "process", process, SIZE_MAX);
}

// ---- Requests ----

struct encoder {
    struct profile *profile;
    uint32_t event; // its name as the store allows it
    void (*take)(void *context, struct pyroscope_request request);
    void *context;

    struct pyroscope_request request;
    size_t request_size; // uncompressed

    // Of the current series.
    uint32_t labels; // bytes: its encoded labels
    uint64_t pieces;
};

static void end_request(struct encoder *encoder)
{
    if (encoder->request.body.size)
        encoder->take(encoder->context, encoder->request);
    encoder->request = (struct pyroscope_request){0};
    encoder->request_size = 0;
}

// Writes the profile as if it had only these samples, and no labels. Returns the uncompressed size.
static size_t write_piece(struct encoder *encoder, struct profile_sample *samples, size_t count,
                          char **bytes, size_t *size)
{
    struct profile *profile = encoder->profile;
    const struct profile whole = *profile;
    profile->samples = (__typeof__(profile->samples)){samples, count, count};
    profile->labels.count = 0;
    profile->info.host = profile->info.command = 0;
    profile->info.event = encoder->event;
    // Pieces of one series get times of their own, so that none can be taken for a replica.
    profile->info.start_time += encoder->pieces * MILLISECOND;

    FILE *stream = must_have(open_memstream(bytes, size));
    pprof_write(profile, &(struct view_options){0}, stream);
    if (ferror(stream) || fclose(stream) != 0)
        must_have(NULL); // it fails only for want of memory

    profile->samples = whole.samples;
    profile->labels = whole.labels;
    profile->info = whole.info;
    struct cursor trailer = cursor_over(*bytes + *size - sizeof(uint32_t), sizeof(uint32_t));
    return cursor_u32(&trailer);
}

// Adds all of `samples` to a request, or else a first part that fits. Returns how many that was.
static size_t put_piece(struct encoder *encoder, struct profile_sample *samples, size_t count)
{
    AUTO_FREE char *pprof = NULL;
    size_t size, whole_size;
    count = MIN(count, MAX_SAMPLES);
    while ((whole_size = write_piece(encoder, samples, count, &pprof, &size)) > MAX_REQUEST_SIZE &&
           count > 1) {
        free(pprof);
        count = MAX(1, count * (MAX_REQUEST_SIZE * 3 / 4) / whole_size);
    }
    encoder->pieces++;

    size_t labels_size;
    const uint8_t *labels = profile_bytes(encoder->profile, encoder->labels, &labels_size);
    CLEANUP(buffer_deinit) struct buffer series = {0};
    CLEANUP(buffer_deinit) struct buffer sample = {0};
    put_bytes(&sample, SAMPLE_PROFILE, pprof, size);
    buffer_append(&series, labels, labels_size);
    put_bytes(&series, SERIES_SAMPLE, sample.bytes, sample.size);

    if (encoder->request_size + labels_size + whole_size > MAX_REQUEST_SIZE)
        end_request(encoder);
    put_bytes(&encoder->request.body, REQUEST_SERIES, series.bytes, series.size);
    encoder->request_size += labels_size + whole_size;
    for (size_t i = 0; i < count; i++)
        encoder->request.samples += samples[i].count;
    return count;
}

static int compare_samples(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->stack, b->stack);
}

void pyroscope_encode(struct profile *profile,
                      void (*take)(void *context, struct pyroscope_request request), void *context)
{
    // The store refuses a hyphen in the name of a profile or of its sample type.
    AUTO_FREE char *event = must_duplicate(profile_string(profile, profile->info.event));
    for (char *hyphen; (hyphen = strchr(event, '-'));)
        *hyphen = '_';
    const char *clock = profile->info.is_wall_clock ? "wall" : "process_cpu";
    struct encoder encoder = {profile, profile_add_string(profile, event), take,
                              .context = context};

    AUTO_FREE uint32_t *series = must_allocate(profile->threads.count, sizeof *series);
    for (size_t id = 0; id < profile->threads.count; id++) {
        CLEANUP(buffer_deinit) struct buffer labels = {0};
        put_labels(&labels, profile, profile->info.period ? clock : event,
                   &profile->threads.items[id]);
        series[id] = profile_add_bytes(profile, labels.bytes, labels.size);
    }
    // In this copy, a sample's `thread` is its series, and then 0 once that series is reached.
    VECTOR(struct profile_sample) samples = {0};
    vector_for_each (sample, &profile->samples) {
        vector_push(&samples, *sample);
        vector_last(&samples).thread = series[sample->thread];
    }
    vector_sort(&samples, compare_samples);
    for (size_t next = 0, end = 0; next < samples.count;) {
        encoder.labels = samples.items[next].thread;
        encoder.pieces = 0;
        while (end < samples.count && samples.items[end].thread == encoder.labels)
            samples.items[end++].thread = 0;
        while (next < end)
            next += put_piece(&encoder, samples.items + next, end - next);
    }
    end_request(&encoder);
    vector_deinit(&samples);
}
