// This is the "processed" format, because the simpler Gecko one cannot give a sample a weight. The
// profiler upgrades any fixed version of it on loading. Each thread has tables of its own, stored
// by column; here a thread has one frame for each of its functions.

#include "view/export/firefox.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/children.h"
#include "base/clock.h"
#include "base/map.h"
#include "view/export/json.h"
#include "view/export/path.h"
#include "view/tracks.h"

enum {
    PROCESSED_VERSION = 46,
    GECKO_VERSION = 27,
};

// The profiler takes the first grey one for its default.
static const char *const categories[][2] = {
    [TREE_ROOT] = {"Other", "grey"},        [TREE_PROCESS] = {"Process", "grey"},
    [TREE_THREAD] = {"Thread", "grey"},     [TREE_TRUNCATED] = {"Truncated", "red"},
    [TREE_NATIVE] = {"Native", "yellow"},   [TREE_INLINED] = {"Inlined", "lightblue"},
    [TREE_JIT] = {"JIT", "green"},          [TREE_KERNEL] = {"Kernel", "orange"},
    [TREE_SLEEPING] = {"Sleeping", "blue"}, [TREE_RUNNABLE] = {"Runnable", "purple"},
};

#define NO_INDEX UINT32_MAX

// Row 0 stands for the empty stack, so the file's indexes are one less than these.
struct stack_row {
    uint32_t prefix, function;
    uint32_t first_child, next_sibling;
};

struct function_row {
    uint32_t name, file, category;
};

// The row that one of the profile's stacks last came to, in which thread and below which row.
struct known_row {
    uint32_t thread, base, row;
};

struct thread_tables {
    struct path *path;
    uint32_t thread;              // from 1
    struct known_row *known_rows; // by stack, for all threads
    TABLE(struct stack_row) stacks;
    VECTOR(struct function_row) functions;
    VECTOR(uint32_t) strings;
    VECTOR(uint32_t) pending, places;
    struct map label_functions; // to indexes, plus 1
};

static uint32_t add_string(struct thread_tables *tables, uint32_t string)
{
    vector_push(&tables->strings, string);
    return tables->strings.count - 1;
}

static uint32_t add_function(struct thread_tables *tables, uint32_t id)
{
    uint32_t number = map_get(&tables->label_functions, id);
    if (!number) {
        const struct tree_label *label = &tables->path->names.labels.items[id];
        uint32_t file = tables->path->profile->places.items[label->place].file;
        struct function_row row = {.category = label->kind};
        row.name = add_string(tables, label->name);
        row.file = file ? add_string(tables, file) : NO_INDEX;
        vector_push(&tables->functions, row);
        map_put(&tables->label_functions, id, number = tables->functions.count);
    }
    return number - 1;
}

static uint32_t add_stack(struct thread_tables *tables, uint32_t prefix, uint32_t function)
{
    struct stack_row row = {.prefix = prefix, .function = function};
    return table_intern_child(&tables->stacks, prefix, &row);
}

static uint32_t add_label(struct thread_tables *tables, uint32_t prefix, uint32_t label)
{
    return label ? add_stack(tables, prefix, add_function(tables, label)) : prefix;
}

static uint32_t add_frame(struct thread_tables *tables, uint32_t row, uint32_t frame)
{
    const struct profile *profile = tables->path->profile;
    for (uint32_t id = profile->frames.items[frame].place; id;
         id = profile->places.items[id].caller)
        vector_push(&tables->places, id);
    while (tables->places.count)
        row =
            add_label(tables, row,
                      path_label_place(tables->path, tables->places.items[--tables->places.count]));
    return row;
}

static uint32_t add_frames(struct thread_tables *tables, uint32_t base, uint32_t stack)
{
    const struct profile_stack *stacks = tables->path->profile->stacks.items;
    struct known_row *known = tables->known_rows;
    for (; stack && (known[stack].thread != tables->thread || known[stack].base != base);
         stack = stacks[stack].caller)
        vector_push(&tables->pending, stack);
    uint32_t row = stack ? known[stack].row : base;
    while (tables->pending.count) {
        stack = tables->pending.items[--tables->pending.count];
        row = add_frame(tables, row, stacks[stack].frame);
        known[stack] = (struct known_row){tables->thread, base, row};
    }
    return row;
}

