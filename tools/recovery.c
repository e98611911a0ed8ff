#include "recovery.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/recording.h"

// A newer file that is empty may be one that its writer is about to lock.
#define EMPTY_FILE_GRACE (60 * SECOND)

uint32_t recovery_tag(const char *pattern)
{
    const char *name = text_base_name(pattern);
    return crc32(0, (const uint8_t *)name, strlen(name)) ?: 1;
}

// Returns a locked descriptor, or -1 if the file is in use or not this user's.
static int claim(const char *path)
{
    AUTO_CLOSE int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat file;
    // Its writer may have given it its name since we opened it, so that is looked up after locking.
    if (descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) != 0 || lstat(path, &file) != 0 ||
        !S_ISREG(file.st_mode) || file.st_uid != geteuid())
        return -1;
    bool is_new = clock_from_timespec(file.st_mtim) + EMPTY_FILE_GRACE > clock_read(CLOCK_REALTIME);
    return !file.st_size && is_new ? -1 : take_descriptor(&descriptor);
}

static bool is_recording(int descriptor)
{
    uint8_t start[256];
    ssize_t size = pread(descriptor, start, sizeof start, 0);
    // One that cannot be read is given the benefit of the doubt, so that it is not deleted.
    return size < 0 || (size && recording_detect(start, size));
}

static bool finish(int descriptor, const char *hidden, struct rotation *rotation, size_t index,
                   bool is_quiet, struct error *error)
{
    CLEANUP(profile_deinit) struct profile profile;
    profile_init(&profile);
    if (!recording_read_file(&profile, descriptor, hidden, &(struct read_request){0}, error))
        return false;
    AUTO_FREE char *path = rotation_choose_name(rotation, index, profile.info.start_time);
    CLEANUP(output_deinit) struct output output;
    if (!output_init(&output, path, "recording", error) ||
        !output_write(&output, &profile, &(struct view_options){0}, error))
        return false;
    if (!is_quiet)
        say("finished %s, the last %s of a run that was killed", path,
            text_duration(profile.info.duration).text);
    return true;
}

static void recover_pattern(struct rotation *rotation, size_t index, bool is_quiet)
{
    AUTO_FREE char *copy = must_duplicate(rotation->patterns[index]);
    AUTO_FREE char *prefix = must_format(OUTPUT_HIDDEN_PREFIX, recovery_tag(copy));
    const char *directory = dirname(copy);
    DIR *entries = opendir(directory);
    if (!entries)
        return;
    for (struct dirent *entry; (entry = readdir(entries));) {
        if (!text_starts_with(entry->d_name, prefix))
            continue;
        AUTO_FREE char *path = must_format("%s/%s", directory, entry->d_name);
        AUTO_CLOSE int descriptor = claim(path);
        if (descriptor < 0)
            continue;
        struct error error;
        if (is_recording(descriptor) &&
            !finish(descriptor, path, rotation, index, is_quiet, &error))
            say("cannot finish %s, which a killed run left: %s", path, error.message);
        else
            unlink(path);
    }
    closedir(entries);
}

void recovery_finish_abandoned(struct rotation *rotation, size_t pattern_count, bool is_quiet)
{
    for (size_t i = 0; i < pattern_count; i++)
        recover_pattern(rotation, i, is_quiet);
}
