// flamewalk report: a profile as tables or as a call tree.

#include <sys/param.h>

#include "base/text.h"
#include "commands.h"
#include "input.h"
#include "profile/shape.h"
#include "view/callers.h"
#include "view/lookup.h"
#include "view/terminal/ranking_table.h"
#include "view/terminal/summary.h"
#include "view/terminal/tier_table.h"
#include "view/terminal/tree_text.h"
#include "view/tracks.h"

enum {
    OPTION_BY = 0x100,
    OPTION_SORT,
    OPTION_CALLERS,
    OPTION_CALLEES,
    OPTION_MIN_SHARE,
};

static const struct grouping {
    const char *name;
    enum ranking_key key;
    bool has_tracks;
    enum track_key track_key;
} groupings[] = {
    {"function", .key = RANKING_FUNCTION},
    {"line", .key = RANKING_LINE},
    {"object", .key = RANKING_OBJECT},
    {"thread", .has_tracks = true, .track_key = TRACK_THREAD},
    {"process", .has_tracks = true, .track_key = TRACK_PROCESS},
};

struct options {
    struct input_options input;
    const struct grouping *grouping;
    enum {
        SORT_BOTH,
        SORT_SELF,
        SORT_TOTAL
    } sort;
    const char *callers, *callees;
    uint64_t limit;
    bool has_tree, has_least;
    double least_percent;
};

struct report {
    const struct options *options;
    struct profile profile;
    struct terminal terminal;
    uint32_t callers, callees; // the functions' names
    uint64_t whole;
};

static const struct argp_option option_list[] = {
    {"by", OPTION_BY, "WHAT", .doc = "A row for each function, line, object, thread or process"},
    {"sort", OPTION_SORT, "COLUMN", .doc = "Only the table in order of 'self' or 'total'"},
    {"limit", 'n', "ROWS", .doc = "Rows in a table (15); 0 for all"},
    {"callers", OPTION_CALLERS, "FUNCTION", .doc = "The tree of this function's callers"},
    {"callees", OPTION_CALLEES, "FUNCTION", .doc = "What this function calls"},
    {"tree", 't', .doc = "The call tree"},
    {"min-share", OPTION_MIN_SHARE, "PERCENT", .doc = "The smallest call in a tree (1)"},
    {0},
};

static const struct grouping *find_grouping(struct argp_state *state, const char *name)
{
    array_for_each (grouping, groupings)
        if (!strcmp(name, grouping->name))
            return grouping;
    argp_error(state, "--by takes function, line, object, thread or process, not '%s'", name);
    return groupings;
}

static void check_options(struct argp_state *state, const struct options *options)
{
    bool has_neighbours = options->callers || options->callees;
    if (options->has_tree && (has_neighbours || options->sort || options->grouping != groupings))
        argp_error(state, "--tree is not a table; to narrow it, use --focus or --split");
    if (options->has_least && !options->has_tree && !options->callers)
        argp_error(state, "--min-share goes with --tree or --callers; a table takes --limit");
    if (options->grouping->has_tracks && has_neighbours)
        argp_error(state, "for callers or callees in each %s, use --split, not --by",
                   options->grouping->name);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->input;
        break;
    case OPTION_BY:
        options->grouping = find_grouping(state, argument);
        break;
    case OPTION_SORT:
        options->sort = input_is_first_choice(state, "--sort", argument, "self", "total")
                            ? SORT_SELF
                            : SORT_TOTAL;
        break;
    case 'n':
        options->limit = input_parse_limit(state, argument);
        break;
    case OPTION_CALLERS:
        options->callers = argument;
        break;
    case OPTION_CALLEES:
        options->callees = argument;
        break;
    case 't':
        options->has_tree = true;
        break;
    case OPTION_MIN_SHARE:
        options->least_percent = input_parse_percent(state, "--min-share", argument, 100);
        options->has_least = true;
        break;
    case ARGP_KEY_SUCCESS:
        check_options(state, options);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "[FILE...]",
    .doc = "Show where a profile's time went, and how far the profile can be "
           "trusted.\n" INPUT_FILES_DOC "\v"
           "Examples:\n"
           "  flamewalk report\n"
           "  flamewalk report --tree --focus parse\n"
           "  flamewalk report --callers malloc --thread 'worker*'\n"
           "  flamewalk report --by line --from 2s --to 5s\n"
           "  perf script | flamewalk report -",
    .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
};

