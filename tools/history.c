#include "history.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "base/thread.h"
#include "profile/recording.h"

#define HISTORY_LIMIT (64 << 20)

bool history_init(struct history *history, struct error *error)
{
    *history = (struct history){eventfd(0, EFD_CLOEXEC), interval_open_scratch(error),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    vector_push(&history->ends, 0);
    return history->file;
}

void history_deinit(struct history *history)
{
    close_indirect(&history->signal);
    fclose_indirect(&history->file);
    vector_deinit(&history->ends);
}

static bool take(void *context, struct interval *interval)
{
    struct history *history = context;
    off_t offset = 0;
    ssize_t copied;
    while ((copied = sendfile(fileno(history->file), fileno(interval->journal), &offset, 1 << 30)) >
           0)
        continue;
    if (copied < 0 || interval->failure) {
        say("cannot write a temporary file: %s", strerror(interval->failure ?: errno));
        return false;
    }
    LOCK(&history->lock);
    vector_push(&history->ends, lseek(fileno(history->file), 0, SEEK_CUR));
    while (history->oldest + 2 < history->ends.count &&
           vector_last(&history->ends) - history->ends.items[history->oldest] > HISTORY_LIMIT)
        fallocate(fileno(history->file), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  history->ends.items[++history->oldest]);
    eventfd_write(history->signal, 1);
    return true;
}

struct sink history_sink(struct history *history)
{
    return (struct sink){.take = take, .context = history};
}

size_t history_count(struct history *history)
{
    LOCK(&history->lock);
    return history->ends.count - 1;
}

bool history_read(struct history *history, size_t first, size_t end, uint32_t time_slices,
                  struct profile *profile, struct error *error)
{
    for (size_t i = first; i < end; i++) {
        pthread_mutex_lock(&history->lock);
        i = MAX(i, history->oldest);
        off_t start = history->ends.items[i], size = history->ends.items[i + 1] - start;
        AUTO_FREE void *bytes = must_allocate(size, 1);
        bool is_read = pread(fileno(history->file), bytes, size, start) == size;
        pthread_mutex_unlock(&history->lock);
        if (!is_read)
            return error_set(error, "cannot read a temporary file: %m");
        if (!recording_read(profile, bytes, size, "the recording",
                            &(struct read_request){.time_slices = time_slices}, error))
            return false;
    }
    return true;
}
