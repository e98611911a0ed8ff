#include "profile/import/folded_parser.h"

#include <ctype.h>
#include <math.h>
#include <stddef.h>

#include "base/map.h"
#include "base/text.h"
#include "profile/markers.h"
#include "profile/merge.h"

// The limit on the sum of all counts. It is low enough for profiles to be merged without overflow.
#define MAX_TOTAL (UINT64_C(1) << 60)

// The share of the total weight that rounding may move.
#define ROUNDING_TOLERANCE 0.001

static const char BLANKS[] = " \t", NUMERALS[] = "0123456789.eE+-";

struct folded_fraction {
    struct profile_sample sample;
    double weight;
};

// Where a frame's name lies in a line, and the stack of the frames before it.
struct landmark {
    size_t start, end;
    uint32_t stack;
};

struct file_reader {
    struct folded_parser *shared;
    struct profile *profile;
    struct lines *lines;
    struct buffer *second_side;
    struct imported_names names;
    struct map threads; // by process name
    uint64_t stacks, twice_counted;
    bool has_waiting;

    struct buffer last_names;
    VECTOR(struct landmark) landmarks; // of `last_names`
};

void folded_parser_init(struct folded_parser *reader, struct profile *profile,
                        void (*warn)(const char *format, ...))
{
    *reader = (struct folded_parser){
        .profile = profile, .warn = warn, .first_thread = profile->threads.count};
    table_init(&reader->fractions);
}

void folded_parser_deinit(struct folded_parser *reader)
{
    table_deinit(&reader->fractions);
}

static size_t last_word(const char *line)
{
    size_t at = strlen(line);
    while (at && !isblank((unsigned char)line[at - 1]))
        at--;
    return at;
}

// A long double holds every 64-bit count exactly on the processors that we run on.
static bool parse_number(const char *word, long double *number)
{
    char *end;
    *number = strtold(word, &end);
    return end > word && !*end && !word[strspn(word, NUMERALS)];
}

bool folded_line_has_count(const char *line)
{
    size_t at = strlen(line);
    while (at && strchr(NUMERALS, line[at - 1]))
        at--;
    return at && isblank((unsigned char)line[at - 1]) && parse_number(line + at, &(long double){0});
}

// Cuts the count off the line.
static bool take_count(struct file_reader *reader, char *line, long double *count,
                       struct error *error)
{
    size_t at = last_word(line);
    if (!at || !parse_number(line + at, count)) {
        lines_fail(reader->lines, error, "it ends in '%.60s', not in a space and a count",
                   line + at);
        return error_suggest(error, "write each line like 'main;parse;read 1234' or '... 12.5'");
    }
    if (*count < 0)
        return lines_fail(reader->lines, error, "its count, %.60s, is negative", line + at);
    if (*count > MAX_TOTAL - reader->shared->total)
        return lines_fail(reader->lines, error, "its count takes the total past the limit of 2^60");
    reader->shared->total += *count;
    while (at && isblank((unsigned char)line[at - 1]))
        at--;
    line[at] = '\0';
    return true;
}

// Cuts the second count off a differential line.
static bool set_second_side_aside(struct file_reader *reader, char *line, struct error *error)
{
    const char *count = line + last_word(line);
    if (!take_count(reader, line, &(long double){0}, error))
        return false;
    if (!folded_line_has_count(line)) {
        lines_fail(reader->lines, error,
                   "it has one count, and a differential file's lines have two");
        return error_suggest(error, FOLDED_DIFFERENTIAL_FIX);
    }
    buffer_append(reader->second_side, line, last_word(line));
    buffer_append_format(reader->second_side, "%s\n", count);
    return true;
}

static uint32_t add_name(struct profile *profile, const char *name)
{
    return profile_add_string(profile, *name ? name : "[unknown]");
}

