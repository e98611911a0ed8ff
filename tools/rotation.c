#include "rotation.h"

#include <limits.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

struct rotation_file {
    char *path;
    struct stat identity;
    uint64_t interval;
};

bool rotation_init(struct rotation *rotation, char *const *patterns, size_t count, uint64_t keep,
                   struct error *error)
{
    *rotation = (struct rotation){patterns, .keep = keep};
    vector_resize(&rotation->last_names, count);
    vector_resize(&rotation->repeats, count);
    for (size_t i = 0; i < count; i++) {
        const char *pattern = patterns[i], *field = strchr(pattern, '%');
        if (!field || field < text_base_name(pattern)) {
            error_set(error, "with --every, the time must be in the file's own name, unlike in %s",
                      pattern);
            return error_suggest(error,
                                 "use strftime fields, as in -o 'app-%%Y%%m%%d-%%H%%M%%S.zst'");
        }
    }
    return true;
}

void rotation_deinit(struct rotation *rotation)
{
    vector_for_each (file, &rotation->files)
        free(file->path);
    vector_for_each (name, &rotation->last_names)
        free(*name);
    vector_deinit(&rotation->files);
    vector_deinit(&rotation->last_names);
    vector_deinit(&rotation->repeats);
}

// When the pattern gives a name again, or one that is taken, "_0002" and so on go before its
// ending, which keeps the names in order.
char *rotation_choose_name(struct rotation *rotation, size_t index, uint64_t time)
{
    time_t seconds = time / SECOND;
    struct tm date;
    localtime_r(&seconds, &date);
    char name[PATH_MAX];
    if (!strftime(name, sizeof name, rotation->patterns[index], &date))
        name[0] = '\0';
    char **last = &rotation->last_names.items[index];
    unsigned *repeats = &rotation->repeats.items[index];
    if (!*last || strcmp(*last, name) != 0)
        *repeats = 0;
    free(*last);
    *last = must_duplicate(name);

    for (;;) {
        char *path = ++*repeats == 1 ? must_duplicate(name) : output_number_path(name, *repeats);
        if (lstat(path, &(struct stat){0}) != 0)
            return path;
        free(path);
    }
}

// A file that has been replaced or changed since we wrote it is no longer ours to delete.
static void delete_if_ours(const struct rotation_file *file)
{
    struct stat now;
    if (lstat(file->path, &now) == 0 && now.st_dev == file->identity.st_dev &&
        now.st_ino == file->identity.st_ino &&
        clock_from_timespec(now.st_mtim) == clock_from_timespec(file->identity.st_mtim))
        unlink(file->path);
}

void rotation_keep_newest(struct rotation *rotation, const output_list *outputs)
{
    if (!rotation->keep)
        return;
    rotation->intervals++;
    vector_for_each (output, outputs) {
        struct rotation_file file = {.interval = rotation->intervals};
        if (output->stream && !output->temporary &&
            fstat(fileno(output->stream), &file.identity) == 0) {
            file.path = must_duplicate(output->path);
            vector_push(&rotation->files, file);
        }
    }
    size_t kept = 0;
    vector_for_each (file, &rotation->files) {
        if (rotation->intervals - file->interval < rotation->keep) {
            rotation->files.items[kept++] = *file;
        } else {
            delete_if_ours(file);
            free(file->path);
        }
    }
    rotation->files.count = kept;
}
