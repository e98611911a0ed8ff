// flamewalk annotate: a function's lines or instructions, with the samples on each.

#include <inttypes.h>

#include "annotate/line_printer.h"
#include "annotate/printer.h"
#include "base/text.h"
#include "commands.h"
#include "input.h"
#include "profile/shape.h"
#include "profile/tier.h"
#include "view/lookup.h"

enum {
    OPTION_RAW = 0x100,
    OPTION_BINARY,
    OPTION_BY,
    OPTION_SOURCE_DIR,
};

enum {
    USUAL_EXCERPTS = 4,
};

struct annotator {
    struct input_options input;
    const char *function, *raw_path, *binary;
    VECTOR(char *) paths;
    bool shows_all;
    enum {
        BY_DEFAULT,
        BY_LINE,
        BY_INSTRUCTION
    } by;
    struct source_files sources;

    struct profile profile;
    struct terminal terminal;
    uint32_t name;
};

static const struct argp_option option_list[] = {
    {"by", OPTION_BY, "WHAT", .doc = "By 'line' (the default for a script) or 'instruction'"},
    {"all", 'a', .doc = "Show every copy of the function, and the parts far from samples"},
    {"source-dir", OPTION_SOURCE_DIR, "DIR", .doc = "Look for source files here (repeatable)"},
    {"binary", OPTION_BINARY, "FILE", .doc = "Where the sampled program or library is now"},
    {"raw", OPTION_RAW, "FILE", .doc = "Also write the code's bytes, for objdump"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct annotator *annotator = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &annotator->input;
        break;
    case 'a':
        annotator->shows_all = true;
        break;
    case OPTION_BY:
        annotator->by = input_is_first_choice(state, "--by", argument, "line", "instruction")
                            ? BY_LINE
                            : BY_INSTRUCTION;
        break;
    case OPTION_SOURCE_DIR:
        vector_push(&annotator->sources.directories,
                    input_parse_directory(state, "--source-dir", argument));
        break;
    case OPTION_BINARY:
        annotator->binary = argument;
        break;
    case OPTION_RAW:
        if (!strcmp(argument, "-"))
            argp_error(state, "--raw needs a file, because the listing goes to standard output");
        annotator->raw_path = argument;
        break;
    case ARGP_KEY_ARG:
        if (annotator->function)
            vector_push(&annotator->paths, argument);
        else
            annotator->function = argument;
        break;
    case ARGP_KEY_SUCCESS:
        if (annotator->raw_path && annotator->by == BY_LINE)
            argp_error(state, "--raw writes instructions, so it does not go with --by line");
        if (annotator->raw_path)
            annotator->by = BY_INSTRUCTION;
        break;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "name a function; flamewalk report lists the hottest");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "FUNCTION [FILE...]",
    .doc =
        "Show the samples on each line or instruction of a function. Generated code comes from "
        "the recording, and native code from its binary.\n"
        "FUNCTION is a name, or a part of just one. FILE is a recording (" INPUT_DEFAULT_PATH ").\v"
        "Examples:\n"
        "  flamewalk annotate inflate_fast\n"
        "  flamewalk annotate App.hot --source-dir src/main/java\n"
        "  flamewalk annotate '[jit]' --thread worker\n"
        "  flamewalk annotate sgemm_kernel --raw kernel.bin",
    .children = (const struct argp_child[]){{.argp = &input_unsplit_argp}, {0}},
};

static bool write_raw(const struct annotator *annotator, const struct excerpt *excerpt,
                      const struct disassembler *disassembler, struct error *error)
{
    const char *path = annotator->raw_path;
    if (input_includes(annotator->paths.items, annotator->paths.count, path) ||
        (excerpt->binary && input_includes(&excerpt->binary->path, 1, path))) {
        error_set(error, "writing %s would destroy an input", path);
        return error_suggest(error, "give --raw another name");
    }
    AUTO_FCLOSE FILE *stream = fopen(path, "we");
    if (!stream || fwrite(excerpt->bytes.bytes, excerpt->bytes.size, 1, stream) != 1 ||
        fflush(stream) != 0)
        return error_set(error, "cannot write %s: %m", path);

    uint64_t start = excerpt->address;
    for (size_t i = excerpt->hits.count; !excerpt->is_whole && i--;)
        start = excerpt->hits.items[i].self ? excerpt->hits.items[i].address : start;
    say("wrote %s; to read it: objdump -D -b binary -m %s --adjust-vma=0x%" PRIx64
        " --start-address=0x%" PRIx64 " %s",
        path, disassembler->objdump_name, excerpt->address, start, path);
    return true;
}

