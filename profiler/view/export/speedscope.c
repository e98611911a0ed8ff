#include "view/export/speedscope.h"

#include <inttypes.h>
#include <sys/param.h>

#include "view/export/json.h"
#include "view/tracks.h"

struct timeline {
    const struct tree *tree;
    FILE *stream;
    bool shows_process; // as a frame
    uint32_t node;      // whose frames are open
    uint64_t now;
    size_t events;
    VECTOR(uint32_t) opening;
};

static void write_event(struct timeline *timeline, char type, const struct tree_node *node)
{
    if (node->depth == 1 && !timeline->shows_process)
        return;
    json_separate(timeline->stream, timeline->events++);
    fprintf(timeline->stream, "{\"type\":\"%c\",\"frame\":%u,\"at\":%" PRIu64 "}", type,
            node->label, timeline->now);
}

static void move_to(struct timeline *timeline, uint32_t target)
{
    const struct tree_node *nodes = timeline->tree->nodes.items;
    for (uint32_t from = timeline->node, to = target; from != to;) {
        if (nodes[from].depth >= nodes[to].depth) {
            write_event(timeline, 'C', &nodes[from]);
            from = nodes[from].parent;
        } else {
            vector_push(&timeline->opening, to);
            to = nodes[to].parent;
        }
    }
    while (timeline->opening.count)
        write_event(timeline, 'O', &nodes[timeline->opening.items[--timeline->opening.count]]);
    timeline->node = target;
}

// A sample is exactly as wide as its weight, so that totals are true. It follows the one before it
// directly unless the thread was idle for a period or more; so jitter does not break frames up.
static void write_track(const struct tree *tree, const struct track *track, FILE *stream)
{
    const struct profile *profile = tree->profile;
    uint64_t period = profile->info.period;
    const char *process = profile_string(profile, track->process_title);
    AUTO_FREE char *title = must_format("%s in %s", profile_string(profile, track->title), process);
    struct timeline timeline = {tree, stream, .shows_process = !track->thread.process_name};

    fputs("{\"events\":[", stream);
    for (size_t i = 0; i < track->count; i++) {
        const struct profile_sample *sample = &profile->samples.items[track->samples[i]];
        if (period && sample->time >= timeline.now + period) {
            move_to(&timeline, 0);
            timeline.now = sample->time;
        }
        move_to(&timeline, tree->leaves[track->samples[i]]);
        timeline.now += sample->weight * MAX(period, 1);
    }
    move_to(&timeline, 0);
    vector_deinit(&timeline.opening);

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
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, profile, &(struct tree_options){.whole_names = options->tree.whole_names});
    CLEANUP(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, profile, TRACK_THREAD);

    putc('{', stream);
    json_write_members(
        stream, "{s:s, s:s, s:s}", "$schema", "https://www.speedscope.app/file-format-schema.json",
        "exporter", "flamewalk@" FLAMEWALK_VERSION, "name",
        options->title ? options->title : profile_string(profile, profile->info.command));
    fputs(",\"shared\":{\"frames\":[", stream);
    write_frames(&tree, stream);
    fputs("]},\"profiles\":[", stream);
    for (size_t i = 0; i < tracks.list.count; i++) {
        json_separate(stream, i);
        write_track(&tree, &tracks.list.items[i], stream);
    }
    if (!tracks.list.count) // speedscope refuses a file with no profile
        write_track(&tree, &(struct track){0}, stream);
    fputs("]}\n", stream);
}