// Returns the index of its stack.
static uint32_t add_sample(struct thread_tables *tables, const struct profile_sample *sample,
                           bool shows_process)
{
    struct path_markers markers = path_label_markers(tables->path, sample, shows_process);
    uint32_t base = add_label(tables, add_label(tables, 0, markers.process), markers.truncation);
    return add_label(tables, add_frames(tables, base, sample->stack), markers.state) - 1;
}

static void write_index(FILE *stream, size_t position, uint32_t index)
{
    json_separate(stream, position);
    if (index == NO_INDEX)
        fputs("null", stream);
    else
        fprintf(stream, "%u", index);
}

// Writes a column of `count` rows. `value` is an expression of the row's number, `i`.
#define write_column(stream, name, count, value) \
    do {                                         \
        fputs(",\"" name "\":[", stream);        \
        for (size_t i = 0; i < (count); i++)     \
            write_index(stream, i, value);       \
        putc(']', stream);                       \
    } while (0)

// Opens a table, and writes the columns that are the same in every row: pairs of name and value.
static void begin_table(FILE *stream, const char *name, size_t count, const char *const *constants)
{
    fprintf(stream, ",\"%s\":{\"length\":%zu", name, count);
    for (; *constants; constants += 2) {
        fprintf(stream, ",\"%s\":[", constants[0]);
        for (size_t i = 0; i < count; i++) {
            json_separate(stream, i);
            fputs(constants[1], stream);
        }
        putc(']', stream);
    }
}

static void write_tables(const struct thread_tables *tables, FILE *stream)
{
    const struct stack_row *stacks = tables->stacks.items + 1;
    const struct function_row *functions = tables->functions.items;
    size_t stack_count = tables->stacks.count - 1;
    begin_table(stream, "stackTable", stack_count, (const char *[]){"subcategory", "0", NULL});
    write_column(stream, "prefix", stack_count, stacks[i].prefix - 1);
    write_column(stream, "frame", stack_count, stacks[i].function);
    write_column(stream, "category", stack_count, functions[stacks[i].function].category);
    putc('}', stream);

    begin_table(stream, "frameTable", tables->functions.count,
                (const char *[]){"address", "-1", "inlineDepth", "0", "subcategory", "0",
                                 "nativeSymbol", "null", "innerWindowID", "0", "implementation",
                                 "null", "line", "null", "column", "null", NULL});
    write_column(stream, "func", tables->functions.count, i);
    write_column(stream, "category", tables->functions.count, functions[i].category);
    putc('}', stream);

    begin_table(stream, "funcTable", tables->functions.count,
                (const char *[]){"isJS", "false", "relevantForJS", "false", "resource", "-1",
                                 "lineNumber", "null", "columnNumber", "null", NULL});
    write_column(stream, "name", tables->functions.count, functions[i].name);
    write_column(stream, "fileName", tables->functions.count, functions[i].file);

    fputs("},\"stringArray\":[", stream);
    for (size_t i = 0; i < tables->strings.count; i++) {
        json_separate(stream, i);
        json_write(stream, "s", profile_string(tables->path->profile, tables->strings.items[i]));
    }
    putc(']', stream);
}

// Fills the other tables as it goes.
static void write_samples(struct thread_tables *tables, const struct track *track, FILE *stream)
{
    const struct profile *profile = tables->path->profile;
    begin_table(stream, "samples", track->count, (const char *[]){NULL});
    fputs(",\"stack\":[", stream);
    for (size_t i = 0; i < track->count; i++)
        write_index(stream, i,
                    add_sample(tables, &profile->samples.items[track->samples[i]],
                               !track->thread.process_name));
    fputs("],\"weight\":[", stream);
    for (size_t i = 0; i < track->count; i++) {
        json_separate(stream, i);
        fprintf(stream, "%" PRIu64, profile->samples.items[track->samples[i]].weight);
    }
    fputs("],\"weightType\":\"samples\",\"time\":[", stream);
    for (size_t i = 0; i < track->count; i++) {
        // Where the input has no times, samples still need room on the axis.
        uint64_t time = profile->info.duration ? profile->samples.items[track->samples[i]].time
                                               : i * MILLISECOND;
        json_separate(stream, i);
        fprintf(stream, "%.3f", (double)time / MILLISECOND);
    }
    fputs("]}", stream);
}

// The profiler needs ids to be unique, which they are not across an exec or between hosts. The
// first `owner` of an id keeps it, and the others add their own numbers.
static char *spell_id(struct map *owners, enum track_key kind, uint32_t id, uint32_t owner)
{
    uint64_t key = map_key_pair(kind, id);
    if (!map_get(owners, key))
        map_put(owners, key, owner + 1);
    return map_get(owners, key) == owner + 1 ? must_format("%u", id)
                                             : must_format("%u.%u", id, owner);
}

