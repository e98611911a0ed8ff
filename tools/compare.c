// flamewalk compare: runs a command unprofiled and under each way of unwinding, in turn.

#include <fcntl.h>
#include <sys/param.h>
#include <wordexp.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "commands.h"
#include "comparison.h"
#include "profile/recording.h"
#include "record/recorder.h"
#include "sample/cost.h"
#include "sampling_options.h"
#include "signals.h"
#include "view/export/json.h"

enum {
    DEFAULT_RUNS = 5,
    MAX_RUNS = 1000,
    COST_TURNS = 6,
    SHOWN_ERROR_BYTES = 2048,

    // The kinds of timed run: the modes, and then these.
    UNPROFILED = COMPARISON_MODES,
    BASELINE,
    KIND_COUNT,

    OPTION_JSON = 0x100,
    OPTION_BASELINE,
};

struct bench {
    struct recorder_options options;
    char **command;
    wordexp_t baseline;
    bool wants_json, is_quiet;

    struct signals signals;
    struct comparison comparison;
    struct profile checked_profile; // holds the chain_check's names
    double times[KIND_COUNT][MAX_RUNS];
    size_t steps_done, step_count;
};

static const struct argp_option option_table[] = {
    {"runs", 'n', "N", 0, "Run the command this many times in each way (5)", 0},
    {"baseline", OPTION_BASELINE, "'COMMAND'", 0,
     "The same work, built without frame pointers: adds what keeping them costs", 0},
    {"json", OPTION_JSON, NULL, 0, "Print JSON instead of tables", 0},
    {"quiet", 'q', NULL, 0, "Show no progress", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct bench *bench = state->input;
    uint64_t *runs = &bench->comparison.runs;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &bench->options;
        *runs = DEFAULT_RUNS;
        return 0;
    case 'n':
        if (!text_parse_count(argument, runs) || !*runs || *runs > MAX_RUNS)
            argp_error(state, "--runs takes a whole number from 1 to %d, not '%s'", MAX_RUNS,
                       argument);
        return 0;
    case OPTION_BASELINE:
        // Split here, since a shell's start would be timed with the baseline alone.
        if (bench->comparison.baseline || wordexp(argument, &bench->baseline, WRDE_NOCMD) != 0 ||
            !bench->baseline.we_wordc)
            argp_error(state, "--baseline takes one plain command; for pipes or redirections, "
                              "run both commands with sh -c");
        bench->comparison.baseline = argument;
        return 0;
    case OPTION_JSON:
        bench->wants_json = true;
        return 0;
    case 'q':
        bench->is_quiet = true;
        return 0;
    case ARGP_KEY_ARGS:
        bench->command = state->argv + state->next;
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "give a command, as in 'flamewalk compare -- ./program'");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void show_progress(struct bench *bench, const char *step)
{
    bench->steps_done++;
    if (bench->is_quiet)
        return;
    bool is_terminal = isatty(STDERR_FILENO);
    fprintf(stderr, "%sflamewalk: step %zu of %zu: %s%s", is_terminal ? "\r" : "",
            bench->steps_done, bench->step_count, step, is_terminal ? "\033[K" : "\n");
}

static void clear_progress(const struct bench *bench)
{
    if (!bench->is_quiet && isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

static bool is_interrupted(const struct bench *bench, struct error *error)
{
    return bench->signals.ending &&
           !error_set(error, "stopped by a signal: %s", strsignal(bench->signals.ending));
}

// Its messages are the command's own, so they are shown as it wrote them.
static void show_last_messages(FILE *messages)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    off_t size = lseek(fileno(messages), 0, SEEK_END);
    lseek(fileno(messages), MAX(size - SHOWN_ERROR_BYTES, 0), SEEK_SET);
    if (file_read_rest(fileno(messages), SHOWN_ERROR_BYTES, &text) && text.size)
        fwrite(text.bytes, 1, text.size, stderr);
}

// Runs a command once, under `recorder` if that is not null, and gives the time that it took.
static bool run_command(struct bench *bench, char **command, struct recorder *recorder,
                        double *time, struct error *error)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_FCLOSE FILE *messages = interval_open_scratch(error);
    if (!messages)
        return false;
    struct launch_options options = {command, &bench->signals.inheritance,
                                     (int[]){nothing, nothing, fileno(messages)}};
    CLEANUP(launch_deinit) struct launch launch;
    struct sampler_target target = {TARGET_COMMAND, &launch.pid, 1, NULL};
    if (!launch_init(&launch, &options, error) ||
        (recorder && !recorder_start(recorder, &target, "", error)))
        return false;

    uint64_t began = clock_now();
    if (!launch_release(&launch, error))
        return false;
    while (!launch_has_ended(&launch)) {
        if (recorder)
            recorder_work(recorder, error); // a failure lasts, so the sink will tell
        signals_wait(&bench->signals, launch.pid, recorder ? recorder_descriptor(recorder) : -1,
                     recorder ? recorder_deadline(recorder) : UINT64_MAX);
    }
    *time = clock_now() - began;
    if (is_interrupted(bench, error))
        return false;
    if (!launch.status)
        return true;
    clear_progress(bench);
    show_last_messages(messages);
    AUTO_FREE char *text = sampling_quote_command(command);
    error_set(error, "%s failed with status %d", text, launch.status);
    return error_suggest(error, "compare needs a command that succeeds each time, with no input");
}

static void add_statistics(struct recorder_statistics *total, struct recorder_statistics run)
{
    total->samples += run.samples;
    total->lost_samples += run.lost_samples;
    total->walks += run.walks;
    total->complete_walks += run.complete_walks;
    total->frames += run.frames;
    total->walk_time += run.walk_time;
    total->copied_bytes += run.copied_bytes;
    total->chain_frames += run.chain_frames;
    total->held_samples += run.held_samples;
    total->held_time += run.held_time;
    total->sample_bytes += run.sample_bytes;
}

// `profile` may be null.
static bool record_command(struct bench *bench, const struct recorder_options *options,
                           struct profile *profile, struct mode_result *result, double *time,
                           struct error *error)
{
    uint64_t cpu_before = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    struct sinks *sinks = sinks_create(NULL, 0, error);
    struct recorder *recorder = sinks ? recorder_create(options, sinks, error) : NULL;
    bool is_recorded = recorder && run_command(bench, bench->command, recorder, time, error);
    if (is_recorded) {
        recorder_finish(recorder);
        const struct interval *interval = sinks_current(sinks);
        if (interval->failure)
            is_recorded =
                error_set(error, "cannot write a temporary file: %s", strerror(interval->failure));
        else if (profile)
            is_recorded = recording_read_file(profile, fileno(interval->journal), "the recording",
                                              &(struct read_request){0}, error);
        add_statistics(&result->total, recorder_statistics(recorder));
        bench->comparison.frequency = recorder_statistics(recorder).frequency;
    }
    recorder_destroy(recorder);
    sinks_destroy(sinks);
    result->profiler_time += clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
    return is_recorded;
}

// This run is not timed, so it also serves to warm the caches.
static bool check_chains(struct bench *bench, struct error *error)
{
    show_progress(bench, "both kinds of stack in the same samples");
    struct recorder_options options = bench->options;
    options.unwind_mode = UNWIND_MODE_AUTO;
    options.chain_check = chain_check_add_sample;
    options.chain_check_context = &bench->comparison.chain_check;
    if (!record_command(bench, &options, &bench->checked_profile, &(struct mode_result){0},
                        &(double){0}, error))
        return false;
    chain_check_conclude(&bench->comparison.chain_check, &bench->checked_profile);
    return true;
}

static bool time_command(struct bench *bench, int kind, double *time, struct error *error)
{
    if (kind >= UNPROFILED) {
        show_progress(bench, kind == BASELINE ? "the baseline" : "unprofiled");
        char **command = kind == BASELINE ? bench->baseline.we_wordv : bench->command;
        return run_command(bench, command, NULL, time, error);
    }
    show_progress(bench, recorder_mode_names[kind]);
    struct recorder_options options = bench->options;
    options.unwind_mode = kind;
    options.leaves_runtimes_alone = true;
    return record_command(bench, &options, NULL, &bench->comparison.modes[kind], time, error);
}

// The cost depends on how much the kernel copies and follows, so it takes the command's means.
static bool measure_cost(struct bench *bench, enum unwind_mode mode, struct error *error)
{
    struct mode_result *result = &bench->comparison.modes[mode];
    uint64_t walks = MAX(result->total.walks, 1);
    struct recorder_options options = bench->options;
    options.unwind_mode = mode;
    options.stack_size = MAX(result->total.copied_bytes / walks, sizeof(uint64_t));
    struct sampler_options sampling = recorder_sampling(&options);
    signals_wait(&bench->signals, 0, -1, 0);
    uint64_t cost;
    if (is_interrupted(bench, error) ||
        !cost_measure(&sampling, result->total.chain_frames / walks, &cost, error))
        return false;
    // The time for which a sample was held is known from the runs, and includes its interrupt.
    const struct recorder_statistics *total = &result->total;
    if (cost && total->held_samples)
        cost = (total->held_time + cost * (total->samples - total->held_samples)) / total->samples;
    if (cost && (!result->sample_cost || cost < result->sample_cost))
        result->sample_cost = cost;
    return true;
}

static bool run_all(struct bench *bench, struct error *error)
{
    struct comparison *comparison = &bench->comparison;
    size_t runs = comparison->runs, kinds = comparison->baseline ? KIND_COUNT : BASELINE;
    bench->step_count = 1 + runs * kinds + 1;
    if (!check_chains(bench, error))
        return false;
    // Each round starts one kind later, so that none always follows the same other.
    for (size_t round = 0; round < runs; round++) {
        for (size_t i = 0; i < kinds; i++) {
            int kind = (kinds - 1 + round + i) % kinds;
            if (!time_command(bench, kind, &bench->times[kind][round], error))
                return false;
        }
        comparison->unprofiled_time += bench->times[UNPROFILED][round] / runs;
    }

    // A busy machine makes interrupts dearer for moments at a time, so the modes take turns, and
    // each keeps its best.
    show_progress(bench, "the cost of one sample");
    for (int turn = 0; turn < COST_TURNS * COMPARISON_MODES; turn++)
        if (!measure_cost(bench, turn % COMPARISON_MODES, error))
            return false;

    for (int mode = 0; mode < COMPARISON_MODES; mode++)
        comparison->modes[mode].slowdown =
            slowdown_between(bench->times[UNPROFILED], bench->times[mode], runs);
    if (comparison->baseline)
        comparison->frame_pointer_cost =
            slowdown_between(bench->times[BASELINE], bench->times[UNPROFILED], runs);
    return true;
}

static void bench_deinit(struct bench *bench)
{
    signals_deinit(&bench->signals);
    chain_check_deinit(&bench->comparison.chain_check);
    profile_deinit(&bench->checked_profile);
    if (bench->comparison.baseline)
        wordfree(&bench->baseline);
    sampling_options_deinit(&bench->options);
}

int compare_main(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &sampling_argp}, {0}};
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "[--] COMMAND...",
        .doc = "Find out what frame-pointer and DWARF unwinding each cost and get right, for one "
               "command. It is run many times, with no input, and its output is discarded.\v"
               "Examples:\n"
               "  flamewalk compare -- ./server --self-test\n"
               "  flamewalk compare -n 20 --baseline './omit/app data' -- ./keep/app data",
        .children = children,
    };
    CLEANUP(bench_deinit) struct bench bench = {0};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &bench);
    profile_init(&bench.checked_profile);
    AUTO_FREE char *command = sampling_quote_command(bench.command);
    bench.comparison.command =
        profile_string(&bench.checked_profile, profile_add_string(&bench.checked_profile, command));
    bench.options.keeps_no_code = true;

    struct error error;
    bool is_done = signals_init(&bench.signals, true, &error) &&
                   (!bench.wants_json || json_check_available(&error)) && run_all(&bench, &error);
    clear_progress(&bench);
    if (!is_done) {
        error_print(&error);
        return EXIT_FAILURE;
    }
    (bench.wants_json ? comparison_print_json : comparison_print)(&bench.comparison, stdout);
    return EXIT_SUCCESS;
}
