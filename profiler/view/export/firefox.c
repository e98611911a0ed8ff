// This is the "processed" format, because the simpler Gecko one cannot give a sample a weight. The
// profiler upgrades any fixed version of it on loading. Each thread has tables of its own, stored
// by column; here a thread has one frame for each of its functions.

#include "view/export/firefox.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/map.h"
#include "view/export/json.h"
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

#define NO_INDEX UINT64_MAX

struct stack_row {
    uint64_t prefix, frame, category;
};

struct function_row {
    uint64_t index, name, file, category;
};

struct sample_row {
    uint64_t stack, weight;
};

struct thread_tables {
    const struct tree *tree;
    bool shows_process; // as a frame
    VECTOR(struct stack_row) stacks;
    VECTOR(struct function_row) functions;
    VECTOR(struct sample_row) samples;
    VECTOR(uint32_t) strings, path;
    struct map node_stacks, label_functions; // to indexes, plus 1
};

static uint64_t add_string(struct thread_tables *tables, uint32_t string)
{
    vector_push(&tables->strings, string);
    return tables->strings.count - 1;
}

static uint64_t add_function(struct thread_tables *tables, uint32_t id)
{
    if (!map_get(&tables->label_functions, id)) {
        const struct tree_label *label = &tables->tree->labels.items[id];
        uint32_t file = tables->tree->profile->places.items[label->place].file;
        struct function_row row = {.index = tables->functions.count, .category = label->kind};
        row.name = add_string(tables, label->name);
        row.file = file ? add_string(tables, file) : NO_INDEX;
        vector_push(&tables->functions, row);
        map_put(&tables->label_functions, id, tables->functions.count);
    }
    return map_get(&tables->label_functions, id) - 1;
}

static uint64_t add_stack(struct thread_tables *tables, uint32_t node)
{
    const struct tree_node *nodes = tables->tree->nodes.items;
    uint32_t hidden_depth = !tables->shows_process && nodes[node].depth > 1;
    for (; nodes[node].depth > hidden_depth && !map_get(&tables->node_stacks, node);
         node = nodes[node].parent)
        vector_push(&tables->path, node);
    uint64_t stack =
        nodes[node].depth > hidden_depth ? map_get(&tables->node_stacks, node) - 1 : NO_INDEX;
    while (tables->path.count) {
        node = tables->path.items[--tables->path.count];
        uint32_t label = nodes[node].label;
        vector_push(&tables->stacks, (struct stack_row){stack, add_function(tables, label),
                                                        tables->tree->labels.items[label].kind});
        map_put(&tables->node_stacks, node, tables->stacks.count);
        stack = tables->stacks.count - 1;
    }
    return stack;
}

static void write_numbers(FILE *stream, const char *name, const uint64_t *first, size_t count,
                          size_t stride)
{
    fprintf(stream, ",\"%s\":[", name);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = first[i * stride / sizeof *first];
        json_separate(stream, i);
        if (value == NO_INDEX)
            fputs("null", stream);
        else
            fprintf(stream, "%" PRIu64, value);
    }
    putc(']', stream);
}

#define write_column(stream, name, rows, field)                                              \
    write_numbers(stream, name, (rows)->count ? &(rows)->items->field : NULL, (rows)->count, \
                  sizeof *(rows)->items)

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
    begin_table(stream, "stackTable", tables->stacks.count,
                (const char *[]){"subcategory", "0", NULL});
    write_column(stream, "prefix", &tables->stacks, prefix);
    write_column(stream, "frame", &tables->stacks, frame);
    write_column(stream, "category", &tables->stacks, category);
    putc('}', stream);

    begin_table(stream, "frameTable", tables->functions.count,
                (const char *[]){"address", "-1", "inlineDepth", "0", "subcategory", "0",
                                 "nativeSymbol", "null", "innerWindowID", "0", "implementation",
                                 "null", "line", "null", "column", "null", NULL});
    write_column(stream, "func", &tables->functions, index);
    write_column(stream, "category", &tables->functions, category);
    putc('}', stream);

    begin_table(stream, "funcTable", tables->functions.count,
                (const char *[]){"isJS", "false", "relevantForJS", "false", "resource", "-1",
                                 "lineNumber", "null", "columnNumber", "null", NULL});
    write_column(stream, "name", &tables->functions, name);
    write_column(stream, "fileName", &tables->functions, file);

    fputs("},\"stringArray\":[", stream);
    for (size_t i = 0; i < tables->strings.count; i++) {
        json_separate(stream, i);
        json_write(stream, "s", profile_string(tables->tree->profile, tables->strings.items[i]));
    }
    putc(']', stream);
}

static void write_samples(const struct thread_tables *tables, const struct track *track,
                          FILE *stream)
{
    begin_table(stream, "samples", track->count, (const char *[]){NULL});
    write_column(stream, "stack", &tables->samples, stack);
    write_column(stream, "weight", &tables->samples, weight);
    fputs(",\"weightType\":\"samples\",\"time\":[", stream);
    const struct profile *profile = tables->tree->profile;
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

static void write_thread(const struct tree *tree, const struct track *track, size_t index,
                         struct map *id_owners, FILE *stream)
{
    struct thread_tables tables = {.tree = tree, .shows_process = !track->thread.process_name};
    for (size_t i = 0; i < track->count; i++) {
        uint32_t sample = track->samples[i];
        vector_push(&tables.samples,
                    (struct sample_row){add_stack(&tables, tree->leaves[sample]),
                                        tree->profile->samples.items[sample].weight});
    }
    putc('{', stream);
    write_identity(tree->profile, track, index, id_owners, stream);
    write_tables(&tables, stream);
    write_samples(&tables, track, stream);
    putc('}', stream);

    vector_deinit(&tables.stacks);
    vector_deinit(&tables.functions);
    vector_deinit(&tables.samples);
    vector_deinit(&tables.strings);
    vector_deinit(&tables.path);
    map_deinit(&tables.node_stacks);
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
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, profile, &(struct tree_options){.whole_names = options->tree.whole_names});
    CLEANUP(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, profile, TRACK_THREAD);

    CLEANUP(map_deinit) struct map id_owners = {0};
    fputs("{\"meta\":{", stream);
    write_meta(profile, options->title, stream);
    fputs("},\"libs\":[],\"threads\":[", stream);
    for (size_t i = 0; i < tracks.list.count; i++) {
        json_separate(stream, i);
        write_thread(&tree, &tracks.list.items[i], i, &id_owners, stream);
    }
    if (!tracks.list.count) // the profiler refuses a file with no thread
        write_thread(&tree, &(struct track){0}, 0, &id_owners, stream);
    fputs("]}\n", stream);
}
