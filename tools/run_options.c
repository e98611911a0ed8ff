#include "run_options.h"

#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "sampling_options.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)

enum {
    OPTION_CGROUP = 0x100,
    OPTION_UNWIND,
    OPTION_WALL,
    OPTION_DELAY,
    OPTION_CONTROL,
    OPTION_NO_JIT_ENV,
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "What to profile, instead of a command:", 1},
    {"pid", 'p', "PID[,PID]", 0, "Running processes, with their descendants", 0},
    {"cgroup", OPTION_CGROUP, "PATH", 0, "Everything in a cgroup", 0},
    {"all", 'a', NULL, 0, "The whole machine", 0},

    {NULL, 0, NULL, 0, "What to sample:", 2},
    {"duration", 'd', "DURATION", 0, "Stop sampling after this long, such as 30s or 500ms", 0},
    {"delay", OPTION_DELAY, "DURATION", 0, "Leave out this much at the start; -1 waits for enable",
     0},
    {"control", OPTION_CONTROL, "FIFO[,ACK]", 0, "Take enable and disable lines from this FIFO", 0},
    {"event", 'e', "EVENT", 0, "cpu-clock (the default), page-faults, cycles, instructions, ...",
     0},
    {"unwind", OPTION_UNWIND, "MODE", 0, "auto (the default), dwarf or fp", 0},
    {"wall", OPTION_WALL, NULL, 0, "Also count the time that threads spend waiting", 0},
    {"no-jit-env", OPTION_NO_JIT_ENV, NULL, 0, "Do not ask a JVM to name its generated code", 0},
    {0},
};

static void parse_pids(struct run_options *options, char *list, struct argp_state *state)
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

static void complete_options(struct run_options *options, struct argp_state *state)
{
    struct sampler_target *target = &options->target;
    int targets = !!options->command + !!options->pids.count + !!target->cgroup +
                  (target->kind == TARGET_MACHINE);
    if (!targets)
        argp_error(state,
                   "nothing to profile: give a command, as in "
                   "'%s -- ./program', or -p PID",
                   state->name);
    if (targets > 1)
        argp_error(state, "give only one of a command, -p, --cgroup and -a; -d sets a duration");
    if (options->pids.count)
        *target = (struct sampler_target){TARGET_PROCESSES, options->pids.items,
                                          options->pids.count, NULL};
    if (target->cgroup)
        target->kind = TARGET_CGROUP;

    if (options->delay == DELAY_UNTIL_ENABLED && !options->control)
        argp_error(state, "--delay -1 goes with --control");
    if (options->recorder.is_wall_clock && !options->recorder.counter->is_clock)
        argp_error(state, "--wall measures time, so it cannot go with -e %s",
                   options->recorder.counter->name);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct run_options *options = state->input;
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
    case OPTION_DELAY:
        if (!strcmp(argument, "-1"))
            options->delay = DELAY_UNTIL_ENABLED;
        else if (!text_parse_duration(argument, &options->delay))
            argp_error(state, "--delay takes a time, such as 500ms or 30s, or -1, not '%s'",
                       argument);
        break;
    case OPTION_CONTROL:
        options->control = argument;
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

const struct argp run_argp = {
    option_table,
    parse_option,
    .children =
        (const struct argp_child[]){
            {&sampling_argp, .header = "Rate, stacks and names:", .group = 2}, {0}},
};

uint64_t run_parse_interval(struct argp_state *state, const char *text)
{
    uint64_t interval = 0;
    if (!text_parse_duration(text, &interval) || interval < SHORTEST_INTERVAL)
        argp_error(state, "--every takes a time of 100ms or more, such as 60s, not '%s'", text);
    return interval;
}

void run_options_deinit(struct run_options *options)
{
    sampling_options_deinit(&options->recorder);
    vector_deinit(&options->pids);
}
