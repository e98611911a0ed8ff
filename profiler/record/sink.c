#include "record/sink.h"

#include <fcntl.h>

#include "base/thread.h"
#include "profile/recording.h"

struct sinks {
    const struct sink *list;
    size_t count;
    pthread_t thread;
    bool has_thread, has_failed;

    pthread_mutex_t lock;                // guards what follows
    VECTOR(struct interval *) intervals; // oldest first
    size_t submitted;                    // of those
    bool is_busy;                        // the thread is taking them
};

void interval_adopt(struct interval *interval, struct profile *profile)
{
    interval->profile = *profile;
    interval->is_read = interval->is_exact = true;
    profile_init(profile);
}

static void forget_profile(struct interval *interval)
{
    profile_deinit(&interval->profile);
    interval->is_read = interval->is_exact = false;
}

struct profile *interval_read(struct interval *interval, uint32_t time_slices, struct error *error)
{
    // A format that shows no time can use any reading.
    if (interval->is_read &&
        (interval->is_exact || time_slices == 1 || time_slices == interval->time_slices))
        return &interval->profile;
    forget_profile(interval);
    profile_init(&interval->profile);
    interval->time_slices = time_slices;
    interval->is_read =
        recording_read_file(&interval->profile, fileno(interval->journal), "the recording",
                            &(struct read_request){.time_slices = time_slices}, error);
    return interval->is_read ? &interval->profile : NULL;
}

FILE *interval_open_scratch(struct error *error)
{
    const char *given = getenv("TMPDIR"), *directory = given && *given ? given : P_tmpdir;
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

static void free_interval(const struct sinks *sinks, struct interval *interval)
{
    for (size_t i = 0; interval->files && i < sinks->count; i++)
        if (sinks->list[i].release)
            sinks->list[i].release(interval->files);
    if (!interval->files)
        fclose_indirect(&interval->journal);
    profile_deinit(&interval->profile);
    free(interval);
}

struct sinks *sinks_create(const struct sink *list, size_t count, struct error *error)
{
    struct sinks *sinks = must_allocate(1, sizeof *sinks);
    *sinks = (struct sinks){list, count, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (sinks_begin(sinks, error))
        return sinks;
    sinks_destroy(sinks);
    return NULL;
}

static void join(struct sinks *sinks)
{
    if (sinks->has_thread)
        pthread_join(sinks->thread, NULL);
    sinks->has_thread = false;
}

void sinks_destroy(struct sinks *sinks)
{
    if (!sinks)
        return;
    join(sinks);
    vector_for_each (interval, &sinks->intervals)
        free_interval(sinks, *interval);
    vector_deinit(&sinks->intervals);
    free(sinks);
}

bool sinks_begin(struct sinks *sinks, struct error *error)
{
    struct interval *interval = must_allocate(1, sizeof *interval);
    bool is_begun = true;
    for (const struct sink *sink = sinks->list; is_begun && sink < sinks->list + sinks->count;
         sink++)
        is_begun = !sink->begin || sink->begin(sink->context, interval, error);
    if (!is_begun || (!interval->journal && !(interval->journal = interval_open_scratch(error)))) {
        free_interval(sinks, interval);
        return false;
    }
    LOCK(&sinks->lock);
    vector_push(&sinks->intervals, interval);
    return true;
}

struct interval *sinks_current(struct sinks *sinks)
{
    LOCK(&sinks->lock);
    return vector_last(&sinks->intervals);
}

size_t sinks_backlog(struct sinks *sinks)
{
    LOCK(&sinks->lock);
    return sinks->intervals.count;
}

static struct interval *next_submitted(struct sinks *sinks)
{
    LOCK(&sinks->lock);
    sinks->is_busy = sinks->submitted;
    if (!sinks->submitted)
        return NULL;
    struct interval **items = sinks->intervals.items, *oldest = items[0];
    memmove(items, items + 1, --sinks->intervals.count * sizeof *items);
    sinks->submitted--;
    return oldest;
}

static void *take_submitted(void *context)
{
    struct sinks *sinks = context;
    for (struct interval *interval; (interval = next_submitted(sinks));) {
        for (const struct sink *sink = sinks->list; sink < sinks->list + sinks->count; sink++)
            sinks->has_failed |= !sink->take(sink->context, interval);
        free_interval(sinks, interval);
    }
    return NULL;
}

// If no thread can be started, the next call tries again.
void sinks_submit(struct sinks *sinks)
{
    LOCK(&sinks->lock);
    struct interval *interval = sinks->intervals.items[sinks->submitted++];
    if (sinks->is_busy) {
        forget_profile(interval); // a backlog waits on disk
        return;
    }
    join(sinks);
    sinks->is_busy = sinks->has_thread =
        thread_start(&sinks->thread, "sinks", take_submitted, sinks, &(struct error){0});
}

bool sinks_finish(struct sinks *sinks)
{
    join(sinks);
    sinks->submitted = sinks->intervals.count;
    take_submitted(sinks);
    for (size_t i = 0; i < sinks->count; i++)
        if (sinks->list[i].finish)
            sinks->has_failed |= !sinks->list[i].finish(sinks->list[i].context);
    return !sinks->has_failed;
}