// Cuts the first name off `*names`. Other profilers put a function there.
static uint32_t take_thread(struct file_reader *reader, char **names)
{
    char *first = strsep(names, ";");
    const char *arrow = imported_names_find_arrow(first);
    if (arrow) {
        if (*names)
            (*names)[-1] = ';';
        *names = first + (arrow - first) + strlen("->");
        first[arrow - first] = '\0';
    }
    uint32_t name = imported_names_decode(&reader->names, add_name(reader->profile, first), false);
    uint32_t thread = map_get(&reader->threads, name);
    if (!thread) {
        thread = profile_add_thread(reader->profile, (struct profile_thread){.process_name = name});
        map_put(&reader->threads, name, thread);
    }
    return thread;
}

static bool take_suffix(char *name, const char *suffix)
{
    if (!text_ends_with(name, suffix))
        return false;
    name[strlen(name) - strlen(suffix)] = '\0';
    return true;
}

static uint32_t add_place(struct file_reader *reader, const char *name, uint32_t object,
                          uint32_t caller)
{
    struct profile_function function = {
        .name = add_name(reader->profile, name),
        .object = object,
        .is_unnamed = !*name || (name[0] == '[' && text_ends_with(name, "]")),
    };
    return imported_names_add_place(&reader->names, function,
                                    (struct profile_place){.caller = caller}, false);
}

// Lines are mostly sorted, so one mostly begins with the frames of the one before. Returns where to
// read on from.
static struct landmark skip_known_frames(struct file_reader *reader, const char *names)
{
    const char *last = buffer_text(&reader->last_names);
    size_t common = 0;
    while (names[common] && names[common] == last[common])
        common++;
    reader->last_names.size = common;
    buffer_append_text(&reader->last_names, names + common);

    while (reader->landmarks.count) {
        struct landmark landmark = reader->landmarks.items[--reader->landmarks.count];
        if (landmark.end < common)
            return landmark;
    }
    return (struct landmark){0};
}

// A frame is a name and the inlined ones that follow it.
static bool read_frames(struct file_reader *reader, char *all_names, uint32_t *stack,
                        struct error *error)
{
    struct profile *profile = reader->profile;
    struct profile_frame frame = {0};
    struct landmark known = skip_known_frames(reader, all_names);
    *stack = known.stack;
    char *names = all_names + known.start;
    for (char *name; (name = strsep(&names, ";"));) {
        if (frame.place && take_suffix(name, "_[i]")) {
            frame.place = add_place(reader, name, frame.object, frame.place);
            continue;
        }
        if (reader->landmarks.count == PROFILE_MAX_DEPTH)
            return lines_fail(reader->lines, error, "its stack is past the limit of %s frames",
                              text_count(PROFILE_MAX_DEPTH).text);
        if (frame.place)
            *stack = profile_add_stack(profile, *stack, profile_add_frame(profile, frame));
        size_t start = name - all_names;
        vector_push(&reader->landmarks, (struct landmark){start, start + strlen(name), *stack});
        struct profile_object object = {.kind = take_suffix(name, "_[j]")   ? PROFILE_JIT
                                                : take_suffix(name, "_[k]") ? PROFILE_KERNEL
                                                                            : PROFILE_NATIVE};
        frame.object = object.kind == PROFILE_NATIVE ? 0 : profile_add_object(profile, object);
        frame.place = add_place(reader, name, frame.object, 0);
    }
    if (frame.place)
        *stack = profile_add_stack(profile, *stack, profile_add_frame(profile, frame));
    return true;
}

static enum profile_state take_state(char *line)
{
    char *last = strrchr(line, ';');
    for (enum profile_state state = PROFILE_SLEEPING; last && state < PROFILE_STATE_COUNT; state++)
        if (!strcmp(last + 1, marker_state(state))) {
            *last = '\0';
            return state;
        }
    return PROFILE_RUNNING;
}

