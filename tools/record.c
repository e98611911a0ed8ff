// flamewalk record: starts a recorder on its target, keeps it going, and has its files written.

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "commands.h"
#include "file_sink.h"
#include "process/status.h"
#include "record_options.h"
#include "sampling_options.h"
#include "signals.h"

// After a signal, a command has this long to end, and so to write the names of its generated code.
#define GRACE (2 * SECOND)

#define STATUS_INTERVAL (200 * MILLISECOND)

struct run {
    struct record_options options;
    struct signals signals;
    struct rotation rotation;
    struct file_sink files;
    struct sink file_sink;
    struct sinks *sinks;
    struct recorder *recorder;
    struct launch launch;
    bool shows_status;
};

static void run_deinit(struct run *run)
{
    launch_deinit(&run->launch);
    recorder_destroy(run->recorder);
    sinks_destroy(run->sinks);
    rotation_deinit(&run->rotation);
    signals_deinit(&run->signals);
    record_options_deinit(&run->options);
}

// Also turns a thread's id into its process's.
static bool describe_processes(struct record_options *options, struct buffer *text,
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
    struct record_options *options = &run->options;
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
    char **command = run->options.command;
    struct launch_options options = {
        .command = recorder_command(run->recorder, command),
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

static bool open_files(struct run *run, struct error *error)
{
    const struct record_options *options = &run->options;
    run->files =
        (struct file_sink){options->outputs.items, options->outputs.count, options->format_name,
                           options->recorder.interval ? &run->rotation : NULL, options->is_quiet};
    run->file_sink = file_sink_of(&run->files);
    return (!run->files.rotation || rotation_init(&run->rotation, options->outputs.items,
                                                  options->outputs.count, options->keep, error)) &&
           (run->sinks = sinks_create(&run->file_sink, 1, error));
}

// Files come first, since opening a FIFO can block, and a signal must still end that.
static bool start(struct run *run, struct error *error)
{
    return open_files(run, error) && signals_init(&run->signals, run->options.command, error) &&
           (run->recorder = recorder_create(&run->options.recorder, run->sinks, error)) &&
           (run->options.command ? launch(run, error) : attach(run, error));
}

static bool target_has_ended(struct run *run)
{
    if (run->options.command)
        return launch_has_ended(&run->launch);
    vector_for_each (pid, &run->options.pids)
        if (recorder_follows(run->recorder, *pid))
            return false;
    return run->options.pids.count;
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
    const struct record_options *options = &run->options;
    uint64_t now = clock_now(), next_status = 0;
    uint64_t end = options->duration ? now + options->duration : UINT64_MAX;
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

static bool finish(struct run *run)
{
    if (run->shows_status)
        fputs("\r\033[K", stderr);
    recorder_finish(run->recorder);
    // What the recorder holds is of no more use, and the outputs can have its memory.
    recorder_destroy(run->recorder);
    run->recorder = NULL;
    return sinks_finish(run->sinks);
}

int record_main(int argc, char **argv)
{
    CLEANUP(run_deinit) struct run run = {.launch.channel = -1, .signals = SIGNALS_NONE};
    record_options_init(&run.options, argc, argv);

    struct error error;
    if (!start(&run, &error)) {
        error_print(&error);
        return run.launch.status ? run.launch.status : EXIT_OWN_FAILURE;
    }
    AUTO_FREE char *exit_file = recorder_exit_file(run.recorder, run.launch.pid);
    if (!run.options.recorder.interval)
        file_sink_show_journal(sinks_current(run.sinks));
    bool is_good = keep_recording(&run);
    is_good &= finish(&run);

    if (run.options.command && !launch_has_ended(&run.launch)) {
        if (!run.options.is_quiet)
            say("sampling has ended; waiting for %s (pid %d)", run.options.command[0],
                run.launch.pid);
        signals_wait_for_end(&run.signals, &run.launch);
    }
    if (exit_file)
        unlink(exit_file);
    return is_good ? run.launch.status : EXIT_OWN_FAILURE;
}
