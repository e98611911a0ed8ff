// flamewalk record: profiles a target, and has its files written.

#include "commands.h"
#include "file_sink.h"
#include "record_options.h"
#include "run.h"

int record_main(int argc, char **argv)
{
    CLEANUP(record_options_deinit) struct record_options options;
    record_options_init(&options, argc, argv);
    CLEANUP(rotation_deinit) struct rotation rotation = {0};
    struct file_sink files = {options.outputs.items, options.outputs.count, options.format_name,
                              options.run.recorder.interval ? &rotation : NULL,
                              options.run.is_quiet};
    struct sink sink = file_sink_of(&files);
    CLEANUP(run_deinit) struct run run = RUN_OF(&options.run);

    // Files come first, since opening a FIFO can block, and a signal must still end that.
    struct error error;
    if ((files.rotation &&
         !rotation_init(&rotation, files.paths, files.path_count, options.keep, &error)) ||
        !(run.sinks = sinks_create(&sink, 1, &error))) {
        error_print(&error);
        return EXIT_OWN_FAILURE;
    }
    int status = run_start(&run);
    if (status)
        return status;
    if (!files.rotation)
        file_sink_show_journal(sinks_current(run.sinks));
    bool is_good = run_record(&run);
    status = run_wait(&run);
    return is_good ? status : EXIT_OWN_FAILURE;
}
