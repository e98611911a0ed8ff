#include "input_options.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    OPTION_FOCUS = 0x200,
    OPTION_IGNORE,
    OPTION_FROM,
    OPTION_TO,
    OPTION_THREAD,
    OPTION_PROCESS,
    OPTION_STATE,
    OPTION_SPLIT,
    OPTION_WHOLE_NAMES,
    OPTION_NO_INLINED,
    OPTION_NO_KERNEL,
    OPTION_RUNTIME,
    OPTION_MERGE_TIERS,
};

static const struct argp_option option_list[] = {
    {.doc = "Which samples:", .group = 10},
    {"event", 'e', "NAME", .doc = "Only this event, of several in perf script text"},
    {"focus", OPTION_FOCUS, "REGEX", .doc = "Only stacks with a function that matches"},
    {"ignore", OPTION_IGNORE, "REGEX", .doc = "No stacks with a function that matches"},
    {"from", OPTION_FROM, "TIME", .doc = "From this long after the start, such as 1.5s"},
    {"to", OPTION_TO, "TIME", .doc = "Up to this long after the start"},
    {"thread", OPTION_THREAD, "TID|NAME", .doc = "Only this thread; a name may have wildcards"},
    {"process", OPTION_PROCESS, "PID|NAME", .doc = "Only this process"},
    {"state", OPTION_STATE, "STATE", .doc = "Only time spent 'running', or 'waiting'"},
    {0},
};

static const struct argp_option shape_option_list[] = {
    {.doc = "How stacks are shown:", .group = 11},
    {"runtime", OPTION_RUNTIME, "WHAT",
     .doc =
         "'hide' a language runtime's own frames (the default, except in exports), or 'show' them"},
    {"merge-tiers", OPTION_MERGE_TIERS, .doc = "One name for all tiers of a JIT function"},
    {"whole-names", OPTION_WHOLE_NAMES, .doc = "Show parameters and template arguments"},
    {"no-inlined", OPTION_NO_INLINED, .doc = "Charge inlined calls to the function they are in"},
    {"no-kernel", OPTION_NO_KERNEL, .doc = "Charge kernel time to the calling user code"},
    {0},
};

static void add_pattern(struct argp_state *state, struct filter_patterns *patterns,
                        const char *pattern)
{
    if (patterns->count == FILTER_MAX_PATTERNS)
        argp_error(state, "a filter can be given at most %d times", FILTER_MAX_PATTERNS);
    else
        patterns->items[patterns->count++] = pattern;
}

static void add_expression(struct argp_state *state, struct filter_patterns *patterns,
                           const char *pattern)
{
    struct error error;
    if (!filter_check_pattern(pattern, &error))
        argp_error(state, "%s\n  fix: %s", error.message, error.fix);
    add_pattern(state, patterns, pattern);
}

static void parse_time(struct argp_state *state, const char *option, const char *text,
                       uint64_t *time)
{
    if (!text_parse_duration(text, time))
        argp_error(state, "%s takes a time, such as 200ms, 1.5s or 2m, not '%s'", option, text);
}

uint64_t input_parse_limit(struct argp_state *state, const char *text)
{
    uint64_t rows = 0;
    if (!text_parse_count(text, &rows))
        argp_error(state, "--limit takes a number of rows, or 0 for all, not '%s'", text);
    return rows ?: UINT64_MAX;
}

bool input_is_first_choice(struct argp_state *state, const char *option, const char *text,
                           const char *first, const char *second)
{
    if (strcmp(text, first) != 0 && strcmp(text, second) != 0)
        argp_error(state, "%s takes %s or %s, not '%s'", option, first, second, text);
    return !strcmp(text, first);
}

double input_parse_percent(struct argp_state *state, const char *option, const char *text,
                           double most)
{
    char *end;
    double percent = strtod(text, &end);
    if (end == text || end[*end == '%'] || !(percent >= 0 && percent <= most))
        argp_error(state, "%s takes a percentage, such as 0.5, not '%s'", option, text);
    return percent;
}

