#include "series.h"

#include <limits.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"

struct series_file {
    char *path;
    struct stat identity;
    uint64_t interval;
};

bool series_init(struct series *series, const struct series_options *options, struct error *error)
{
    *series = (struct series){.options = *options};
    vector_resize(&series->last_names, options->pattern_count);
    vector_resize(&series->repeats, options->pattern_count);
    for (size_t i = 0; i < options->pattern_count; i++) {
        const char *pattern = options->patterns[i], *field = strchr(pattern, '%');
        if (!field || field < text_base_name(pattern)) {
            error_set(error, "with --every, the time must be in the file's own name, unlike in %s",
                      pattern);
            return error_suggest(error,
                                 "use strftime fields, as in -o 'app-%%Y%%m%%d-%%H%%M%%S.zst'");
        }
    }
    return true;
}

void series_deinit(struct series *series)
{
    series_wait(series);
    vector_for_each (file, &series->files)
        free(file->path);
    vector_for_each (name, &series->last_names)
        free(*name);
    vector_deinit(&series->files);
    vector_deinit(&series->last_names);
    vector_deinit(&series->repeats);
}

// When the pattern gives a name again, or one that is taken, "_0002" and so on go before its
// ending, which keeps the names in order.
static char *choose_name(struct series *series, size_t index, const struct tm *date)
{
    char name[PATH_MAX];
    if (!strftime(name, sizeof name, series->options.patterns[index], date))
        name[0] = '\0';
    char **last = &series->last_names.items[index];
    unsigned *repeats = &series->repeats.items[index];
    if (!*last || strcmp(*last, name) != 0)
        *repeats = 0;
    free(*last);
    *last = must_duplicate(name);

    const struct format *format = format_choose(NULL, name, &(struct error){0});
    int stem = strlen(name) - (format ? strlen(format->ending) : 0);
    for (;;) {
        char *path = ++*repeats == 1
                         ? must_duplicate(name)
                         : must_format("%.*s_%04u%s", stem, name, *repeats, name + stem);
        if (lstat(path, &(struct stat){0}) != 0)
            return path;
        free(path);
    }
}

bool series_open(struct series *series, struct delivery *delivery, struct error *error)
{
    time_t now = clock_read(CLOCK_REALTIME) / SECOND;
    struct tm date;
    localtime_r(&now, &date);
    size_t count = series->options.pattern_count;
    AUTO_FREE char **paths = must_allocate(count, sizeof *paths);
    for (size_t i = 0; i < count; i++)
        paths[i] = choose_name(series, i, &date);
    bool is_open = delivery_init(delivery, paths, count, series->options.format_name, error);
    for (size_t i = 0; i < count; i++)
        free(paths[i]);
    return is_open;
}

// A file that has been replaced or changed since we wrote it is no longer ours to delete.
static void delete_if_ours(const struct series_file *file)
{
    struct stat now;
    if (lstat(file->path, &now) == 0 && now.st_dev == file->identity.st_dev &&
        now.st_ino == file->identity.st_ino &&
        clock_from_timespec(now.st_mtim) == clock_from_timespec(file->identity.st_mtim))
        unlink(file->path);
}

static void keep_newest(struct series *series, const struct delivery *delivery)
{
    series->intervals++;
    vector_for_each (output, &delivery->outputs) {
        struct series_file file = {.interval = series->intervals};
        if (output->stream && !output->temporary &&
            fstat(fileno(output->stream), &file.identity) == 0) {
            file.path = must_duplicate(output->path);
            vector_push(&series->files, file);
        }
    }
    size_t kept = 0;
    vector_for_each (file, &series->files) {
        if (series->intervals - file->interval < series->options.keep) {
            series->files.items[kept++] = *file;
        } else {
            delete_if_ours(file);
            free(file->path);
        }
    }
    series->files.count = kept;
}

static void *complete(void *context)
{
    struct series *series = context;
    if (!delivery_complete(&series->completing, false, !series->options.is_quiet))
        series->has_failed = true;
    // Even after a failure, which deleting may be just the thing to mend.
    if (series->options.keep)
        keep_newest(series, &series->completing);
    delivery_deinit(&series->completing);
    return NULL;
}

void series_complete(struct series *series, struct delivery *delivery)
{
    series_wait(series);
    series->completing = *delivery;
    *delivery = (struct delivery){0};
    series->is_completing =
        thread_start(&series->thread, "writer", complete, series, &(struct error){0});
    if (!series->is_completing)
        complete(series);
}

void series_wait(struct series *series)
{
    if (series->is_completing)
        pthread_join(series->thread, NULL);
    series->is_completing = false;
}
