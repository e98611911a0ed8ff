// flamewalk diff: what changed between two profiles.

#include <math.h>

#include "commands.h"
#include "input.h"
#include "output.h"
#include "profile/import/folded_parser.h"
#include "view/export/diff_json.h"
#include "view/export/json.h"
#include "view/terminal/diff_table.h"

enum {
    OPTION_FORMAT = 0x100,
    OPTION_SORT,
    OPTION_TITLE,
    OPTION_MEASURE,
    OPTION_JSON,
    OPTION_FAIL_ABOVE,
};

enum {
    EXIT_GREW = 3,
};

struct diff_command {
    struct input_options input;
    char *paths[DIFF_SIDES];
    struct buffer second_side; // of a differential file, whose path is both of `paths`
    const char *format, *title;
    uint64_t limit;
    enum diff_measure measure;
    double most_growth; // in percent
    bool has_measure, has_most_growth, by_total, is_json, is_quiet, draws_to_standard_output;
    bool lacks_second_profile, has_grown;
    VECTOR(const char *) output_paths;
    VECTOR(struct output) outputs;
};

static const struct argp_option option_list[] = {
    {"measure", OPTION_MEASURE, "WHAT",
     .doc = "Compare 'time', 'rate' (time per second) or 'share'"},
    {"json", OPTION_JSON, .doc = "Print every function as JSON, in place of the table"},
    {"fail-above", OPTION_FAIL_ABOVE, "PERCENT",
     .doc = "Exit with 3 if the whole run grew by more, beyond noise"},
    {"output", 'o', "FILE", .doc = "Also draw the changes, as .html or .svg (repeatable)"},
    {"format", OPTION_FORMAT, "NAME", .doc = "Draw 'html' or 'svg', whatever the ending"},
    {"title", OPTION_TITLE, "TEXT", .doc = "A title in place of the files' names"},
    {"sort", OPTION_SORT, "COLUMN", .doc = "Rank by the change in 'self' (the default) or 'total'"},
    {"limit", 'n', "ROWS", .doc = "Rows in the table (20); 0 for all"},
    {"quiet", 'q', .doc = "Print neither the table nor the files written"},
    {0},
};

static enum diff_measure parse_measure(struct argp_state *state, const char *name)
{
    for (enum diff_measure measure = 0; measure < DIFF_MEASURES; measure++)
        if (!strcmp(name, diff_measure_names[measure]))
            return measure;
    argp_error(state, "--measure takes time, rate or share, not '%s'", name);
    return DIFF_SHARE;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct diff_command *command = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &command->input;
        break;
    case 'o':
        vector_push(&command->output_paths, argument);
        command->draws_to_standard_output |= !strcmp(argument, "-");
        break;
    case OPTION_MEASURE:
        command->measure = parse_measure(state, argument);
        command->has_measure = true;
        break;
    case OPTION_JSON:
        command->is_json = true;
        break;
    case OPTION_FAIL_ABOVE:
        command->most_growth = input_parse_percent(state, "--fail-above", argument, HUGE_VAL);
        command->has_most_growth = true;
        break;
    case OPTION_FORMAT:
        command->format =
            input_is_first_choice(state, "--format", argument, "html", "svg") ? "html" : "svg";
        break;
    case OPTION_TITLE:
        command->title = argument;
        break;
    case OPTION_SORT:
        command->by_total = !input_is_first_choice(state, "--sort", argument, "self", "total");
        break;
    case 'n':
        command->limit = input_parse_limit(state, argument);
        break;
    case 'q':
        command->is_quiet = true;
        break;
    case ARGP_KEY_ARG:
        if (state->arg_num < DIFF_SIDES)
            command->paths[state->arg_num] = argument;
        break;
    case ARGP_KEY_END:
        if (state->arg_num == 1) {
            command->paths[DIFF_AFTER] = command->paths[DIFF_BEFORE];
            command->input.request.second_side = &command->second_side;
        } else if (state->arg_num != DIFF_SIDES) {
            argp_error(state, FOLDED_DIFFERENTIAL_FIX);
        } else if (!strcmp(command->paths[DIFF_BEFORE], "-") &&
                   !strcmp(command->paths[DIFF_AFTER], "-")) {
            argp_error(state, "only one of the two profiles can be standard input");
        }
        if (command->is_json && command->draws_to_standard_output)
            argp_error(state, "--json and -o - cannot share standard output");
        command->is_quiet |= command->draws_to_standard_output;
        if (command->has_most_growth && command->has_measure && command->measure == DIFF_SHARE)
            argp_error(state, "--fail-above needs time or a rate: shares always add up to 100%%");
        if (command->format && !command->output_paths.count)
            argp_error(state, "--format goes with -o");
        vector_for_each (path, &command->output_paths) {
            const struct format *format = format_choose(command->format, *path, &(struct error){0});
            if (!format || !format->write_diff)
                argp_error(state,
                           "cannot tell how to draw the changes to %s\n  fix: end the name in "
                           ".html or .svg, or give --format",
                           *path);
        }
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static bool open_outputs(struct diff_command *command, struct error *error)
{
    vector_for_each (path, &command->output_paths) {
        if (input_includes(command->paths, DIFF_SIDES, *path)) {
            error_set(error, "writing %s would destroy an input", *path);
            return error_suggest(error, "choose another name with -o");
        }
        struct output output;
        if (!output_init(&output, *path, command->format, error))
            return false;
        vector_push(&command->outputs, output);
    }
    return true;
}

static bool read_side(struct diff_command *command, struct diff *diff, int side,
                      struct error *error)
{
    const struct input_options *input = &command->input;
    char *path = command->paths[side];
    bool is_differential = input->request.second_side;
    if (is_differential && side == DIFF_AFTER
            ? !input_read_second_side(diff->profile, path, input, error)
            : !input_read(diff->profile, &path, 1, input, error)) {
        command->lacks_second_profile =
            is_differential && !command->second_side.size && side == DIFF_BEFORE;
        return false;
    }
    AUTO_FREE char *name =
        is_differential ? must_format("%s, count %d", path, side + 1) : must_duplicate(path);
    return diff_take_side(diff, side, name, error);
}

static bool choose_measure(const struct diff_command *command, struct diff *diff,
                           struct error *error)
{
    enum diff_measure measure = command->has_measure ? command->measure : diff_choose_measure(diff);
    if (command->has_most_growth && measure == DIFF_SHARE) {
        error_set(error,
                  "--fail-above needs time or a rate, and text without a clock has only shares");
        return error_suggest(error,
                             "compare recordings, or give --measure time to compare the counts");
    }
    return diff_set_measure(diff, measure, error);
}

static void check_growth(struct diff_command *command, const struct diff *diff)
{
    struct diff_change change = diff_compare_runs(diff);
    double growth = 100 * change.difference / change.values[DIFF_BEFORE];
    command->has_grown = !change.is_noise && growth > command->most_growth;
    fflush(stdout);
    if (command->has_grown)
        say("the whole run grew by %.1f%%, which is more than %g%%", growth, command->most_growth);
    else if (growth > command->most_growth)
        say("the whole run grew by %.1f%%, but that is within noise", growth);
}

static bool compare(struct diff_command *command, struct error *error)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    CLEANUP(diff_deinit) struct diff diff;
    diff_init(&diff, &profile);
    for (int side = 0; side < DIFF_SIDES; side++)
        if (!read_side(command, &diff, side, error))
            return false;
    if (!choose_measure(command, &diff, error))
        return false;
    struct tree_options shown = command->input.tree;
    shown.no_runtime = !command->input.shows_runtime;
    diff_match(&diff, &shown);

