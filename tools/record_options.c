#include "record_options.h"

#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "output.h"
#include "sampling_options.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)

enum {
    OPTION_CGROUP = 0x100,
    OPTION_UNWIND,
    OPTION_WALL,
    OPTION_FORMAT,
    OPTION_EVERY,
    OPTION_KEEP,
    OPTION_LABEL,
    OPTION_NO_CODE,
    OPTION_NO_JIT_ENV,
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "What to profile, instead of a command:", 1},
    {"pid", 'p', "PID[,PID]", 0, "Running processes, with their descendants", 0},
    {"cgroup", OPTION_CGROUP, "PATH", 0, "Everything in a cgroup", 0},
    {"all", 'a', NULL, 0, "The whole machine", 0},

    {NULL, 0, NULL, 0, "What to sample:", 2},
    {"duration", 'd', "DURATION", 0, "Stop sampling after this long, such as 30s or 500ms", 0},
    {"event", 'e', "EVENT", 0, "cpu-clock (the default), page-faults, cycles, instructions, ...",
     0},
    {"unwind", OPTION_UNWIND, "MODE", 0, "auto (the default), dwarf or fp", 0},
    {"wall", OPTION_WALL, NULL, 0, "Also count the time that threads spend waiting", 0},
    {"no-jit-env", OPTION_NO_JIT_ENV, NULL, 0, "Do not ask a JVM to name its generated code", 0},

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

static void parse_pids(struct record_options *options, char *list, struct argp_state *state)
{
    for (char *text; (text = strsep(&list, ","));) {
        uint64_t pid;
        if (!text_parse_count(text, &pid) || !pid || pid > INT_MAX)
            argp_error(state, "--pid takes process ids, such as 1234 or 1234,5678, not '%s'", text);
        vector_push(&options->pids, pid);
    }
}

static enum unwind_mode parse_mode(const char *name, struct argp_state *state)
{
    for (size_t mode = 0; mode < ARRAY_LENGTH(recorder_mode_names); mode++)
        if (!strcmp(name, recorder_mode_names[mode]))
            return mode;
    argp_error(state, "--unwind takes auto, dwarf or fp, not '%s'", name);
    return UNWIND_MODE_AUTO;
}

static void complete_options(struct record_options *options, struct argp_state *state)
{
    struct sampler_target *target = &options->target;
    int targets = !!options->command + !!options->pids.count + !!target->cgroup +
                  (target->kind == TARGET_MACHINE);
    if (!targets)
        argp_error(state, "nothing to profile: give a command, as in "
                          "'flamewalk record -- ./program', or -p PID");
    if (targets > 1)
        argp_error(state, "give only one of a command, -p, --cgroup and -a; -d sets a duration");
    if (options->pids.count)
        *target = (struct sampler_target){TARGET_PROCESSES, options->pids.items,
                                          options->pids.count, NULL};
    if (target->cgroup)
        target->kind = TARGET_CGROUP;

    if (options->keep && !options->recorder.interval)
        argp_error(state, "--keep goes with --every");
    if (options->recorder.is_wall_clock && !options->recorder.counter->is_clock)
        argp_error(state, "--wall measures time, so it cannot go with -e %s",
                   options->recorder.counter->name);
    if (options->format_name && !options->outputs.count)
        argp_error(state, "--format goes with -o");
    if (!options->outputs.count && options->recorder.interval)
        vector_push(&options->outputs, "flamewalk-%Y%m%d-%H%M%S.zst");
    if (!options->outputs.count) {
        vector_push(&options->outputs, "flamewalk.zst");
        vector_push(&options->outputs, "flamewalk.html");
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct record_options *options = state->input;
    struct error error;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->recorder;
        break;
    case 'p':
        parse_pids(options, argument, state);
        break;
    case OPTION_CGROUP:
        options->target.cgroup = argument;
        break;
    case 'a':
        options->target.kind = TARGET_MACHINE;
        break;
    case 'd':
        if (!text_parse_duration(argument, &options->duration) || !options->duration)
            argp_error(state, "--duration takes a time, such as 500ms, 30s or 2m, not '%s'",
                       argument);
        break;
    case 'e':
        options->recorder.counter = counter_find(argument, &error);
        if (!options->recorder.counter)
            argp_error(state, "%s\n  fix: %s", error.message, error.fix);
        break;
    case OPTION_UNWIND:
        options->recorder.unwind_mode = parse_mode(argument, state);
        break;
    case OPTION_WALL:
        options->recorder.is_wall_clock = true;
        break;
    case OPTION_NO_JIT_ENV:
        options->recorder.leaves_runtimes_alone = true;
        break;
    case 'o':
        vector_push(&options->outputs, argument);
        break;
    case OPTION_FORMAT:
        options->format_name = output_parse_format(state, argument, NULL)->name;
        break;
    case OPTION_EVERY:
        if (!text_parse_duration(argument, &options->recorder.interval) ||
            options->recorder.interval < SHORTEST_INTERVAL)
            argp_error(state, "--every takes a time of 100ms or more, such as 60s, not '%s'",
                       argument);
        break;
    case OPTION_KEEP:
        if (!text_parse_count(argument, &options->keep) || !options->keep)
            argp_error(state, "--keep takes a whole number, 1 or more, not '%s'", argument);
        break;
    case OPTION_LABEL:
        if (!strchr(argument, '=') || argument[0] == '=')
            argp_error(state, "--label takes KEY=VALUE, not '%s'", argument);
        vector_push(&options->recorder.labels, argument);
        break;
    case OPTION_NO_CODE:
        options->recorder.keeps_no_code = true;
        break;
    case 'q':
        options->is_quiet = true;
        break;
    case ARGP_KEY_ARGS:
        options->command = state->argv + state->next;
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
        {&sampling_argp, .header = "Rate, stacks and names:", .group = 2}, {0}};
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "[--] COMMAND...\n-p PID[,PID] | --cgroup PATH | -a",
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
    sampling_options_deinit(&options->recorder);
    vector_deinit(&options->pids);
    vector_deinit(&options->outputs);
}
