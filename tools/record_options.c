#include "record_options.h"

#include "base/text.h"
#include "output.h"

enum {
    OPTION_FORMAT = 0x200,
    OPTION_EVERY,
    OPTION_KEEP,
    OPTION_LABEL,
    OPTION_NO_CODE,
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "Output:", 3},
    {"output", 'o', "FILE", 0,
     "Write this file, in the format of its ending: .zst, .html, .svg, .folded, .pb.gz, ... "
     "(repeatable; - is folded text on standard output)",
     0},
    {"format", OPTION_FORMAT, "NAME", 0, "Use this format, whatever the ending", 0},
    {"every", OPTION_EVERY, "DURATION", 0, "Start new files this often; -o takes strftime fields",
     0},
    {"keep", OPTION_KEEP, "N", 0, "With --every, delete all but the last N intervals' files", 0},
    {"label", OPTION_LABEL, "KEY=VALUE", 0, "Label the profile (repeatable)", 0},
    {"no-code", OPTION_NO_CODE, NULL, 0, "Keep no generated code for annotate", 0},
    {"quiet", 'q', NULL, 0, "Print only errors", 0},
    {0},
};

static void complete_options(struct record_options *options, struct argp_state *state)
{
    if (options->keep && !options->run.recorder.interval)
        argp_error(state, "--keep goes with --every");
    if (options->format_name && !options->outputs.count)
        argp_error(state, "--format goes with -o");
    push_options_check(&options->push, &options->run, state);
    if (options->push.url && options->keep && !options->outputs.count)
        argp_error(state, "with --push, --keep goes with -o");
    if (options->push.url)
        return;
    if (!options->outputs.count && options->run.recorder.interval)
        vector_push(&options->outputs, "flamewalk-%Y%m%d-%H%M%S.zst");
    if (!options->outputs.count) {
        vector_push(&options->outputs, "flamewalk.zst");
        vector_push(&options->outputs, "flamewalk.html");
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct record_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->run;
        state->child_inputs[1] = &options->push;
        break;
    case 'o':
        vector_push(&options->outputs, argument);
        break;
    case OPTION_FORMAT:
        options->format_name = output_parse_format(state, argument, NULL)->name;
        break;
    case OPTION_EVERY:
        options->run.recorder.interval = run_parse_interval(state, argument);
        break;
    case OPTION_KEEP:
        if (!text_parse_count(argument, &options->keep) || !options->keep)
            argp_error(state, "--keep takes a whole number, 1 or more, not '%s'", argument);
        break;
    case OPTION_LABEL:
        if (!strchr(argument, '=') || argument[0] == '=')
            argp_error(state, "--label takes KEY=VALUE, not '%s'", argument);
        vector_push(&options->run.recorder.labels, argument);
        break;
    case OPTION_NO_CODE:
        options->run.recorder.keeps_no_code = true;
        break;
    case 'q':
        options->run.is_quiet = true;
        break;
    case ARGP_KEY_END:
        complete_options(options, state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

void record_options_init(struct record_options *options, int argc, char **argv)
{
    static const struct argp_child children[] = {
        {.argp = &run_argp}, {&push_argp, .header = "A store:", .group = 4}, {0}};
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = RUN_ARGUMENTS_DOC,
        .doc = "Profile a command, with all its threads and children, or running processes. "
               "Without -o it writes flamewalk.zst and flamewalk.html.\v"
               "Examples:\n"
               "  flamewalk record -- node server.js\n"
               "  flamewalk record -p 4242 -d 30s -o server.svg\n"
               "  flamewalk record --wall -- ./client\n"
               "  flamewalk record -a -F 99 --every 60s --keep 60 -o 'host-%H%M.pb.gz'",
        .children = children,
    };
    *options = (struct record_options){0};
    argp_err_exit_status = EXIT_OWN_FAILURE;
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, options);
}

void record_options_deinit(struct record_options *options)
{
    run_options_deinit(&options->run);
    vector_deinit(&options->outputs);
}
