#include "view/export/speedscope.h"

#include <inttypes.h>
#include <sys/param.h>

#include "view/export/json.h"
#include "view/export/path.h"
#include "view/prefetch.h"
#include "view/tracks.h"

struct timeline {
    struct path *path; // whose frames are open
    FILE *stream;
    bool shows_process; // as a frame
    uint64_t now;
    size_t events;
};

static void write_event(struct timeline *timeline, char type, uint32_t label)
{
    json_separate(timeline->stream, timeline->events++);
    fprintf(timeline->stream, "{\"type\":\"%c\",\"frame\":%u,\"at\":%" PRIu64 "}", type, label,
            timeline->now);
}

// Null closes every frame.
static void move_to(struct timeline *timeline, const struct profile_sample *sample)
{
    struct path *path = timeline->path;
    path_move_to(path, sample, timeline->shows_process);
    for (size_t i = path->previous.count; i > path->shared; i--)
        write_event(timeline, 'C', path->previous.items[i - 1]);
    for (size_t i = path->shared; i < path->labels.count; i++)
        write_event(timeline, 'O', path->labels.items[i]);
}

// A sample is exactly as wide as its weight, so that totals are true. It follows the one before it
// directly unless the thread was idle for a period or more; so jitter does not break frames up.
static void write_track(struct path *path, const struct track *track, FILE *stream)
{
    const struct profile *profile = path->profile;
    uint64_t period = profile->info.period;
    const char *process = profile_string(profile, track->process_title);
    AUTO_FREE char *title = must_format("%s in %s", profile_string(profile, track->title), process);
    struct timeline timeline = {path, stream, .shows_process = !track->thread.process_name};

    fputs("{\"events\":[", stream);
    for (size_t i = 0; i < track->count; i++) {
        prefetch_stacks(profile, i, track->count, j,
                        profile->samples.items[track->samples[j]].stack);
        const struct profile_sample *sample = &profile->samples.items[track->samples[i]];
        if (period && sample->time >= timeline.now + period) {
            move_to(&timeline, NULL);
            timeline.now = sample->time;
        }
        move_to(&timeline, sample);
        timeline.now += sample->weight * MAX(period, 1);
    }
    move_to(&timeline, NULL);

    fputs("],", stream);
    json_write_members(stream, "{s:s, s:s, s:s, s:i, s:I}", "type", "evented", "name",
                       timeline.shows_process ? "all" : title, "unit",
                       period ? "nanoseconds" : "none", "startValue", 0, "endValue",
                       (long long)timeline.now);
    putc('}', stream);
}

static void write_frames(const struct tree *tree, FILE *stream)
{
    const struct profile *profile = tree->profile;
    for (uint32_t label = 0; label < tree->labels.count; label++) {
        uint32_t file = profile->places.items[tree->labels.items[label].place].file;
        json_separate(stream, label);
        json_write(stream, "{s:s, s:s*}", "name", tree_label_name(tree, label), "file",
                   file ? profile_string(profile, file) : NULL);
    }
}

void speedscope_write(struct profile *profile, const struct view_options *options, FILE *stream)
{
    CLEANUP(path_deinit) struct path path;
    path_init(&path, profile, &options->tree);
    CLEANUP(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, profile, TRACK_THREAD);

    putc('{', stream);
    json_write_members(
        stream, "{s:s, s:s, s:s}", "$schema", "https://www.speedscope.app/file-format-schema.json",
        "exporter", "flamewalk@" FLAMEWALK_VERSION, "name",
        options->title ? options->title : profile_string(profile, profile->info.command));
    fputs(",\"profiles\":[", stream);
    for (size_t i = 0; i < tracks.list.count; i++) {
        json_separate(stream, i);
        write_track(&path, &tracks.list.items[i], stream);
    }
    if (!tracks.list.count) // speedscope refuses a file with no profile
        write_track(&path, &(struct track){0}, stream);
    fputs("],\"shared\":{\"frames\":[", stream);
    write_frames(&path.names, stream);
    fputs("]}}\n", stream);
}
