// Writes a profile to a recording while it grows. Each flush appends what the profile has gained.
#pragma once

#include "profile/profile.h"

struct journal;

// `profile` and `stream` must outlive the journal.
struct journal *journal_create(struct profile *profile, FILE *stream);
void journal_destroy(struct journal *journal);

// A recorder adds frames without a place, and names them here when it can. This says that from
// `time` on the frame is `place`, with `code`, and withdraws what was said about later times.
// Place 0 means that it has no name then.
void journal_name_frame(struct journal *journal, uint32_t frame, uint64_t time, uint32_t place,
                        uint32_t code);

// Has a thread written again, after its names changed.
void journal_update_thread(struct journal *journal, uint32_t thread);

// Writes the new items of each table, and all of the profile's samples: the caller removes those
// before it flushes again. Once a write has failed, nothing more is written, and these return false
// with errno set.
bool journal_flush(struct journal *journal);

// The last flush, which marks the recording as whole.
bool journal_finish(struct journal *journal);

// After that, gives the profile all its samples and its frames' names, as reading the recording
// would, in far less time. Fails unless the recording is short and each frame has kept one name.
bool journal_restore(struct journal *journal);
