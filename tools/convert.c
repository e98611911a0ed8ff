#include "convert.h"

#include <sys/param.h>

#include "input.h"
#include "output.h"
#include "view/source.h"

enum {
    OPTION_FORMAT = 0x100,
    OPTION_TITLE,
    OPTION_WITH_SOURCE,
    OPTION_SOURCE_DIR,
};

struct converter {
    const struct conversion *conversion;
    struct input_options input;
    const char *format, *title;
    bool is_quiet, has_source;
    struct source_files sources;
    VECTOR(const char *) output_paths;
    char *const *input_paths;
    size_t input_count;
    VECTOR(struct output) outputs;
};

static const struct argp_option option_list[] = {
    {"output", 'o', "FILE", .doc = "Write this file, in the format of its ending (repeatable)"},
    {"format", OPTION_FORMAT, "NAME", .doc = "Use this format, whatever the ending"},
    {"title", OPTION_TITLE, "TEXT", .doc = "A title in place of the profiled command"},
    {"with-source", OPTION_WITH_SOURCE, .doc = "Put the text of sampled lines in the page"},
    {"source-dir", OPTION_SOURCE_DIR, "DIR", .doc = "Look for source files here (repeatable)"},
    {"quiet", 'q', .doc = "Do not list the files written"},
    {0},
};

static void check_options(struct argp_state *state, struct converter *converter)
{
    if (!converter->output_paths.count) {
        if (!converter->conversion->default_output || converter->format)
            argp_error(state, "give -o FILE, or -o - for standard output");
        vector_push(&converter->output_paths, converter->conversion->default_output);
    }
    bool has_page = false;
    vector_for_each (path, &converter->output_paths)
        has_page |= !strcmp(output_parse_format(state, converter->format, *path)->name, "html");
    if (converter->has_source && !has_page)
        argp_error(state, "--with-source goes with a page (.html)");
    if (converter->sources.directories.count && !converter->has_source)
        argp_error(state, "--source-dir goes with --with-source");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct converter *converter = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &converter->input;
        break;
    case 'o':
        vector_push(&converter->output_paths, argument);
        break;
    case OPTION_FORMAT:
        converter->format = output_parse_format(state, argument, NULL)->name;
        break;
    case OPTION_TITLE:
        converter->title = argument;
        break;
    case OPTION_WITH_SOURCE:
        converter->has_source = true;
        break;
    case OPTION_SOURCE_DIR:
        vector_push(&converter->sources.directories,
                    input_parse_directory(state, "--source-dir", argument));
        break;
    case 'q':
        converter->is_quiet = true;
        break;
    case ARGP_KEY_SUCCESS:
        check_options(state, converter);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

// A recording may replace an input, because that is kept as NAME.old; but then nothing may be there
// that is an input too.
static bool check_inputs_survive(const struct converter *converter, const struct output *output,
                                 struct error *error)
{
    AUTO_FREE char *real = strcmp(output->path, "-") ? realpath(output->path, NULL) : NULL;
    if (!real)
        return true;
    AUTO_FREE char *lost = must_format("%s%s", real, output->format->is_recording ? ".old" : "");
    if (!input_includes(converter->input_paths, converter->input_count, lost))
        return true;
    error_set(error, "writing %s would destroy the input %s", output->path, lost);
    return error_suggest(error, "choose another name with -o");
}

static bool open_outputs(struct converter *converter, struct error *error)
{
    uint32_t *slices = &converter->input.request.time_slices;
    *slices = 1;
    vector_for_each (path, &converter->output_paths) {
        struct output output;
        if (!output_init(&output, *path, converter->format, error))
            return false;
        vector_push(&converter->outputs, output);
        if (!check_inputs_survive(converter, &output, error))
            return false;
        uint32_t needed = output.format->time_slices;
        *slices = *slices && needed ? MAX(*slices, needed) : 0;
    }
    return true;
}

static void report_sources(const struct source_files *sources)
{
    size_t found = 0;
    const char *missing = NULL;
    vector_for_each (file, &sources->files) {
        found += (*file)->path != NULL;
        if (!(*file)->path && !missing)
            missing = (*file)->name;
    }
    if (!sources->files.count)
        say("the profile has no source lines, so the page holds no source");
    else if (missing)
        say("found %zu of %zu source files; for the others, such as %s, give --source-dir", found,
            sources->files.count, missing);
}

static bool convert(struct converter *converter, struct error *error)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    if (!open_outputs(converter, error) ||
        !input_read(&profile, converter->input_paths, converter->input_count, &converter->input,
                    error))
        return false;

    struct view_options options = {.tree = converter->input.tree,
                                   .shows_runtime = converter->input.shows_runtime};
    if (converter->has_source)
        options.sources = &converter->sources;
    if (converter->title)
        options.title = profile_string(&profile, profile_add_string(&profile, converter->title));
    vector_for_each (output, &converter->outputs) {
        bool is_standard = !strcmp(output->path, "-");
        bool replaces_input =
            input_includes(converter->input_paths, converter->input_count, output->path);
        if (!output_write(output, &profile, &options, error))
            return false;
        if (!converter->is_quiet && !is_standard)
            say("wrote %s%s", output->path,
                replaces_input ? ", and kept the input with .old after its name" : "");
    }
    if (converter->has_source && !converter->is_quiet)
        report_sources(&converter->sources);
    return true;
}

int convert_main(int argc, char **argv, const struct conversion *conversion)
{
    const struct argp parser = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "[FILE...]",
        .doc = conversion->doc,
        .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
    };
    struct converter converter = {.conversion = conversion};
    int first_path;
    argp_parse(&parser, argc, argv, 0, &first_path, &converter);
    converter.input_paths = argv + first_path;
    converter.input_count = argc - first_path;

    struct error error;
    bool is_done = convert(&converter, &error);
    if (!is_done)
        error_print(&error);
    vector_for_each (output, &converter.outputs)
        output_deinit(output);
    vector_deinit(&converter.outputs);
    vector_deinit(&converter.output_paths);
    source_files_deinit(&converter.sources);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