static bool read_line(struct file_reader *reader, char *line, struct error *error)
{
    long double count = 0;
    if ((reader->second_side && !set_second_side_aside(reader, line, error)) ||
        !take_count(reader, line, &count, error))
        return false;
    reader->stacks++;
    reader->twice_counted += folded_line_has_count(line + strspn(line, BLANKS));
    if (count == 0)
        return true;

    char *names = line + strspn(line, BLANKS);
    struct profile_sample sample = {.time = reader->profile->info.duration};
    imported_names_protect_java(names);
    sample.state = take_state(names);
    reader->has_waiting |= sample.state != PROFILE_RUNNING;
    sample.thread = take_thread(reader, &names);
    if (names && (text_starts_with(names, "[truncated];") || !strcmp(names, "[truncated]"))) {
        sample.end = PROFILE_END_UNKNOWN;
        strsep(&names, ";");
    }
    if (names && !read_frames(reader, names, &sample.stack, error))
        return false;

    if (count == (uint64_t)count) {
        sample.count = sample.weight = count;
        profile_add_sample(reader->profile, sample);
    } else {
        struct folded_fraction fraction = {.sample = sample};
        uint32_t id = table_intern_key(&reader->shared->fractions, &fraction, sizeof sample);
        reader->shared->fractions.items[id].weight += count;
    }
    return true;
}

bool folded_parser_add(struct folded_parser *reader, struct lines *lines,
                       const struct read_request *request, name_shortener *shorten,
                       struct error *error)
{
    struct file_reader file = {.shared = reader,
                               .profile = reader->profile,
                               .lines = lines,
                               .second_side = request->second_side,
                               .names = {.profile = reader->profile, .shorten = shorten}};
    for (char *line; (line = lines_next(lines, error));) {
        char first = line[strspn(line, BLANKS)];
        if (first && first != '#')
            read_line(&file, line, error);
    }
    imported_names_deinit(&file.names);
    map_deinit(&file.threads);
    buffer_deinit(&file.last_names);
    vector_deinit(&file.landmarks);
    // One line is not enough to recognise a differential file, since a name may end in a number.
    if (!lines->failed && file.stacks && file.twice_counted == file.stacks) {
        error_set(error, "%s is a differential folded file: every line ends in two counts",
                  lines->name);
        return error_suggest(error,
                             "give it alone to flamewalk diff; if the first number is part of "
                             "a name, join it on, as in worker_2");
    }
    struct profile_info info = {.is_wall_clock = file.has_waiting && !request->is_running_only};
    return !lines->failed && merge_add_clock(reader->profile, &info, lines->name, error);
}

// Whether a recording or perf's text came too. Their counts stand for real time or events.
static bool has_measured_samples(const struct folded_parser *reader)
{
    vector_for_each (sample, &reader->profile->samples)
        if (sample->thread >= reader->first_thread && !marker_root(reader->profile, sample->thread))
            return true;
    return false;
}

static uint64_t choose_scale(const struct folded_parser *reader)
{
    double total = 0;
    vector_for_each (sample, &reader->profile->samples)
        total += sample->thread >= reader->first_thread ? sample->weight : 0;
    vector_for_each (fraction, &reader->fractions)
        total += fraction->weight;

    for (uint64_t scale = 1;; scale *= 10) {
        double moved = 0;
        vector_for_each (fraction, &reader->fractions)
            moved += fabs(remainder(fraction->weight * scale, 1));
        if (moved <= ROUNDING_TOLERANCE * total * scale || fmax(total, 1) * scale * 10 > MAX_TOTAL)
            return scale;
    }
}

void folded_parser_finish(struct folded_parser *reader)
{
    uint64_t scale = choose_scale(reader);
    if (scale > 1 && has_measured_samples(reader)) {
        reader->warn("some counts have fractions, and are rounded to merge with whole samples");
        scale = 1;
    }
    if (scale > 1) {
        reader->warn("some counts have fractions, so all are multiplied by %s to keep their shares",
                     text_count(scale).text);
        vector_for_each (sample, &reader->profile->samples) {
            if (sample->thread >= reader->first_thread) {
                sample->weight *= scale;
                sample->count *= scale;
            }
        }
    }
    vector_for_each (fraction, &reader->fractions) {
        fraction->sample.count = fraction->sample.weight = llround(fraction->weight * scale);
        if (fraction->sample.weight)
            profile_add_sample(reader->profile, fraction->sample);
    }
}