const char *input_parse_directory(struct argp_state *state, const char *option, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISDIR(file.st_mode))
        argp_error(state, "%s takes a directory, not '%s'", option, path);
    return path;
}

static error_t parse_shape(int key, char *argument, struct argp_state *state)
{
    struct input_options *options = state->input;
    switch (key) {
    case OPTION_RUNTIME:
        options->shows_runtime =
            input_is_first_choice(state, "--runtime", argument, "show", "hide");
        options->tree.no_runtime = !options->shows_runtime;
        break;
    case OPTION_MERGE_TIERS:
        options->tree.merge_tiers = true;
        break;
    case OPTION_WHOLE_NAMES:
        options->tree.whole_names = true;
        break;
    case OPTION_NO_INLINED:
        options->tree.no_inlined = true;
        break;
    case OPTION_NO_KERNEL:
        options->tree.no_kernel = true;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp input_shape_argp = {.options = shape_option_list, .parser = parse_shape};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct input_options *options = state->input;
    struct filter *filter = &options->filter;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = options;
        break;
    case 'e':
        options->request.event = argument;
        break;
    case OPTION_FOCUS:
    case OPTION_IGNORE:
        add_expression(state, key == OPTION_FOCUS ? &filter->focus : &filter->ignore, argument);
        break;
    case OPTION_THREAD:
    case OPTION_PROCESS:
        add_pattern(state, key == OPTION_THREAD ? &filter->threads : &filter->processes, argument);
        break;
    case OPTION_FROM:
        parse_time(state, "--from", argument, &options->request.from);
        break;
    case OPTION_TO:
        parse_time(state, "--to", argument, &options->request.to);
        if (!options->request.to)
            argp_error(state, "--to must be later than the start");
        break;
    case OPTION_STATE:
        filter->state = input_is_first_choice(state, "--state", argument, "running", "waiting")
                            ? FILTER_RUNNING
                            : FILTER_WAITING;
        options->request.is_running_only = filter->state == FILTER_RUNNING;
        break;
    case ARGP_KEY_SUCCESS:
        if (options->request.to && options->request.to <= options->request.from)
            argp_error(state, "--to must be later than --from");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp input_unsplit_argp = {
    .options = option_list,
    .parser = parse_option,
    .children = (const struct argp_child[]){{.argp = &input_shape_argp}, {0}},
};

static error_t parse_split(int key, char *argument, struct argp_state *state)
{
    struct input_options *options = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = options;
    else if (key != OPTION_SPLIT)
        return ARGP_ERR_UNKNOWN;
    else if (input_is_first_choice(state, "--split", argument, "thread", "process"))
        options->tree.by_thread = true;
    else
        options->tree.by_process = true;
    return 0;
}

const struct argp input_argp = {
    .options = (const struct argp_option[]){{"split", OPTION_SPLIT, "WHAT", .group = 11,
                                             .doc = "Keep each 'thread' or 'process' apart"},
                                            {0}},
    .parser = parse_split,
    .children = (const struct argp_child[]){{.argp = &input_unsplit_argp}, {0}},
};

static void describe_patterns(struct buffer *text, const char *option,
                              const struct filter_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        buffer_append_format(text, " %s '%s'", option, patterns->items[i]);
}

char *input_describe_filters(const struct input_options *options)
{
    const struct filter *filter = &options->filter;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    describe_patterns(&text, "--focus", &filter->focus);
    describe_patterns(&text, "--ignore", &filter->ignore);
    describe_patterns(&text, "--thread", &filter->threads);
    describe_patterns(&text, "--process", &filter->processes);
    if (options->request.from)
        buffer_append_format(&text, " --from %gs", (double)options->request.from / SECOND);
    if (options->request.to)
        buffer_append_format(&text, " --to %gs", (double)options->request.to / SECOND);
    if (filter->state)
        buffer_append_format(&text, " --state %s",
                             filter->state == FILTER_RUNNING ? "running" : "waiting");
    return must_duplicate(buffer_text(&text) + !!text.size);
}
