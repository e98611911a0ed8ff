// flamewalk top: the hottest functions, live. It draws on a thread of its own, so that a slow
// terminal or pipe never holds up sampling.

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "commands.h"
#include "history.h"
#include "input.h"
#include "output.h"
#include "profile/shape.h"
#include "profile/tier.h"
#include "run.h"
#include "screen.h"
#include "view/terminal/live_table.h"

#define SHOWN_INTERVALS 3 // on a screen, where one alone would make the rows jump about

enum {
    OPTION_EVERY = 0x200,
};

struct top {
    struct run_options options;
    struct input_options shown;
    const char *saved_path;
    uint64_t limit;

    struct history history;
    struct screen screen;
    FILE *pipe; // if there is no screen
    struct live_table table;
    struct profile profile;
    sigset_t resize;
    atomic_bool is_over;
    bool has_failed;
};

static const struct argp_option option_list[] = {
    {.doc = "Output:", .group = 3},
    {"every", OPTION_EVERY, "DURATION", .doc = "Update this often (1s)"},
    {"limit", 'n', "ROWS", .doc = "Rows in each table in a pipe (15); 0 for all"},
    {"output", 'o', "FILE",
     .doc = "Where the key w saves what has been seen (" INPUT_DEFAULT_PATH ")"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct top *top = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &top->options;
        state->child_inputs[1] = &top->shown;
    } else if (key == OPTION_EVERY) {
        top->options.recorder.interval = run_parse_interval(state, argument);
    } else if (key == 'n') {
        top->limit = input_parse_limit(state, argument);
    } else if (key == 'o') {
        output_parse_format(state, NULL, argument);
        top->saved_path = argument;
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = RUN_ARGUMENTS_DOC,
    .doc = "Show the hottest functions of a command or of running processes, live. In a pipe it "
           "prints a table at each interval.\v"
           "Keys: the arrows, j and k choose a function; c or Left opens its callers, Enter or "
           "Right its callees, and Esc goes back; "
           "s sorts by self or total; / filters; r shows a runtime's own frames; p pauses; w "
           "saves; q quits.\n\n"
           "Examples:\n"
           "  flamewalk top -p 4242\n"
           "  flamewalk top -- node server.js\n"
           "  flamewalk top -a --every 5s -n 10 | tee top.log",
    .children = (const struct argp_child[]){{.argp = &run_argp}, {.argp = &input_shape_argp}, {0}},
};

static void load(struct top *top, size_t first, size_t end)
{
    struct error error;
    profile_deinit(&top->profile);
    profile_init(&top->profile);
    if (!history_read(&top->history, first, end, 1, &top->profile, &error))
        error_print(&error);
    shape_apply(&top->profile, 0,
                &(struct shape){top->shown.tree.no_inlined, top->shown.tree.no_kernel, false});
    if (top->shown.tree.merge_tiers)
        tier_merge_names(&top->profile);
}

static void *print_tables(void *context)
{
    struct top *top = context;
    struct terminal terminal = terminal_of(top->pipe);
    for (size_t printed = 0, is_over = false; !is_over;) {
        eventfd_read(top->history.signal, &(eventfd_t){0});
        is_over = top->is_over;
        for (; printed < history_count(&top->history); printed++) {
            load(top, printed, printed + 1);
            live_table_print(&top->table, &top->profile, &terminal, top->limit);
        }
        if (fflush(top->pipe) != 0) {
            top->has_failed = errno != EPIPE; // or else its reader has seen enough
            if (top->has_failed)
                say("cannot write to standard output: %m");
            if (!is_over)
                kill(getpid(), SIGINT);
            break;
        }
    }
    return NULL;
}

static void save(struct top *top)
{
    struct error error;
    CLEANUP(profile_deinit) struct profile all;
    profile_init(&all);
    CLEANUP(output_deinit) struct output output = {0};
    bool is_saved = output_init(&output, top->saved_path, NULL, &error) &&
                    history_read(&top->history, 0, history_count(&top->history),
                                 output.format->time_slices, &all, &error) &&
                    output_write(&output, &all, &(struct view_options){0}, &error);
    AUTO_FREE char *saved =
        must_format("Saved %s to %s", text_duration(all.info.duration).text, top->saved_path);
    snprintf(top->table.message, sizeof top->table.message, "%.250s",
             is_saved ? saved : error.message);
}

static void draw(struct top *top)
{
    screen_measure(&top->screen);
    AUTO_FREE char *text = NULL;
    size_t size;
    struct terminal memory = top->screen.terminal;
    memory.stream = must_have(open_memstream(&text, &size));
    live_table_draw(&top->table, &top->profile, &memory, top->screen.height);
    fclose(memory.stream);
    screen_show(&top->screen, text);
}

// Returns false once the user has quit, or the terminal has gone.
static bool take_keys(struct top *top)
{
    char bytes[256] = {0};
    if (read(top->screen.input, bytes, sizeof bytes - 1) <= 0)
        return false;
    for (const char *next = bytes; *next;) {
        enum live_action action = live_table_press(&top->table, screen_decode_key(&next));
        if (action == LIVE_QUIT)
            return false;
        if (action == LIVE_SAVE)
            save(top);
        draw(top);
    }
    return true;
}

static void *show_screen(void *context)
{
    struct top *top = context;
    AUTO_CLOSE int resized = signalfd(-1, &top->resize, SFD_CLOEXEC);
    struct pollfd watched[] = {
        {top->screen.input, POLLIN, 0}, {top->history.signal, POLLIN, 0}, {resized, POLLIN, 0}};
    screen_enter(&top->screen);
    for (size_t loaded = 0; !top->is_over;) {
        size_t count = history_count(&top->history);
        if (count != loaded && !top->table.is_paused) {
            load(top, count - MIN(count, SHOWN_INTERVALS), count);
            loaded = count;
        }
        draw(top);
        poll(watched, ARRAY_LENGTH(watched), -1);
        struct signalfd_siginfo unused;
        for (size_t i = 1; i < ARRAY_LENGTH(watched); i++)
            if (watched[i].revents && read(watched[i].fd, &unused, sizeof unused) < 0)
                watched[i].fd = -1;
        if (watched[0].revents && !take_keys(top))
            break;
    }
    screen_leave(&top->screen);
    if (!top->is_over)
        kill(getpid(), SIGINT); // which a command gets too, as it would from Ctrl-C
    return NULL;
}

static void top_deinit(struct top *top)
{
    profile_deinit(&top->profile);
    live_table_deinit(&top->table);
    fclose_indirect(&top->pipe);
    screen_deinit(&top->screen);
    history_deinit(&top->history);
    run_options_deinit(&top->options);
}

// A command takes our standard output with it, so either way we keep a descriptor of our own.
static bool take_output(struct top *top, struct error *error)
{
    if (isatty(STDOUT_FILENO))
        return screen_init(&top->screen, error);
    top->pipe = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
    return top->pipe || error_set(error, "cannot write to standard output: %m");
}

static int fail(const struct error *error)
{
    error_print(error);
    return EXIT_OWN_FAILURE;
}

int top_main(int argc, char **argv)
{
    CLEANUP(top_deinit)
    struct top top = {
        .options = {.recorder = {.interval = SECOND, .keeps_no_code = true}, .is_quiet = true},
        .saved_path = INPUT_DEFAULT_PATH,
        .limit = 15};
    argp_err_exit_status = EXIT_OWN_FAILURE;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &top);
    top.table =
        (struct live_table){top.shown.tree.whole_names, .shows_runtime = top.shown.shows_runtime};
    profile_init(&top.profile);

    struct error error;
    struct sink sink = history_sink(&top.history);
    CLEANUP(run_deinit) struct run run = RUN_OF(&top.options);
    run.signals.never_stops = isatty(STDOUT_FILENO); // which would leave the screen up
    if (!history_init(&top.history, &error) || !(run.sinks = sinks_create(&sink, 1, &error)) ||
        !take_output(&top, &error))
        return fail(&error);
    int status = run_start(&run);
    if (status)
        return status;

    sigemptyset(&top.resize);
    sigaddset(&top.resize, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &top.resize, NULL);
    pthread_t thread;
    if (!thread_start(&thread, "top", top.pipe ? print_tables : show_screen, &top, &error))
        return fail(&error);
    bool is_good = run_record(&run);
    top.is_over = true;
    eventfd_write(top.history.signal, 1);
    pthread_join(thread, NULL);
    screen_release(&top.screen);
    top.options.is_quiet = run.signals.never_stops = false;
    status = run_wait(&run);
    return is_good && !top.has_failed ? status : EXIT_OWN_FAILURE;
}
