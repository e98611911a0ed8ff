#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/text.h"
#include "view/export/json.h"

bool output_set_error(const struct output *output, struct error *error)
{
    int cause = errno;
    error_set(error, "cannot write %s: %m", output->path);
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return error_suggest(error, "free some space, or choose another place with -o");
    if (cause == ENOENT)
        return error_suggest(error, "create the directory, or choose another place with -o");
    return error_suggest(error, "choose another place with -o");
}

// Not mkstemp, which would leave the mode for us to work out from the umask.
static int create_temporary(struct output *output)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        random = clock_now();
    AUTO_FREE char *copy = must_duplicate(output->destination);
    AUTO_FREE char *path =
        must_format("%s/" OUTPUT_HIDDEN_PREFIX "%016" PRIx64, dirname(copy), output->tag, random);
    // A recording holds addresses and code.
    mode_t mode = output->format->is_recording ? 0600 : 0666;
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0)
        output->temporary = must_duplicate(path);
    if (descriptor >= 0 && output->tag)
        flock(descriptor, LOCK_EX);
    return descriptor;
}

static bool adopt(struct output *output, int descriptor)
{
    if (descriptor >= 0)
        output->stream = must_have(fdopen(descriptor, "w"));
    return descriptor >= 0;
}

static void discard(struct output *output)
{
    fclose_indirect(&output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    output->stream = NULL;
    output->temporary = NULL;
}

static char *resolve_new(const char *path)
{
    AUTO_FREE char *copy = must_duplicate(path);
    AUTO_FREE char *directory = realpath(dirname(copy), NULL);
    return directory ? must_format("%s/%s", directory, text_base_name(path)) : NULL;
}

// In a directory such as /tmp, only a file's owner may replace it. Fails with errno set.
static bool may_replace(const char *path, const struct stat *file)
{
    AUTO_FREE char *copy = must_duplicate(path);
    struct stat directory;
    if (access(path, W_OK) != 0 || stat(dirname(copy), &directory) != 0)
        return false;
    uid_t user = geteuid();
    errno = EPERM;
    return !(directory.st_mode & S_ISVTX) || !user || user == file->st_uid ||
           user == directory.st_uid;
}

// Opens a device or a pipe, and only tries out an ordinary file. Fails with errno set.
static bool prepare(struct output *output)
{
    if (!strcmp(output->path, "-"))
        return adopt(output, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    struct stat file;
    bool exists = stat(output->path, &file) == 0;
    if (!exists && errno != ENOENT)
        return false;
    // /dev/stdout and its like name a descriptor, whose file is not ours to replace.
    if (exists && (!S_ISREG(file.st_mode) || text_starts_with(output->path, "/dev/std") ||
                   text_starts_with(output->path, "/dev/fd/")))
        return adopt(output, open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY));

    output->destination = exists ? realpath(output->path, NULL) : resolve_new(output->path);
    if (!output->destination || (exists && !may_replace(output->destination, &file)) ||
        !adopt(output, create_temporary(output)))
        return false;
    discard(output);
    return true;
}

const struct format *output_parse_format(struct argp_state *state, const char *name,
                                         const char *path)
{
    struct error error;
    const struct format *format = format_choose(name, path, &error);
    if (!format)
        argp_error(state, "%s\n  fix: %s", error.message, error.fix);
    return format;
}

bool output_init(struct output *output, const char *path, const char *format_name,
                 struct error *error)
{
    *output = (struct output){.format = format_choose(format_name, path, error)};
    if (!output->format || (output->format->is_json && !json_check_available(error)))
        return false;
    output->path = must_duplicate(path);
    if (prepare(output))
        return true;
    output_set_error(output, error);
    output_deinit(output);
    return false;
}

void output_deinit(struct output *output)
{
    discard(output);
    free(output->destination);
    free(output->path);
    *output = (struct output){0};
}

bool output_is_file(const struct output *output)
{
    return output->destination;
}

bool output_is_same(const struct output *a, const struct output *b)
{
    return a->destination && b->destination ? !strcmp(a->destination, b->destination)
                                            : !strcmp(a->path, b->path);
}

bool output_open(struct output *output, struct error *error)
{
    return output->stream || adopt(output, create_temporary(output)) ||
           output_set_error(output, error);
}

static bool keep_earlier_recording(const struct output *output)
{
    struct stat file;
    if (lstat(output->destination, &file) != 0 || !S_ISREG(file.st_mode))
        return true;
    AUTO_FREE char *old = must_format("%s.old", output->destination);
    return rename(output->destination, old) == 0;
}

char *output_number_path(const char *path, unsigned number)
{
    const struct format *format = format_choose(NULL, path, &(struct error){0});
    int stem = strlen(path) - (format ? strlen(format->ending) : 0);
    return must_format("%.*s_%04u%s", stem, path, number, path + stem);
}

// NFS and most file systems in user space cannot be told not to replace a file.
static bool rename_if_free(const char *from, const char *to)
{
    if (syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (lstat(to, &(struct stat){0}) != 0)
        return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

// Another run with the same pattern may have taken the name since it was chosen.
static bool take_free_name(struct output *output)
{
    AUTO_FREE char *path = must_duplicate(output->path);
    AUTO_FREE char *destination = must_duplicate(output->destination);
    for (unsigned number = 2; !rename_if_free(output->temporary, output->destination); number++) {
        if (errno != EEXIST)
            return false;
        free(output->path);
        free(output->destination);
        output->path = output_number_path(path, number);
        output->destination = output_number_path(destination, number);
    }
    return true;
}

bool output_publish(struct output *output, struct error *error)
{
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return output_set_error(output, error);
    if (!output->temporary)
        return true;
    if (!output->tag && output->format->is_recording && !keep_earlier_recording(output))
        return error_set(error, "cannot keep the earlier %s as %s.old: %m", output->path,
                         output->path) ||
               error_suggest(error, "move one of them away");
    if (output->tag ? !take_free_name(output) : rename(output->temporary, output->destination) != 0)
        return output_set_error(output, error);
    free(output->temporary);
    output->temporary = NULL;
    return true;
}

bool output_write(struct output *output, struct profile *profile,
                  const struct view_options *options, struct error *error)
{
    if (!output_open(output, error))
        return false;
    output->format->write(profile, options, output->stream);
    return output_publish(output, error);
}