static void write_heading(const struct annotator *annotator, const struct excerpt *excerpt,
                          uint64_t whole)
{
    const struct profile *profile = &annotator->profile;
    const struct terminal *terminal = &annotator->terminal;
    const struct profile_function *function = &profile->functions.items[excerpt->function];
    bool is_whole = annotator->input.tree.whole_names && function->whole_name;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (excerpt->is_inlined)
        buffer_append_format(&text, "%s, inlined in ", profile_string(profile, annotator->name));
    buffer_append_text(&text,
                       profile_string(profile, is_whole ? function->whole_name : function->name));
    fputs(terminal_style(terminal, TERMINAL_BOLD), stdout);
    terminal_write_fitted(terminal, buffer_text(&text), terminal->width);
    puts(terminal_style(terminal, TERMINAL_PLAIN));

    const char *path = profile_string(profile, profile->objects.items[function->object].path);
    text.size = 0;
    buffer_append_format(&text, "%s of the %s, in %s of %s",
                         text_percent(excerpt->self, whole).text, profile_unit(profile),
                         text_size(excerpt->bytes.size).text,
                         excerpt->binary ? text_base_name(path) : "generated code");
    if (excerpt->tier)
        buffer_append_format(&text, " (%s)", profile_string(profile, excerpt->tier));
    buffer_append_text(&text, excerpt->is_whole ? "" : ", decoded from the sampled addresses");
    terminal_write_wrapped(terminal, buffer_text(&text), 0);
    if (excerpt->binary && !excerpt->binary->build_id_size)
        terminal_write_wrapped(terminal,
                               "The binary has no build ID, so it may have changed since.", 0);
    putchar('\n');
}

static bool show_excerpt(struct annotator *annotator, struct excerpt *excerpt, uint64_t whole,
                         bool is_first, struct error *error)
{
    const struct profile *profile = &annotator->profile;
    if (!excerpt_load(excerpt, profile, annotator->binary, error))
        return false;
    const struct disassembler *disassembler =
        disassembler_find(profile_string(profile, profile->info.architecture),
                          excerpt->binary ? excerpt->binary->machine : 0, error);
    if (!disassembler ||
        (is_first && annotator->raw_path && !write_raw(annotator, excerpt, disassembler, error)))
        return false;
    if (!disassembler->decode && disassembler->load) {
        error_set(error, "cannot disassemble: the %s library cannot be loaded",
                  disassembler->library);
        error_suggest(error, "install %s, or use --raw FILE and objdump", disassembler->package);
        return annotator->raw_path;
    }
    if (!disassembler->decode) {
        error_set(error, "this flamewalk was built without %s, so it cannot disassemble",
                  disassembler->library);
        error_suggest(error, "use --raw FILE and objdump, or build it with %s",
                      disassembler->package);
        return annotator->raw_path;
    }

    CLEANUP(listing_deinit) struct listing listing;
    listing_init(&listing, excerpt, disassembler);
    fputs(is_first ? "" : "\n", stdout);
    write_heading(annotator, excerpt, whole);
    annotation_write(&listing, profile, &annotator->sources, annotator->shows_all,
                     &annotator->terminal);
    return true;
}