    if (command->is_json) {
        diff_json_write(&diff, command->by_total, stdout);
    } else if (!command->is_quiet) {
        struct terminal terminal = terminal_of(stdout);
        diff_table_write(&diff, command->by_total, command->limit, &terminal);
    }
    AUTO_FREE char *names =
        must_format("%s → %s", command->paths[DIFF_BEFORE], command->paths[DIFF_AFTER]);
    struct view_options options = {.tree = command->input.tree,
                                   .title = command->title,
                                   .shows_runtime = command->input.shows_runtime};
    if (!options.title)
        options.title = command->input.request.second_side ? command->paths[DIFF_BEFORE] : names;
    vector_for_each (output, &command->outputs) {
        if (!output_open(output, error))
            return false;
        output->format->write_diff(&diff, &options, output->stream);
        if (!output_publish(output, error))
            return false;
        if (!command->is_quiet)
            say("wrote %s", output->path);
    }
    // A run that crashed early would pass for a fast one.
    int before = (int)diff.sides[DIFF_BEFORE].info.exit_status,
        after = (int)diff.sides[DIFF_AFTER].info.exit_status;
    if (before != after) {
        error_set(error,
                  "the command's status was %d before and %d after, so it may not have done the "
                  "same work",
                  before, after);
        if (command->has_most_growth)
            return false;
        say("%s", error->message);
    }
    if (command->has_most_growth)
        check_growth(command, &diff);
    return true;
}

int diff_main(int argc, char **argv)
{
    const struct argp parser = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "BEFORE AFTER\nDIFFERENTIAL",
        .doc =
            "Rank functions by how they changed between two profiles, and mark the changes that "
            "are within sampling noise. It compares time for commands that ran to their end, time "
            "per second for other recordings, and shares for folded text. DIFFERENTIAL is folded "
            "text "
            "with two counts on each line.\v"
            "Examples:\n"
            "  flamewalk diff flamewalk.zst.old flamewalk.zst\n"
            "  flamewalk diff before.zst after.zst -o changes.html\n"
            "  flamewalk diff --fail-above 10 main.zst branch.zst\n"
            "  flamewalk diff --sort total --focus parse before.zst after.folded",
        .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
    };
    struct diff_command command = {.limit = 20};
    argp_parse(&parser, argc, argv, 0, NULL, &command);

    struct error error;
    bool is_done = (!command.is_json || json_check_available(&error)) &&
                   open_outputs(&command, &error) && compare(&command, &error);
    if (!is_done)
        error_print(&error);
    vector_for_each (output, &command.outputs)
        output_deinit(output);
    vector_deinit(&command.outputs);
    vector_deinit(&command.output_paths);
    buffer_deinit(&command.second_side);
    if (is_done)
        return command.has_grown ? EXIT_GREW : EXIT_SUCCESS;
    return command.lacks_second_profile ? EXIT_USAGE : EXIT_FAILURE;
}
