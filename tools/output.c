#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

static bool cannot_write(const struct output *output, struct error *error)
{
    int cause = errno;
    error_set(error, "cannot write %s: %m", output->path);
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return error_suggest(error, "free some space, or choose another place with -o");
    if (cause == ENOENT)
        return error_suggest(error, "create the directory, or choose another place with -o");
    return error_suggest(error, "choose another place with -o");
}

static mode_t current_umask(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return mask;
}

static int open_temporary(struct output *output, bool exists)
{
    output->destination = exists ? realpath(output->path, NULL) : must_duplicate(output->path);
    if (!output->destination || (exists && access(output->destination, W_OK) != 0))
        return -1;
    AUTO_FREE char *copy = must_duplicate(output->destination);
    AUTO_FREE char *temporary = must_format("%s/.flamewalk-XXXXXX", dirname(copy));
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    output->temporary = must_duplicate(temporary);
    // A recording holds addresses and code, so it keeps the 0600 that mkostemp gave it.
    if (!output->format->is_recording)
        fchmod(descriptor, 0666 & ~current_umask());
    return descriptor;
}

static int open_descriptor(struct output *output)
{
    if (!strcmp(output->path, "-"))
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct stat file;
    bool exists = stat(output->path, &file) == 0;
    if (!exists && errno != ENOENT)
        return -1;
    if (exists && !S_ISREG(file.st_mode))
        return open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return open_temporary(output, exists);
}

bool output_init(struct output *output, const char *path, const char *format_name,
                 struct error *error)
{
    *output = (struct output){.format = format_choose(format_name, path, error)};
    if (!output->format)
        return false;
    output->path = must_duplicate(path);
    int descriptor = open_descriptor(output);
    if (descriptor < 0) {
        cannot_write(output, error);
        output_deinit(output);
        return false;
    }
    output->stream = must_have(fdopen(descriptor, "w"));
    return true;
}

void output_deinit(struct output *output)
{
    fclose_indirect(&output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->destination);
    free(output->path);
    *output = (struct output){0};
}

static bool keep_earlier_recording(const struct output *output)
{
    struct stat file;
    if (lstat(output->destination, &file) != 0 || !S_ISREG(file.st_mode))
        return true;
    AUTO_FREE char *old = must_format("%s.old", output->destination);
    return rename(output->destination, old) == 0;
}

bool output_publish(struct output *output, struct error *error)
{
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return cannot_write(output, error);
    if (!output->temporary)
        return true;
    if (output->format->is_recording && !keep_earlier_recording(output))
        return error_set(error, "cannot keep the earlier %s as %s.old: %m", output->path,
                         output->path);
    if (rename(output->temporary, output->destination) != 0)
        return cannot_write(output, error);
    free(output->temporary);
    output->temporary = NULL;
    return true;
}

bool output_write(struct output *output, struct profile *profile,
                  const struct view_options *options, struct error *error)
{
    output->format->write(profile, options, output->stream);
    return output_publish(output, error);
}
