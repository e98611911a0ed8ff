// flamewalk record: profiles a target, and has its files written or pushed.

#include "commands.h"
#include "file_sink.h"
#include "push_sink.h"
#include "record_options.h"
#include "recovery.h"
#include "run.h"
#include "warning_sink.h"

struct destinations {
    struct rotation rotation;
    struct file_sink files;
    struct push_sink push;
    struct warning_sink warnings;
    struct sink list[3];
};

static void destinations_deinit(struct destinations *all)
{
    push_sink_deinit(&all->push);
    warning_sink_deinit(&all->warnings);
    rotation_deinit(&all->rotation);
}

static struct sinks *open_sinks(struct destinations *all, const struct record_options *options,
                                struct error *error)
{
    bool is_quiet = options->run.is_quiet;
    all->files =
        (struct file_sink){options->outputs.items, options->outputs.count, options->format_name,
                           options->run.recorder.interval ? &all->rotation : NULL, is_quiet};
    size_t count = 0;
    all->list[count++] = file_sink_of(&all->files);
    if (options->push.url) {
        if (!push_sink_init(&all->push, &options->push, is_quiet, error))
            return NULL;
        all->list[count++] = push_sink_of(&all->push);
    }
    if (all->files.rotation) {
        if (!rotation_init(&all->rotation, options->outputs.items, options->outputs.count,
                           options->keep, error))
            return NULL;
        recovery_finish_abandoned(&all->rotation, options->outputs.count, is_quiet);
        if (!is_quiet)
            all->list[count++] = warning_sink_of(&all->warnings);
    }
    return sinks_create(all->list, count, error);
}

int record_main(int argc, char **argv)
{
    CLEANUP(record_options_deinit) struct record_options options;
    record_options_init(&options, argc, argv);
    CLEANUP(destinations_deinit) struct destinations destinations = {0};
    CLEANUP(run_deinit) struct run run = RUN_OF(&options.run);

    // Files come first, since opening a FIFO can block, and a signal must still end that.
    struct error error;
    if (!(run.sinks = open_sinks(&destinations, &options, &error))) {
        error_print(&error);
        return EXIT_OWN_FAILURE;
    }
    int status = run_start(&run);
    if (status)
        return status;
    if (!destinations.files.rotation)
        file_sink_show_journal(sinks_current(run.sinks));
    bool is_good = run_record(&run);
    status = run_wait(&run);
    return is_good ? status : EXIT_OWN_FAILURE;
}
