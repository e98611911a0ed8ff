#include "file_sink.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "profile/folded.h"
#include "profile/recording.h"
#include "recovery.h"
#include "view/terminal/summary.h"

struct interval_files {
    output_list outputs;
    struct output *recording; // the one that the journal is written to, if any
    FILE *journal;
    bool has_failed;
};

static bool is_listed(const struct interval_files *files, const struct output *wanted)
{
    vector_for_each (output, &files->outputs)
        if (output_is_same(output, wanted))
            return true;
    return false;
}

static bool open_files(struct interval_files *files, char *const *paths,
                       const struct file_sink *sink, struct error *error)
{
    for (size_t i = 0; i < sink->path_count; i++) {
        struct output output;
        if (!output_init(&output, paths[i], sink->format_name, error))
            return false;
        output.tag = sink->rotation ? recovery_tag(sink->paths[i]) : 0;
        if (is_listed(files, &output))
            output_deinit(&output);
        else
            vector_push(&files->outputs, output);
    }

    vector_for_each (output, &files->outputs)
        if (!files->recording && output->format->is_recording && output_is_file(output))
            files->recording = output;
    if (!files->recording)
        files->journal = interval_open_scratch(error);
    else if (output_open(files->recording, error))
        files->journal = files->recording->stream;
    if (files->journal)
        recording_mark_growing(fileno(files->journal), true);
    return files->journal;
}

static bool begin(void *context, struct interval *interval, struct error *error)
{
    struct file_sink *sink = context;
    struct interval_files *files = interval->files = must_allocate(1, sizeof *files);
    AUTO_FREE char **paths = must_allocate(sink->path_count, sizeof *paths);
    for (size_t i = 0; i < sink->path_count; i++)
        paths[i] = sink->rotation
                       ? rotation_choose_name(sink->rotation, i, clock_read(CLOCK_REALTIME))
                       : must_duplicate(sink->paths[i]);
    bool is_open = open_files(files, paths, sink, error);
    for (size_t i = 0; i < sink->path_count; i++)
        free(paths[i]);
    interval->journal = files->journal;
    return is_open;
}

static void release(void *context)
{
    struct interval_files *files = context;
    if (!files->recording)
        fclose_indirect(&files->journal);
    vector_for_each (output, &files->outputs)
        output_deinit(output);
    vector_deinit(&files->outputs);
    free(files);
}

void file_sink_show_journal(struct interval *interval)
{
    struct interval_files *files = interval->files;
    if (files->recording)
        output_publish(files->recording, &(struct error){0});
}

static void report(struct interval_files *files, const struct error *error)
{
    error_print(error);
    files->has_failed = true;
}

static void report_journal(struct interval_files *files, int failure)
{
    struct error error;
    errno = failure;
    if (files->recording)
        output_set_error(files->recording, &error);
    else
        error_set(&error, "cannot write a temporary file: %m");
    report(files, &error);
}

// A command that tidies its directory, as `git clean` does, deletes the growing recording.
static bool restore_if_deleted(struct interval_files *files, struct error *error)
{
    struct stat file;
    if (fstat(fileno(files->journal), &file) != 0 || file.st_nlink)
        return true;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    struct output again;
    if (lseek(fileno(files->journal), 0, SEEK_SET) != 0 ||
        !file_read_rest(fileno(files->journal), SIZE_MAX, &bytes))
        return error_set(error, "cannot read the recording back: %m");
    if (!output_init(&again, files->recording->path, files->recording->format->name, error))
        return false;
    if (!output_open(&again, error)) {
        output_deinit(&again);
        return false;
    }
    fwrite(bytes.bytes, 1, bytes.size, again.stream);
    output_deinit(files->recording);
    *files->recording = again;
    files->journal = again.stream;
    return true;
}

static uint32_t time_slices_of(const struct interval_files *files, const struct output *output)
{
    return output == files->recording ? 1 : output->format->time_slices;
}

static bool write_output(struct interval *interval, struct output *output, struct error *error)
{
    struct interval_files *files = interval->files;
    struct profile *profile = interval_read(interval, time_slices_of(files, output), error);
    if (!profile)
        return false;
    if (output != files->recording)
        return output_write(output, profile, &(struct view_options){0}, error);

    if (!restore_if_deleted(files, error))
        return false;
    interval->journal = files->journal;
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, profile, &(struct tree_options){0});
    folded_write_compressed(&tree, output->stream);
    return output_publish(output, error);
}

static void list_file(struct buffer *list, const struct output *output)
{
    struct stat file;
    if (output_is_file(output) && fstat(fileno(output->stream), &file) == 0)
        buffer_append_format(list, "%s%s (%s)", list->size ? ", " : "", output->path,
                             text_size(file.st_size).text);
}

// Writes each output that can be written, and reports those that cannot.
static bool take(void *context, struct interval *interval)
{
    struct file_sink *sink = context;
    struct interval_files *files = interval->files;
    struct error error;
    if (interval->failure)
        report_journal(files, interval->failure);
    // We may go on to wait for the command, with a journal that a failed write left unfinished.
    recording_mark_growing(fileno(files->journal), false);
    CLEANUP(buffer_deinit) struct buffer written = {0};
    // Those that show time go first, since the others can then use their reading.
    for (int pass = 0; pass < 2; pass++) {
        vector_for_each (output, &files->outputs) {
            if ((time_slices_of(files, output) == 1) != pass ||
                (output == files->recording && ferror(output->stream)))
                continue;
            if (write_output(interval, output, &error))
                list_file(&written, output);
            else
                report(files, &error);
        }
    }

    struct profile *profile =
        sink->is_quiet || sink->rotation ? NULL : interval_read(interval, 1, &error);
    if (profile)
        summary_write(profile, stderr);
    if (!sink->is_quiet && written.size)
        say("wrote %s", buffer_text(&written));
    if (sink->rotation) // even after a failure, since deleting may free the space that was lacking
        rotation_keep_newest(sink->rotation, &files->outputs);
    return !files->has_failed;
}

struct sink file_sink_of(struct file_sink *sink)
{
    return (struct sink){begin, take, release, .context = sink};
}