static void write_identity(const struct profile *profile, const struct track *track, size_t index,
                           struct map *id_owners, FILE *stream)
{
    const struct profile_thread *thread = &track->thread;
    AUTO_FREE char *pid = spell_id(id_owners, TRACK_PROCESS, thread->pid, track->process_title);
    AUTO_FREE char *tid = spell_id(id_owners, TRACK_THREAD, thread->tid, index);
    json_write_members(stream, "{s:s, s:s, s:s, s:s, s:b, s:s, s:i, s:n, s:i, s:n, s:[]}", "name",
                       thread->name ? profile_string(profile, track->title) : "all", "processName",
                       thread->process_name ? profile_string(profile, track->process_title) : "all",
                       "pid", pid, "tid", tid, "isMainThread", thread->pid == thread->tid,
                       "processType", "default", "processStartupTime", 0, "processShutdownTime",
                       "registerTime", 0, "unregisterTime", "pausedRanges");
    putc(',', stream);
    json_write_members(stream,
                       "{s:{s:i, s:[], s:[], s:[], s:[], s:[], s:[]},"
                       " s:{s:i, s:[], s:[], s:[], s:[]}, s:{s:i, s:[], s:[], s:[], s:[]}}",
                       "markers", "length", 0, "name", "category", "data", "phase", "startTime",
                       "endTime", "resourceTable", "length", 0, "name", "lib", "host", "type",
                       "nativeSymbols", "length", 0, "name", "libIndex", "address", "functionSize");
}

static void write_thread(struct path *path, struct known_row *known_rows, const struct track *track,
                         size_t index, struct map *id_owners, FILE *stream)
{
    struct thread_tables tables = {path, index + 1, .known_rows = known_rows};
    table_init(&tables.stacks);
    putc('{', stream);
    write_identity(path->profile, track, index, id_owners, stream);
    write_samples(&tables, track, stream);
    write_tables(&tables, stream);
    putc('}', stream);

    table_deinit(&tables.stacks);
    vector_deinit(&tables.functions);
    vector_deinit(&tables.strings);
    vector_deinit(&tables.pending);
    vector_deinit(&tables.places);
    map_deinit(&tables.label_functions);
}

static void write_meta(const struct profile *profile, const char *title, FILE *stream)
{
    const struct profile_info *info = &profile->info;
    json_write_members(stream, "{s:i, s:i, s:s, s:f, s:f, s:i, s:i, s:b, s:b, s:b, s:b, s:[]}",
                       "version", GECKO_VERSION, "preprocessedProfileVersion", PROCESSED_VERSION,
                       "product", title ? title : profile_string(profile, info->command),
                       "interval", info->period ? (double)info->period / MILLISECOND : 1.0,
                       "startTime", (double)info->start_time / MILLISECOND, "processType", 0,
                       "stackwalk", 1, "symbolicated", true, "symbolicationNotSupported", true,
                       "usesOnlyOneStackType", true, "sourceCodeIsNotOnSearchfox", true,
                       "markerSchema");
    fputs(",\"categories\":[", stream);
    for (size_t i = 0; i < ARRAY_LENGTH(categories); i++) {
        json_separate(stream, i);
        json_write(stream, "{s:s, s:s, s:[s]}", "name", categories[i][0], "color", categories[i][1],
                   "subcategories", "Other");
    }
    putc(']', stream);
}

void firefox_write(struct profile *profile, const struct view_options *options, FILE *stream)
{
    CLEANUP(path_deinit) struct path path;
    path_init(&path, profile, &options->tree);
    CLEANUP(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, profile, TRACK_THREAD);

    AUTO_FREE struct known_row *known_rows =
        must_allocate(profile->stacks.count, sizeof *known_rows);
    CLEANUP(map_deinit) struct map id_owners = {0};
    fputs("{\"meta\":{", stream);
    write_meta(profile, options->title, stream);
    fputs("},\"libs\":[],\"threads\":[", stream);
    for (size_t i = 0; i < tracks.list.count; i++) {
        json_separate(stream, i);
        write_thread(&path, known_rows, &tracks.list.items[i], i, &id_owners, stream);
    }
    if (!tracks.list.count) // the profiler refuses a file with no thread
        write_thread(&path, known_rows, &(struct track){0}, 0, &id_owners, stream);
    fputs("]}\n", stream);
}
