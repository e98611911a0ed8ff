#include "run.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "process/status.h"
#include "sampling_options.h"

// After a signal, a command has this long to end, and so to write the names of its generated code.
#define GRACE (2 * SECOND)

#define STATUS_INTERVAL (200 * MILLISECOND)

void run_deinit(struct run *run)
{
    launch_deinit(&run->launch);
    recorder_destroy(run->recorder);
    sinks_destroy(run->sinks);
    control_destroy(run->control);
    pauses_deinit(&run->pauses);
    signals_deinit(&run->signals);
}

// Also turns a thread's id into its process's.
static bool describe_processes(struct run_options *options, struct buffer *text,
                               struct error *error)
{
    CLEANUP(map_deinit) struct map listed = {0};
    vector_for_each (pid, &options->pids) {
        CLEANUP(status_deinit) struct status status;
        if (!status_init(&status, *pid) || (status.state == 'Z' && status.thread_count < 2)) {
            error_set(error, "there is no running process with pid %d", *pid);
            return error_suggest(error, "find its pid with pgrep or ps");
        }
        *pid = status.pid;
        if (map_get(&listed, *pid))
            continue;
        map_put(&listed, *pid, true);
        buffer_append_format(text, "%s%s (pid %d)", text->size ? ", " : "", status.name, *pid);
    }
    return true;
}

static bool attach(struct run *run, struct error *error)
{
    struct run_options *options = run->options;
    CLEANUP(buffer_deinit) struct buffer description = {0};
    if (options->target.kind == TARGET_MACHINE)
        buffer_append_text(&description, "the whole machine");
    if (options->target.kind == TARGET_CGROUP)
        buffer_append_format(&description, "cgroup %s", options->target.cgroup);
    if (!describe_processes(options, &description, error) ||
        !recorder_start(run->recorder, &options->target, buffer_text(&description), error))
        return false;

    if (!options->is_quiet && options->duration)
        say("recording %s for %s", buffer_text(&description),
            text_duration(options->duration).text);
    else if (!options->is_quiet)
        say("recording %s; Ctrl-C stops", buffer_text(&description));
    run->shows_status = !options->is_quiet && !options->recorder.interval && isatty(STDERR_FILENO);
    return true;
}

// The other end of a pipe must notice when the command closes it.
static void leave_streams_to_command(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

static bool launch(struct run *run, struct error *error)
{
    char **command = run->options->command;
    struct launch_options options = {
        .command = command,
        .inheritance = &run->signals.inheritance,
    };
    if (!launch_init(&run->launch, &options, error))
        return false;
    leave_streams_to_command();
    struct sampler_target target = {TARGET_COMMAND, &run->launch.pid, 1, NULL};
    AUTO_FREE char *description = sampling_quote_command(command);
    return recorder_start(run->recorder, &target, description, error) &&
           launch_release(&run->launch, error);
}

static bool target_has_ended(struct run *run)
{
    if (run->options->command)
        return launch_has_ended(&run->launch);
    vector_for_each (pid, &run->options->pids)
        if (recorder_follows(run->recorder, *pid))
            return false;
    return run->options->pids.count;
}

static void show_status(struct run *run)
{
    struct recorder_statistics now = recorder_statistics(run->recorder);
    fprintf(stderr, "\r  %.1f s, %s samples, %s complete, %s lost\033[K",
            (double)now.duration / SECOND, text_count(now.samples).text,
            text_percent(now.complete_walks, now.walks).text, text_count(now.lost_samples).text);
}

// Returns false if it had to stop because files could not be written.
static bool keep_recording(struct run *run)
{
    const struct run_options *options = run->options;
    uint64_t now = clock_now(), next_status = 0;
    uint64_t delay = options->delay == DELAY_UNTIL_ENABLED ? 0 : options->delay;
    uint64_t end = options->duration ? now + delay + options->duration : UINT64_MAX;
    while (now < end && !target_has_ended(run)) {
        struct error error;
        if (!recorder_work(run->recorder, &error)) {
            if (*error.message)
                error_print(&error);
            return false;
        }
        if (run->shows_status && now >= next_status) {
            show_status(run);
            next_status = now + STATUS_INTERVAL;
        }

        signals_wait(&run->signals, run->launch.pid, recorder_descriptor(run->recorder),
                     MIN(end, recorder_deadline(run->recorder)));
        now = clock_now();
        if (run->signals.ending)
            end = MIN(end, options->command ? now + GRACE : now);
    }
    return true;
}

static bool start(struct run *run, struct error *error)
{
    struct run_options *options = run->options;
    if (options->delay || options->control)
        options->recorder.pauses = &run->pauses;
    if (options->delay)
        pauses_add(&run->pauses, true, 0);
    if (!signals_init(&run->signals, options->command, error) ||
        (options->control &&
         !(run->control = control_create(options->control, &run->pauses, error))) ||
        !(run->recorder = recorder_create(&options->recorder, run->sinks, error)))
        return false;
    if (options->delay && options->delay != DELAY_UNTIL_ENABLED)
        pauses_add(&run->pauses, false, options->delay);
    return options->command ? launch(run, error) : attach(run, error);
}

int run_start(struct run *run)
{
    struct error error;
    if (start(run, &error))
        return 0;
    error_print(&error);
    return run->launch.status ?: EXIT_OWN_FAILURE;
}

bool run_record(struct run *run)
{
    bool is_good = keep_recording(run);
    if (run->shows_status)
        fputs("\r\033[K", stderr);
    recorder_note_status(run->recorder, run->launch.status);
    recorder_finish(run->recorder);
    // What the recorder holds is of no more use, and the outputs can have its memory.
    recorder_destroy(run->recorder);
    run->recorder = NULL;
    return sinks_finish(run->sinks) && is_good;
}

int run_wait(struct run *run)
{
    if (run->options->command && !launch_has_ended(&run->launch)) {
        if (!run->options->is_quiet)
            say("sampling has ended; waiting for %s (pid %d)", run->options->command[0],
                run->launch.pid);
        signals_wait_for_end(&run->signals, &run->launch);
    }
    return run->launch.status;
}
