// The recording: a journal of a profile and then its folded text, in one zstd stream.
// doc/format.md specifies it.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define READ_MOST_SAMPLES 2000000

// What to take from one input. A zeroed request takes everything, with exact times.
struct read_request {
    uint64_t from, to; // nanoseconds from the input's start; a `to` of 0 is its end
    const char *event; // the one to take, or null; an input that names no event passes

    // 0 keeps exact times, and 1 drops time altogether. Any other number keeps them up to
    // READ_MOST_SAMPLES, and then raises the profile's `time_step`, leaving about so many steps at
    // least.
    uint32_t time_slices;

    // The caller will drop all waiting time, so a wall-clock input counts as one of CPU time.
    bool is_running_only;

    // If set, the input must be differential folded text, with two counts on each line. The first
    // counts are read, and the lines are added here with only the second.
    struct buffer *second_side;
};

// Whether a file holds a journal, as opposed to text or compressed text.
bool recording_detect(const void *bytes, size_t size);

// Adds a recording to `profile`, which may already hold others of the same event; it follows them
// in time. What is cut or damaged is counted in `profile->info`, and the rest is read. `name` is
// for messages.
bool recording_read(struct profile *profile, const void *bytes, size_t size, const char *name,
                    const struct read_request *request, struct error *error);

// The same for the whole of an ordinary file, of any size. If its recorder is still at work, it
// counts as growing and not as cut.
bool recording_read_file(struct profile *profile, int descriptor, const char *name,
                         const struct read_request *request, struct error *error);

// Tells readers in other processes whether this one is still writing the file. The mark goes when
// this process ends or closes any descriptor of the file, and no child inherits it.
void recording_mark_growing(int descriptor, bool is_growing);

// Writes a whole recording. The caller checks `stream` for errors.
void recording_write(struct profile *profile, FILE *stream);
