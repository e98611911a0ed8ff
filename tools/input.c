#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "profile/import/import.h"
#include "profile/tier.h"
#include "symbol/demangle.h"
#include "symbol/spelling.h"

static char *const default_paths[] = {INPUT_DEFAULT_PATH};

bool input_includes(char *const *paths, size_t count, const char *path)
{
    if (!count)
        return input_includes(default_paths, 1, path);
    struct stat wanted, file;
    if (stat(path, &wanted) != 0 || !S_ISREG(wanted.st_mode))
        return false;
    for (size_t i = 0; i < count; i++)
        if ((strcmp(paths[i], "-") ? stat(paths[i], &file) : fstat(STDIN_FILENO, &file)) == 0 &&
            file.st_dev == wanted.st_dev && file.st_ino == wanted.st_ino)
            return true;
    return false;
}

static const char *name_of(const char *path)
{
    return strcmp(path, "-") ? path : "standard input";
}

static bool read_path(struct import *import, const char *path, struct error *error)
{
    if (!strcmp(path, "-"))
        return import_read(import, STDIN_FILENO, name_of(path), error);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0) {
        int cause = errno;
        error_set(error, "cannot read %s: %m", path);
        if (cause == ENOENT && path == default_paths[0])
            error_suggest(error, "name a file, or make one: flamewalk record -- PROGRAM");
        if (cause == EACCES)
            error_suggest(error, "a recording is private to whoever made it; ask them for a copy");
        return false;
    }
    struct stat file;
    if (fstat(descriptor, &file) == 0 && S_ISDIR(file.st_mode)) {
        error_set(error, "cannot read %s: it is a directory", path);
        return error_suggest(error, "name the files in it, as in %s%s*.zst", path,
                             text_ends_with(path, "/") ? "" : "/");
    }
    return import_read(import, descriptor, path, error);
}

// Other tools have mostly demangled their names, but leave symbol versions on them.
static void shorten(const char *name, struct buffer *brief)
{
    CLEANUP(buffer_deinit) struct buffer whole = {0};
    if (strstr(name, "::") || strchr(name, '<'))
        spell(name, NAME_SOURCE, brief, &whole);
    else if ((is_mangled(name) || strchr(name, '@')) && !text_ends_with(name, "@plt"))
        spell(name, NAME_LINKED, brief, &whole);
}

static void apply_filters(struct profile *profile, uint32_t first_thread, size_t earlier,
                          const struct input_options *options)
{
    bool had_samples = profile->samples.count > earlier;
    filter_apply(profile, first_thread, &options->filter, &options->tree);
    if (options->tree.merge_tiers)
        tier_merge_names(profile);
    AUTO_FREE char *filters = input_describe_filters(options);
    AUTO_FREE char *note = must_format("Filtered with %s.", filters);
    if (*filters)
        profile_add_note(profile, note, false);
    if (had_samples && profile->samples.count == earlier)
        say("no sample passes the filters");
    else if (!had_samples && (options->request.from || options->request.to))
        say("no sample lies between --from and --to");
}

bool input_read(struct profile *profile, char *const *paths, size_t count,
                const struct input_options *options, struct error *error)
{
    if (!count)
        return input_read(profile, default_paths, 1, options, error);
    uint32_t first_thread = profile->threads.count;
    size_t earlier = profile->samples.count;
    CLEANUP(import_deinit) struct import import;
    import_init(&import, profile, &options->request, say);
    import.shorten = shorten;
    for (size_t i = 0, empty = 0; i < count; i++) {
        if (!read_path(&import, paths[i], error))
            return false;
        // Among many files, one interval without samples is no reason to stop.
        if (import.was_empty && ++empty < count)
            say("%s is empty", name_of(paths[i]));
        if (empty == count) {
            error_set(error, "%s is empty", name_of(paths[i]));
            return error_suggest(error, "check that whatever wrote it succeeded, and had samples");
        }
    }
    import_finish(&import);
    apply_filters(profile, first_thread, earlier, options);
    return true;
}

bool input_read_second_side(struct profile *profile, const char *path,
                            const struct input_options *options, struct error *error)
{
    uint32_t first_thread = profile->threads.count;
    size_t earlier = profile->samples.count;
    struct read_request request = options->request;
    request.second_side = NULL;
    CLEANUP(folded_parser_deinit) struct folded_parser reader;
    folded_parser_init(&reader, profile, say);
    CLEANUP(lines_deinit) struct lines lines;
    if (!lines_init(&lines, options->request.second_side, NULL, name_of(path), error) ||
        !folded_parser_add(&reader, &lines, &request, shorten, error))
        return false;
    folded_parser_finish(&reader);
    apply_filters(profile, first_thread, earlier, options);
    return true;
}