static void write_title(const struct report *report, enum terminal_style style, const char *prefix,
                        const char *name)
{
    const struct terminal *terminal = &report->terminal;
    printf("\n%s%s", terminal_style(terminal, style), prefix);
    terminal_write_fitted(terminal, name, terminal_room(terminal, terminal_text_width(prefix)));
    printf("%s\n", terminal_style(terminal, TERMINAL_PLAIN));
}

static void write_rows(const struct report *report, const struct ranking *ranking, size_t count)
{
    size_t shown = MIN(report->options->limit, count);
    if (count)
        ranking_write(ranking, shown, &report->terminal);
    else
        puts("  none");
    if (shown < count)
        printf("%s  and %s more; --limit 0 shows all%s\n",
               terminal_style(&report->terminal, TERMINAL_DIM), text_count(count - shown).text,
               terminal_style(&report->terminal, TERMINAL_PLAIN));
}

static void write_table(struct report *report, const struct profile_sample *samples, size_t count,
                        struct ranking_request request, const char *title)
{
    request.key = report->options->grouping->key;
    request.whole_names = report->options->input.tree.whole_names;
    CLEANUP(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, &report->profile, samples, count, &request);
    ranking.whole = report->whole;
    write_title(report, TERMINAL_PLAIN, title, profile_string(&report->profile, request.function));
    write_rows(report, &ranking,
               request.by_total ? ranking.rows.count : ranking_count_hot(&ranking));
}

static void write_callers(struct report *report, const struct profile_sample *samples, size_t count)
{
    const struct options *options = report->options;
    struct ranking_request request = {.key = options->grouping->key,
                                      .function = report->callers,
                                      .whole_names = options->input.tree.whole_names};
    CLEANUP(tree_deinit) struct tree tree;
    callers_init(&tree, &report->profile, samples, count, &request, options->least_percent / 100);
    tree.nodes.items[0].total = report->whole;
    write_title(report, TERMINAL_PLAIN, "Callers of ",
                profile_string(&report->profile, report->callers));
    if (tree.nodes.count > 1)
        tree_text_write(&tree, options->least_percent / 100, &report->terminal);
    else
        puts("  none");
}

static void write_tiers(struct report *report, const struct profile_sample *samples, size_t count)
{
    CLEANUP(tier_split_deinit) struct tier_split split;
    tier_split_init(&split, &report->profile, samples, count);
    if (!split.shares.count)
        return;
    write_title(report, TERMINAL_PLAIN, "JIT functions by tier", "");
    tier_table_write(&split, &report->profile, report->whole, report->options->limit,
                     &report->terminal);
}

static void write_tables(struct report *report, const struct profile_sample *samples, size_t count)
{
    bool by_total = report->options->sort != SORT_SELF;
    bool by_self = report->options->sort != SORT_TOTAL;
    struct ranking_request callees = {
        .scope = RANKING_CALLEES, .function = report->callees, .by_total = by_total};
    if (report->callers)
        write_callers(report, samples, count);
    if (report->callees)
        write_table(report, samples, count, callees, "Callees of ");
    if (report->callers || report->callees)
        return;
    if (by_self)
        write_table(report, samples, count, (struct ranking_request){.names_waits = true},
                    "By self, without calls");
    if (by_total)
        write_table(report, samples, count,
                    (struct ranking_request){.by_total = true, .names_waits = true},
                    "By total, with calls");
    if (report->options->sort == SORT_BOTH && report->options->grouping->key == RANKING_FUNCTION &&
        !report->options->input.tree.merge_tiers)
        write_tiers(report, samples, count);
}

