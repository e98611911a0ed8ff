// A profile's samples sorted by thread or process, and then by time.
//
// A thread that stands in several merged inputs, as it does in rotated files, is one track.
#pragma once

#include "profile/profile.h"
#include "view/ranking.h"

enum track_key {
    TRACK_THREAD, // folded text has no threads, so all of it is one track
    TRACK_PROCESS,
};

struct track {
    struct profile_thread thread; // with only the fields that its key uses
    uint32_t title;               // string: "worker (4242)"
    uint32_t process_title;
    const uint32_t *samples; // indexes
    size_t count;
    uint64_t weight, waiting;
};

struct tracks {
    enum track_key key;
    VECTOR(struct track) list; // the heaviest first
    uint32_t *order;
};

// Adds strings to `profile`.
void tracks_init(struct tracks *tracks, struct profile *profile, enum track_key key);
void tracks_deinit(struct tracks *tracks);

// Initialises a ranking with a row for each track.
void tracks_rank(const struct tracks *tracks, const struct profile *profile,
                 struct ranking *ranking);
