#include "profile/import/perf_script.h"

#include <ctype.h>
#include <math.h>
#include <stddef.h>
#include <sys/param.h>

#include "base/map.h"
#include "base/text.h"
#include "profile/import/perf_line.h"
#include "profile/merge.h"

// Far above any real period, and low enough that sums do not overflow.
#define MAX_PERIOD (UINT64_C(1) << 40)

#define MAX_LISTED_EVENTS 64

struct call {
    uint64_t address;
    uint32_t name, path, file, line;
    bool is_inlined;
};

struct known_thread {
    uint32_t pid, tid, name;
    uint32_t thread;
};

struct reader {
    struct profile *profile;
    struct lines *lines;
    const struct read_request *request;
    struct imported_names names;

    // What the first header was like. Its texts are not kept.
    struct perf_header first;
    bool has_begun;
    bool follows_blank_line, has_indented_frames;

    // One event is read. The samples of others are only parsed.
    VECTOR(uint32_t) events; // all that were seen
    uint32_t event;
    bool has_chosen, has_periods;
    double weight_scale, weight_carry;
    uint64_t last_time;
    TABLE(struct known_thread) threads;

    // The sample being read.
    struct profile_sample sample;
    bool is_chosen;
    VECTOR(struct call) calls; // leaf first
    enum {
        BETWEEN_SAMPLES,
        AFTER_HEADER,
        AFTER_WHOLE_LINE, // a header with a frame of its own
        IN_CHAIN,
        IN_BARE_CHAIN, // which had no header, so that only a blank line ends it
    } state;
};

static uint32_t add_text(struct profile *profile, struct perf_text text)
{
    return text.length ? profile_add_text(profile, text.start, text.length) : 0;
}

static uint32_t add_object(struct profile *profile, const struct call *call)
{
    const char *path = profile_string(profile, call->path), *name = text_base_name(path);
    struct profile_object object = {.path = call->path};
    if (call->address >> 48 == 0xffff || text_starts_with(path, "[kernel."))
        object.kind = PROFILE_KERNEL;
    else if ((text_starts_with(name, "perf-") && text_ends_with(name, ".map")) ||
             text_starts_with(name, "jitted-") || text_starts_with(path, "/memfd:") ||
             text_starts_with(path, "[JIT]") || !strcmp(path, "//anon"))
        object = (struct profile_object){.kind = PROFILE_JIT};
    return profile_add_object(profile, object);
}

// The text does not say where a nameless function starts, so those of one object are merged.
static uint32_t add_place(struct reader *reader, const struct call *call, uint32_t object,
                          uint32_t caller)
{
    struct profile *profile = reader->profile;
    const struct profile_object *owner = &profile->objects.items[object];
    struct profile_function function = {.name = call->name, .object = object};
    if (!call->name) {
        if (owner->kind != PROFILE_NATIVE || !owner->path)
            return profile_add_nameless_place(profile, object, 0, 0);
        const char *file = text_base_name(profile_string(profile, owner->path));
        AUTO_FREE char *name = must_format(file[0] == '[' ? "%s" : "[%s]", file);
        function.name = profile_add_string(profile, name);
        function.is_unnamed = true;
    }
    struct profile_place place = {.file = call->file, .line = call->line, .caller = caller};
    return imported_names_add_place(&reader->names, function, place,
                                    call->name && owner->kind == PROFILE_NATIVE);
}

// perf also calls a function inlined when its two names differ, so the address decides.
static uint32_t add_stack(struct reader *reader)
{
    struct profile *profile = reader->profile;
    const struct call *calls = reader->calls.items;
    uint32_t stack = 0;
    for (size_t left = reader->calls.count; left;) {
        const struct call *holder = &calls[--left];
        struct profile_frame frame = {holder->address, .object = add_object(profile, holder)};
        frame.place = add_place(reader, holder, frame.object, 0);
        while (left && calls[left - 1].is_inlined && calls[left - 1].address == frame.address)
            frame.place = add_place(reader, &calls[--left], frame.object, frame.place);
        stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
    }
    return stack;
}

static void end_sample(struct reader *reader)
{
    const struct read_request *request = reader->request;
    struct profile_sample sample = reader->sample;
    if (reader->state != BETWEEN_SAMPLES && reader->is_chosen && sample.time >= request->from &&
        (!request->to || sample.time < request->to)) {
        sample.time += reader->profile->info.duration - request->from;
        // Where perf's unwinder runs out of stack, it prints one more frame, at address -1.
        if (reader->calls.count > 1 && vector_last(&reader->calls).address == UINT64_MAX) {
            reader->calls.count--;
            sample.end = PROFILE_END_UNKNOWN;
        }
        sample.stack = add_stack(reader);
        profile_add_sample(reader->profile, sample);
    }
    reader->calls.count = 0;
    reader->state = BETWEEN_SAMPLES;
}

