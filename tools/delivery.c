#include "delivery.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "profile/folded.h"
#include "profile/recording.h"
#include "view/summary.h"

FILE *delivery_open_scratch(struct error *error)
{
    const char *directory = getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir;
    AUTO_FREE char *path = must_format("%s/flamewalk-XXXXXX", directory);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0) {
        unlink(path);
        return must_have(fdopen(descriptor, "w"));
    }
    error_set(error, "cannot make a temporary file in %s: %m", directory);
    error_suggest(error, "set TMPDIR to a directory that can be written");
    return NULL;
}

static bool is_listed(const struct delivery *delivery, const struct output *wanted)
{
    vector_for_each (output, &delivery->outputs)
        if (output_is_same(output, wanted))
            return true;
    return false;
}

bool delivery_init(struct delivery *delivery, char *const *paths, size_t count,
                   const char *format_name, struct error *error)
{
    *delivery = (struct delivery){0};
    for (size_t i = 0; i < count; i++) {
        struct output output;
        if (!output_init(&output, paths[i], format_name, error))
            return false;
        if (is_listed(delivery, &output))
            output_deinit(&output);
        else
            vector_push(&delivery->outputs, output);
    }

    vector_for_each (output, &delivery->outputs)
        if (!delivery->recording && output->format->is_recording && output_is_file(output))
            delivery->recording = output;
    if (!delivery->recording)
        delivery->journal = delivery_open_scratch(error);
    else if (output_open(delivery->recording, error))
        delivery->journal = delivery->recording->stream;
    if (delivery->journal)
        recording_mark_growing(fileno(delivery->journal), true);
    return delivery->journal;
}

void delivery_deinit(struct delivery *delivery)
{
    if (!delivery->recording)
        fclose_indirect(&delivery->journal);
    vector_for_each (output, &delivery->outputs)
        output_deinit(output);
    vector_deinit(&delivery->outputs);
    *delivery = (struct delivery){0};
}

void delivery_show_journal(struct delivery *delivery)
{
    if (delivery->recording)
        output_publish(delivery->recording, &(struct error){0});
}

static void report(struct delivery *delivery, const struct error *error)
{
    error_print(error);
    delivery->has_failed = true;
}

void delivery_blame_journal(struct delivery *delivery)
{
    struct error error;
    if (delivery->recording)
        output_blame(delivery->recording, &error);
    else
        error_set(&error, "cannot write a temporary file: %m");
    if (!delivery->has_failed)
        report(delivery, &error);
}

bool delivery_read_journal(FILE *journal, uint32_t time_slices, struct profile *profile,
                           struct error *error)
{
    return recording_read_file(profile, fileno(journal), "the recording",
                               &(struct read_request){.time_slices = time_slices}, error);
}

// A command that tidies its directory, as `git clean` does, deletes the growing recording.
static bool restore_if_deleted(struct delivery *delivery, struct error *error)
{
    struct stat file;
    if (fstat(fileno(delivery->journal), &file) != 0 || file.st_nlink)
        return true;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    struct output again;
    if (lseek(fileno(delivery->journal), 0, SEEK_SET) != 0 ||
        !file_read_rest(fileno(delivery->journal), SIZE_MAX, &bytes))
        return error_set(error, "cannot read the recording back: %m");
    if (!output_init(&again, delivery->recording->path, delivery->recording->format->name, error))
        return false;
    if (!output_open(&again, error)) {
        output_deinit(&again);
        return false;
    }
    fwrite(bytes.bytes, 1, bytes.size, again.stream);
    output_deinit(delivery->recording);
    *delivery->recording = again;
    delivery->journal = again.stream;
    return true;
}

struct loaded {
    struct profile profile;
    uint32_t time_slices;
    bool is_there;
};

// A format that shows no time can use any reading.
static bool load(struct loaded *loaded, FILE *journal, uint32_t time_slices, struct error *error)
{
    if (loaded->is_there && (time_slices == 1 || time_slices == loaded->time_slices))
        return true;
    profile_deinit(&loaded->profile);
    profile_init(&loaded->profile);
    loaded->time_slices = time_slices;
    loaded->is_there = delivery_read_journal(journal, time_slices, &loaded->profile, error);
    return loaded->is_there;
}

static uint32_t time_slices_of(const struct delivery *delivery, const struct output *output)
{
    return output == delivery->recording ? 1 : output->format->time_slices;
}

static bool write_output(struct delivery *delivery, struct output *output, struct loaded *loaded,
                         struct error *error)
{
    if (!load(loaded, delivery->journal, time_slices_of(delivery, output), error))
        return false;
    if (output != delivery->recording)
        return output_write(output, &loaded->profile, &(struct view_options){0}, error);

    if (!restore_if_deleted(delivery, error))
        return false;
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, &loaded->profile, &(struct tree_options){0});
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

bool delivery_complete(struct delivery *delivery, bool prints_summary, bool prints_files)
{
    struct error error;
    // We may go on to wait for the command, with a journal that a failed write left unfinished.
    recording_mark_growing(fileno(delivery->journal), false);
    struct loaded loaded = {0};
    CLEANUP(buffer_deinit) struct buffer written = {0};
    // Those that show time go first, since the others can then use their reading.
    for (int pass = 0; pass < 2; pass++) {
        vector_for_each (output, &delivery->outputs) {
            if ((time_slices_of(delivery, output) == 1) != pass ||
                (output == delivery->recording && ferror(output->stream)))
                continue;
            if (write_output(delivery, output, &loaded, &error))
                list_file(&written, output);
            else
                report(delivery, &error);
        }
    }

    if (prints_summary && load(&loaded, delivery->journal, 1, &error))
        summary_write(&loaded.profile, stderr);
    if (prints_files && written.size)
        say("wrote %s", buffer_text(&written));
    profile_deinit(&loaded.profile);
    return !delivery->has_failed;
}