// It is an error if the hottest copy cannot be shown. For any other, it is only a warning.
static bool show_excerpts(struct annotator *annotator, struct error *error)
{
    CLEANUP(excerpts_deinit) struct excerpts excerpts;
    excerpts_init(&excerpts, &annotator->profile, annotator->name);
    if (!excerpts.list.count)
        return error_set(error,
                         "%s has no code: it is a marker, or was only interpreted, or is of a "
                         "runtime whose code is not kept",
                         profile_string(&annotator->profile, annotator->name));

    size_t index = 0;
    for (; index < excerpts.list.count && (annotator->shows_all || index < USUAL_EXCERPTS);
         index++) {
        if (show_excerpt(annotator, &excerpts.list.items[index], excerpts.whole, !index, error))
            continue;
        if (!index)
            return false;
        fflush(stdout);
        say("another copy is left out: %s", error->message);
    }
    if (index < excerpts.list.count)
        printf("\nand %s more, with fewer samples; --all shows them\n",
               text_count(excerpts.list.count - index).text);
    return true;
}

static bool is_script_function(const struct profile *profile, uint32_t name)
{
    vector_for_each (frame, &profile->frames) {
        for (uint32_t id = frame->place; id && frame->kind == PROFILE_FRAME_SCRIPT;
             id = profile->places.items[id].caller) {
            const struct profile_function *function =
                &profile->functions.items[profile->places.items[id].function];
            if (function->name == name || function->whole_name == name)
                return true;
        }
    }
    return false;
}

static bool show_lines(struct annotator *annotator, bool is_script, struct error *error)
{
    struct profile *profile = &annotator->profile;
    const struct terminal *terminal = &annotator->terminal;
    if (is_script) {
        tier_merge_names(profile);
        annotator->name = tier_plain_name(profile, annotator->name);
        shape_apply(profile, 0, &(struct shape){.no_runtime = !annotator->input.shows_runtime});
    }
    CLEANUP(function_lines_deinit) struct function_lines lines;
    function_lines_init(&lines, profile, annotator->name);
    const char *name = profile_string(profile, annotator->name);
    if (!lines.list.count || !vector_last(&lines.list).file) {
        error_set(error, "the profile has no source lines for %s", name);
        return error_suggest(error, "native code needs debug information (-g, or debug=True for "
                                    "numba); or give --by instruction");
    }

    fputs(terminal_style(terminal, TERMINAL_BOLD), stdout);
    terminal_write_fitted(terminal, name, terminal->width);
    puts(terminal_style(terminal, TERMINAL_PLAIN));
    AUTO_FREE char *shares = must_format(
        "%s of the %s, and %s with its calls", text_percent(lines.self, lines.whole).text,
        profile_unit(profile), text_percent(lines.total, lines.whole).text);
    terminal_write_wrapped(terminal, shares, 0);
    line_printer_write(&lines, profile, &annotator->sources, annotator->shows_all, terminal);
    return true;
}

static bool annotate(struct annotator *annotator, struct error *error)
{
    struct profile *profile = &annotator->profile;
    if (!input_read(profile, annotator->paths.items, annotator->paths.count, &annotator->input,
                    error))
        return false;
    annotator->name = lookup_function(profile, annotator->function, error);
    if (!annotator->name) {
        // The names that fit may be tiers of one function.
        tier_merge_names(profile);
        annotator->name = lookup_function(profile, annotator->function, error);
    }
    if (!annotator->name)
        return false;
    bool is_script = is_script_function(profile, annotator->name);
    if (annotator->by == BY_LINE || (annotator->by == BY_DEFAULT && is_script))
        return show_lines(annotator, is_script, error);
    if (!profile->info.architecture) {
        error_set(error, "text has no code, so annotate needs recordings, all of one architecture");
        return error_suggest(error, "make one: flamewalk record -- PROGRAM");
    }
    return show_excerpts(annotator, error);
}

int annotate_main(int argc, char **argv)
{
    struct annotator annotator = {.input.request.time_slices = 1, .terminal = terminal_of(stdout)};
    argp_parse(&parser, argc, argv, 0, NULL, &annotator);
    profile_init(&annotator.profile);
    struct error error;
    bool is_done = annotate(&annotator, &error);
    if (!is_done)
        error_print(&error);
    profile_deinit(&annotator.profile);
    vector_deinit(&annotator.paths);
    source_files_deinit(&annotator.sources);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