static uint32_t add_thread(struct reader *reader, const struct perf_header *header)
{
    struct profile *profile = reader->profile;
    struct known_thread wanted = {header->pid, header->tid,
                                  .name = add_text(profile, header->comm)};
    if (!wanted.name)
        wanted.name = profile_add_string(profile, "[unknown]");
    uint32_t id =
        table_intern_key(&reader->threads, &wanted, offsetof(struct known_thread, thread));
    uint32_t *thread = &reader->threads.items[id].thread;
    if (!*thread)
        *thread = profile_add_thread(profile, (struct profile_thread){.pid = wanted.pid,
                                                                      .tid = wanted.tid,
                                                                      .process_name = wanted.name,
                                                                      .name = wanted.name});
    return *thread;
}

// The text names threads only. A process is called what its main thread last was, if that was seen.
static void name_processes(struct reader *reader)
{
    CLEANUP(map_deinit) struct map names = {0};
    vector_for_each (known, &reader->threads)
        if (known->pid && known->pid == known->tid)
            map_put(&names, known->pid, known->name);
    vector_for_each (known, &reader->threads)
        if (known->pid != known->tid && map_get(&names, known->pid))
            reader->profile->threads.items[known->thread].process_name =
                map_get(&names, known->pid);
}

static bool begin_event(struct reader *reader, const struct perf_header *header, uint32_t name,
                        struct error *error)
{
    struct profile *profile = reader->profile;
    reader->has_chosen = true;
    reader->has_periods = header->period;
    reader->event = name;

    struct profile_info info = {.event = reader->event};
    const char *event = profile_string(profile, reader->event);
    if (!strcmp(event, "cpu-clock") || !strcmp(event, "task-clock"))
        info.period = header->period;
    if (reader->event && !header->period) {
        AUTO_FREE char *unit = must_format("%s samples", event);
        info.event = profile_add_string(profile, unit);
    } else if (!reader->event && header->period) {
        info.event = profile_add_string(profile, "events");
    }
    if (!merge_match_event(profile, &info, reader->lines->name, &reader->weight_scale, error) ||
        !merge_add_clock(profile, &info, reader->lines->name, error)) {
        reader->lines->failed = true;
        return false;
    }
    reader->weight_scale /= MAX(info.period, 1);
    if (!profile->info.event)
        profile->info.event = info.event;
    if (!profile->info.period)
        profile->info.period = info.period;
    return true;
}

static bool text_equals(struct perf_text text, const char *other)
{
    return text.length == strlen(other) && !memcmp(text.start, other, text.length);
}

static bool choose_event(struct reader *reader, const struct perf_header *header, uint32_t event)
{
    bool is_new = true;
    vector_for_each (known, &reader->events)
        is_new &= *known != event;
    if (is_new && reader->events.count < MAX_LISTED_EVENTS)
        vector_push(&reader->events, event);
    const char *wanted = reader->request->event;
    if (!wanted || !event)
        return event == reader->events.items[0];
    return text_equals(header->event, wanted) || text_equals(header->whole_event, wanted);
}

static bool check_events(struct reader *reader, struct error *error)
{
    const char *wanted = reader->request->event;
    if (wanted ? reader->has_chosen || !reader->has_begun : reader->events.count < 2)
        return true;
    CLEANUP(buffer_deinit) struct buffer list = {0};
    vector_for_each (event, &reader->events)
        buffer_append_format(&list, "%s%s", list.size ? ", " : "",
                             profile_string(reader->profile, *event));
    if (wanted)
        error_set(error, "%s has no samples of %s, only of %s", reader->lines->name, wanted,
                  buffer_text(&list));
    else
        error_set(error, "%s holds several events: %s", reader->lines->name, buffer_text(&list));
    return error_suggest(error, "pick one, as in -e %s",
                         profile_string(reader->profile, reader->events.items[0]));
}

// A COMM that ends in a number can be mistaken for ids, so a header may seem to have extra fields.
static bool has_same_fields(const struct perf_header *header, const struct perf_header *first)
{
    return header->has_time == first->has_time && header->has_ids >= first->has_ids &&
           !header->event.length == !first->event.length;
}

static bool begin_sample(struct reader *reader, const struct perf_header *header,
                         struct error *error)
{
    end_sample(reader);
    if (header->period > MAX_PERIOD)
        return lines_fail(reader->lines, error, "its period is past the limit of 2^40");
    if (!reader->has_begun)
        reader->first = *header;
    reader->has_begun = true;
    const struct perf_header *first = &reader->first;
    if (!has_same_fields(header, first))
        return lines_fail(reader->lines, error,
                          "it is neither a frame nor a sample like those before it");
    if (!header->has_time && (reader->request->from || reader->request->to))
        return lines_fail(reader->lines, error, "it has no time, which --from and --to need");
    reader->last_time = MAX(reader->last_time, header->time);
    reader->state = AFTER_HEADER;

    uint32_t event = add_text(reader->profile, header->event);
    reader->is_chosen = choose_event(reader, header, event);
    if (!reader->is_chosen)
        return true;
    if (!reader->has_chosen && !begin_event(reader, header, event, error))
        return false;
    double exact = (reader->has_periods ? header->period : 1) * reader->weight_scale;
    exact = fmin(exact + reader->weight_carry, MAX_PERIOD);
    reader->sample = (struct profile_sample){
        .time = header->time - MIN(header->time, first->time),
        .thread = add_thread(reader, header),
        .count = 1,
        .weight = exact > 0 ? llround(exact) : 0,
    };
    reader->weight_carry = exact - reader->sample.weight;
    return true;
}

