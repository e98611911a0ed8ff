#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "profile/import/import.h"
#include "symbol/demangle.h"
#include "symbol/spelling.h"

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
    {.doc = "How stacks are shown:", .group = 11},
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

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct input_options *options = state->input;
    struct filter *filter = &options->filter;
    switch (key) {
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
    case OPTION_WHOLE_NAMES:
        options->tree.whole_names = true;
        break;
    case OPTION_NO_INLINED:
        options->tree.no_inlined = true;
        break;
    case OPTION_NO_KERNEL:
        options->tree.no_kernel = true;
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

const struct argp input_unsplit_argp = {.options = option_list, .parser = parse_option};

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

static char *const default_paths[] = {INPUT_DEFAULT_PATH};

bool input_includes(char *const *paths, size_t count, const char *path)
{
    if (!count)
        return input_includes(default_paths, 1, path);
    struct stat wanted, file;
    if (stat(path, &wanted) != 0 || !S_ISREG(wanted.st_mode))
        return false;
    for (size_t i = 0; i < count; i++)
        if ((strcmp(paths[i], "-") ? stat(paths[i], &file) : fstat(STDIN_FILENO, &file)) == 0 &&
            file.st_dev == wanted.st_dev && file.st_ino == wanted.st_ino)
            return true;
    return false;
}

static const char *name_of(const char *path)
{
    return strcmp(path, "-") ? path : "standard input";
}

static bool read_path(struct import *import, const char *path, struct error *error)
{
    if (!strcmp(path, "-"))
        return import_read(import, STDIN_FILENO, name_of(path), error);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0) {
        int cause = errno;
        error_set(error, "cannot read %s: %m", path);
        if (cause == ENOENT && path == default_paths[0])
            error_suggest(error, "name a file, or make one: flamewalk record -- PROGRAM");
        if (cause == EACCES)
            error_suggest(error, "a recording is private to whoever made it; ask them for a copy");
        return false;
    }
    struct stat file;
    if (fstat(descriptor, &file) == 0 && S_ISDIR(file.st_mode)) {
        error_set(error, "cannot read %s: it is a directory", path);
        return error_suggest(error, "name the files in it, as in %s%s*.zst", path,
                             text_ends_with(path, "/") ? "" : "/");
    }
    return import_read(import, descriptor, path, error);
}

// Other tools have mostly demangled their names, but leave symbol versions on them.
static void shorten(const char *name, struct buffer *brief)
{
    CLEANUP(buffer_deinit) struct buffer whole = {0};
    if (strstr(name, "::") || strchr(name, '<'))
        spell(name, NAME_SOURCE, brief, &whole);
    else if ((is_mangled(name) || strchr(name, '@')) && !text_ends_with(name, "@plt"))
        spell(name, NAME_LINKED, brief, &whole);
}

static void apply_filters(struct profile *profile, uint32_t first_thread, size_t earlier,
                          const struct input_options *options)
{
    bool had_samples = profile->samples.count > earlier;
    filter_apply(profile, first_thread, &options->filter, &options->tree);
    if (had_samples && profile->samples.count == earlier)
        say("no sample passes the filters");
    else if (!had_samples && (options->request.from || options->request.to))
        say("no sample lies between --from and --to");
}

bool input_read(struct profile *profile, char *const *paths, size_t count,
                const struct input_options *options, struct error *error)
{
    if (!count)
        return input_read(profile, default_paths, 1, options, error);
    uint32_t first_thread = profile->threads.count;
    size_t earlier = profile->samples.count;
    CLEANUP(import_deinit) struct import import;
    import_init(&import, profile, &options->request, say);
    import.shorten = shorten;
    for (size_t i = 0, empty = 0; i < count; i++) {
        if (!read_path(&import, paths[i], error))
            return false;
        // Among many files, one interval without samples is no reason to stop.
        if (import.was_empty && ++empty < count)
            say("%s is empty", name_of(paths[i]));
        if (empty == count) {
            error_set(error, "%s is empty", name_of(paths[i]));
            return error_suggest(error, "check that whatever wrote it succeeded, and had samples");
        }
    }
    import_finish(&import);
    apply_filters(profile, first_thread, earlier, options);
    return true;
}

bool input_read_second_side(struct profile *profile, const char *path,
                            const struct input_options *options, struct error *error)
{
    uint32_t first_thread = profile->threads.count;
    size_t earlier = profile->samples.count;
    struct read_request request = options->request;
    request.second_side = NULL;
    CLEANUP(folded_parser_deinit) struct folded_parser reader;
    folded_parser_init(&reader, profile, say);
    CLEANUP(lines_deinit) struct lines lines;
    if (!lines_init(&lines, options->request.second_side, NULL, name_of(path), error) ||
        !folded_parser_add(&reader, &lines, &request, shorten, error))
        return false;
    folded_parser_finish(&reader);
    apply_filters(profile, first_thread, earlier, options);
    return true;
}