static void write_split_tables(struct report *report, enum track_key key)
{
    struct profile *profile = &report->profile;
    CLEANUP(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, profile, key);
    vector_for_each (track, &tracks.list) {
        AUTO_FREE struct profile_sample *samples = must_allocate(track->count, sizeof *samples);
        for (size_t i = 0; i < track->count; i++)
            samples[i] = profile->samples.items[track->samples[i]];
        AUTO_FREE char *prefix =
            must_format("== %s in %s ", text_percent(track->weight, report->whole).text,
                        key == TRACK_THREAD ? "thread" : "process");
        write_title(report, TERMINAL_BOLD, prefix, profile_string(profile, track->title));
        write_tables(report, samples, track->count);
    }
}

static void write_body(struct report *report)
{
    const struct options *options = report->options;
    const struct tree_options *shown = &options->input.tree;
    struct profile *profile = &report->profile;
    if (options->has_tree) {
        CLEANUP(tree_deinit) struct tree tree;
        tree_init(&tree, profile, shown);
        putchar('\n');
        tree_text_write(&tree, options->least_percent / 100, &report->terminal);
    } else if (options->grouping->has_tracks) {
        CLEANUP(tracks_deinit) struct tracks tracks;
        tracks_init(&tracks, profile, options->grouping->track_key);
        CLEANUP(ranking_deinit) struct ranking ranking;
        tracks_rank(&tracks, profile, &ranking);
        putchar('\n');
        write_rows(report, &ranking, ranking.rows.count);
    } else if (shown->by_thread || shown->by_process) {
        write_split_tables(report, shown->by_thread ? TRACK_THREAD : TRACK_PROCESS);
    } else {
        write_tables(report, profile->samples.items, profile->samples.count);
    }
}

static bool run(struct report *report, char *const *paths, size_t count, struct error *error)
{
    const struct options *options = report->options;
    struct profile *profile = &report->profile;
    if (!input_read(profile, paths, count, &options->input, error))
        return false;
    // The header is of the recording as it is, and so agrees with the summary of its run.
    AUTO_FREE char *header = NULL;
    size_t size;
    struct terminal memory = report->terminal;
    memory.stream = must_have(open_memstream(&header, &size));
    summary_write_header(profile, &memory);
    fclose(memory.stream);
    uint64_t hidden = 0;
    if (!options->input.shows_runtime)
        hidden = shape_apply(profile, 0, &(struct shape){.no_runtime = true});
    if (options->callers)
        report->callers = lookup_function(profile, options->callers, error);
    if (options->callees)
        report->callees = lookup_function(profile, options->callees, error);
    if ((options->callers && !report->callers) || (options->callees && !report->callees)) {
        if (hidden) {
            AUTO_FREE char *fix = must_duplicate(error->fix);
            error_suggest(error, "%s; for one of the runtime's own, give --runtime show", fix);
        }
        return false;
    }

    vector_for_each (sample, &profile->samples)
        report->whole += sample->weight;
    fputs(header, stdout);
    if (hidden)
        terminal_write_wrapped(&report->terminal,
                               "The runtime's own frames are charged to the script functions that "
                               "they ran for; --runtime show lists them.",
                               0);
    if (report->whole)
        write_body(report);
    return true;
}

int report_main(int argc, char **argv)
{
    struct options options = {
        .input.request.time_slices = 1, .grouping = groupings, .limit = 15, .least_percent = 1};
    int first_path;
    argp_parse(&parser, argc, argv, 0, &first_path, &options);

    struct report report = {.options = &options, .terminal = terminal_of(stdout)};
    profile_init(&report.profile);
    struct error error;
    bool is_done = run(&report, argv + first_path, argc - first_path, &error);
    if (!is_done)
        error_print(&error);
    profile_deinit(&report.profile);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