static void add_call(struct reader *reader, const struct perf_frame *frame, struct error *error)
{
    if (reader->calls.count == PROFILE_MAX_DEPTH)
        lines_fail(reader->lines, error, "its stack is past the limit of %s frames",
                   text_count(PROFILE_MAX_DEPTH).text);
    struct call call = {.address = frame->address, .is_inlined = frame->is_inlined};
    call.name = add_text(reader->profile, frame->symbol);
    call.path = add_text(reader->profile, frame->object);
    vector_push(&reader->calls, call);
}

static void read_chain_frame(struct reader *reader, const struct perf_frame *frame,
                             struct error *error)
{
    if (reader->state == BETWEEN_SAMPLES) {
        if (!begin_sample(reader, &(struct perf_header){0}, error))
            return;
        reader->state = IN_BARE_CHAIN;
    } else if (reader->state != IN_BARE_CHAIN) {
        if (reader->state == AFTER_WHOLE_LINE) // that was the address of some data
            reader->calls.count = 0;
        reader->state = IN_CHAIN;
    }
    add_call(reader, frame, error);
}

static void read_source(struct reader *reader, const char *line)
{
    struct call *call = &vector_last(&reader->calls);
    struct perf_frame frame = {.is_inlined = call->is_inlined};
    perf_line_source(line, &frame);
    call->file = add_text(reader->profile, frame.file);
    call->line = frame.line;
    call->is_inlined = frame.is_inlined;
}

// Indentation cannot tell a header from a frame, since a paste may lose it, and nor can the first
// word, since a COMM such as "dd" is hexadecimal. A header has the fields that the first one had.
static bool is_header(const struct reader *reader, const struct perf_header *header)
{
    const struct perf_header *first = &reader->first;
    if (!has_same_fields(header, first) || (first->comm.length && !header->comm.length))
        return false;
    bool is_distinctive =
        first->has_time || first->event.length || (first->comm.length && first->has_ids);
    return is_distinctive ||
           (first->frame ? header->frame != NULL : reader->follows_blank_line && !header->frame);
}

static void read_line(struct reader *reader, const char *line, struct error *error)
{
    struct perf_header header = perf_line_header(line);
    struct perf_frame frame;
    // Where frames are indented, a stray line such as "2 chunks lost" must not be read as one.
    bool is_indented = isblank((unsigned char)line[0]);
    bool is_frame = !(header.has_time && header.has_ids && header.comm.length) &&
                    perf_line_frame(line, &frame) &&
                    (is_indented || frame.is_certain || !reader->has_indented_frames);
    bool may_be_detail = reader->has_begun && !is_header(reader, &header);
    if (is_frame && (may_be_detail || (line[0] == '\t' && !header.has_time))) {
        reader->has_indented_frames = is_indented;
        read_chain_frame(reader, &frame, error);
    } else if (strstr(line, "PERF_RECORD_")) { // from --show-mmap-events and the like
        return;
    } else if (may_be_detail && reader->calls.count && !header.has_time && !header.frame &&
               (perf_line_source(line, &(struct perf_frame){0}) ||
                (is_indented && !header.event.length))) {
        read_source(reader, line);
    } else if (!reader->has_begun && is_frame && frame.is_certain && !header.has_time &&
               !header.event.length && !header.frame) {
        lines_fail(reader->lines, error, "it is a frame, and no sample's first line is before it");
        error_suggest(error, "start at a sample's first line, or keep perf's indentation");
    } else if (begin_sample(reader, &header, error) && header.frame &&
               perf_line_frame(header.frame, &frame)) {
        add_call(reader, &frame, error);
        reader->state = AFTER_WHOLE_LINE;
    }
}

bool perf_script_read(struct profile *profile, struct lines *lines,
                      const struct read_request *request, name_shortener *shorten,
                      struct error *error)
{
    struct reader reader = {.profile = profile,
                            .lines = lines,
                            .request = request,
                            .names = {.profile = profile, .shorten = shorten}};
    table_init(&reader.threads);
    for (const char *line; (line = lines_next(lines, error));) {
        if (*line && *line != '#')
            read_line(&reader, line, error);
        else if (!*line && reader.state == IN_BARE_CHAIN)
            end_sample(&reader);
        reader.follows_blank_line = !*line;
    }
    end_sample(&reader);
    bool is_read = !lines->failed && check_events(&reader, error);
    name_processes(&reader);

    uint64_t end = reader.last_time - reader.first.time;
    if (request->to)
        end = MIN(end, request->to);
    profile->info.duration += end - MIN(request->from, end);
    imported_names_deinit(&reader.names);
    table_deinit(&reader.threads);
    vector_deinit(&reader.calls);
    vector_deinit(&reader.events);
    return is_read;
}
