// The thread that empties the rings. It only decodes records and copies the bytes that are used, so
// that the kernel always finds room.
#pragma once

#include "sample/attach.h"

struct reader;

// Both arguments must outlive the reader.
struct reader *reader_start(struct plan *plan, struct attachment *attachment, struct error *error);

// Empties the rings for the last time, and ends the thread.
void reader_stop(struct reader *reader);
void reader_destroy(struct reader *reader);

void reader_set_prompt(struct reader *reader, bool is_prompt);

// Whenever something can be read from `descriptor`, it is, and a round is handed over at once.
void reader_take_bell(struct reader *reader, int descriptor);

void reader_note_blocked(struct reader *reader, pid_t pid, pid_t tid);

int reader_descriptor(const struct reader *reader);

// The oldest round, not yet sorted, or null. The caller gives it back to be freed.
struct round *reader_take(struct reader *reader);
void reader_give_back(struct reader *reader, struct round *round);

// Sets `dropped_samples` and `sample_bytes`.
void reader_count(const struct reader *reader, struct sampler_totals *totals);

// Whether a ring of samples has ever been so full that it may have lost some.
bool reader_has_found_full(const struct reader *reader);
