#include "view/tracks.h"

#include "profile/markers.h"

struct sorter {
    const struct profile *profile;
    uint32_t *identities; // by thread
};

static struct profile_thread identify(const struct profile *profile, uint32_t id,
                                      enum track_key key)
{
    struct profile_thread thread = profile->threads.items[id];
    thread.labels = 0;
    if (key == TRACK_PROCESS)
        thread.tid = thread.name = 0;
    else if (marker_root(profile, id))
        thread.process_name = 0;
    return thread;
}

static int compare_samples(const void *a, const void *b, void *context)
{
    const struct sorter *sorter = context;
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    const struct profile_sample *left = &sorter->profile->samples.items[first];
    const struct profile_sample *right = &sorter->profile->samples.items[second];
    int order = COMPARE(sorter->identities[left->thread], sorter->identities[right->thread]);
    if (!order)
        order = COMPARE(left->time, right->time);
    return order ? order : COMPARE(first, second);
}

// Each track's samples are mostly in order of time already, so dealing them out is enough.
static void sort_samples(uint32_t *order, struct sorter *sorter, size_t identity_count)
{
    const struct profile *profile = sorter->profile;
    AUTO_FREE size_t *ends = must_allocate(identity_count + 1, sizeof *ends);
    vector_for_each (sample, &profile->samples)
        ends[sorter->identities[sample->thread] + 1]++;
    for (size_t id = 1; id < identity_count; id++)
        ends[id] += ends[id - 1];
    for (size_t i = 0; i < profile->samples.count; i++)
        order[ends[sorter->identities[profile->samples.items[i].thread]]++] = i;
    for (size_t id = 0, start = 0; id < identity_count; start = ends[id++]) {
        size_t i = start + 1;
        while (i < ends[id] && compare_samples(&order[i - 1], &order[i], sorter) < 0)
            i++;
        if (i < ends[id])
            qsort_r(order + start, ends[id] - start, sizeof *order, compare_samples, sorter);
    }
}

static int compare_tracks(const void *a, const void *b)
{
    const struct track *left = a, *right = b;
    int order = COMPARE(right->weight, left->weight);
    return order ? order : COMPARE(left->samples, right->samples);
}

// The host is named only if the profile has several.
static uint32_t add_title(struct profile *profile, uint32_t name, uint32_t number, uint32_t host)
{
    CLEANUP(buffer_deinit) struct buffer title = {0};
    buffer_append_text(&title, name ? profile_string(profile, name) : "[unknown]");
    if (number)
        buffer_append_format(&title, " (%u)", number);
    if (host && host != profile->info.host)
        buffer_append_format(&title, " on %s", profile_string(profile, host));
    return profile_add_string(profile, buffer_text(&title));
}

static void begin_track(struct tracks *tracks, struct profile *profile, const uint32_t *samples)
{
    struct profile_thread thread =
        identify(profile, profile->samples.items[*samples].thread, tracks->key);
    struct track track = {.thread = thread, .samples = samples};
    track.title = track.process_title =
        add_title(profile, thread.process_name, thread.pid, thread.host);
    if (tracks->key == TRACK_THREAD)
        track.title = add_title(profile, thread.name, thread.tid, 0);
    vector_push(&tracks->list, track);
}

void tracks_init(struct tracks *tracks, struct profile *profile, enum track_key key)
{
    AUTO_FREE uint32_t *identities = must_allocate(profile->threads.count, sizeof *identities);
    TABLE(struct profile_thread) known;
    table_init(&known);
    for (uint32_t id = 0; id < profile->threads.count; id++) {
        struct profile_thread identity = identify(profile, id, key);
        identities[id] = table_intern(&known, &identity);
    }
    size_t identity_count = known.count;
    table_deinit(&known);

    size_t count = profile->samples.count;
    *tracks = (struct tracks){.key = key, .order = must_allocate(count, sizeof *tracks->order)};
    sort_samples(tracks->order, &(struct sorter){profile, identities}, identity_count);

    for (size_t i = 0, identity = 0; i < count; i++) {
        const struct profile_sample *sample = &profile->samples.items[tracks->order[i]];
        if (!tracks->list.count || identities[sample->thread] != identity)
            begin_track(tracks, profile, &tracks->order[i]);
        identity = identities[sample->thread];
        struct track *track = &vector_last(&tracks->list);
        track->count++;
        track->weight += sample->weight;
        track->waiting += sample->state != PROFILE_RUNNING ? sample->weight : 0;
    }
    vector_sort(&tracks->list, compare_tracks);
}

void tracks_deinit(struct tracks *tracks)
{
    vector_deinit(&tracks->list);
    free(tracks->order);
}

void tracks_rank(const struct tracks *tracks, const struct profile *profile,
                 struct ranking *ranking)
{
    bool has_threads = tracks->key == TRACK_THREAD;
    *ranking = (struct ranking){.profile = profile,
                                .name_heading = has_threads ? "Thread" : "Process",
                                .detail_heading = "Process",
                                .is_flat = true};
    vector_for_each (track, &tracks->list) {
        vector_push(&ranking->rows, (struct ranking_row){
                                        .name = track->title,
                                        .detail = has_threads ? track->process_title : 0,
                                        .total = track->weight,
                                        .waiting = track->waiting,
                                    });
        ranking->whole += track->weight;
    }
}
