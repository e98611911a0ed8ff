// The thread that empties the rings. It only decodes records and copies the bytes that are used, so
// that the kernel always finds room.
#pragma once

#include "sample/attach.h"

struct ring_reader;

// Both arguments must outlive the reader.
struct ring_reader *ring_reader_start(struct plan *plan, struct attachment *attachment,
                                      struct error *error);

// Empties the rings for the last time, and ends the thread.
void ring_reader_stop(struct ring_reader *reader);
void ring_reader_destroy(struct ring_reader *reader);

void ring_reader_set_prompt(struct ring_reader *reader, bool is_prompt);
void ring_reader_hurry(struct ring_reader *reader);
void ring_reader_set_inspected(struct ring_reader *reader, size_t processes);

// Whenever something can be read from `descriptor`, it is, and a round is handed over at once.
void ring_reader_add_wakeup(struct ring_reader *reader, int descriptor);

void ring_reader_note_blocked(struct ring_reader *reader, pid_t pid, pid_t tid);

int ring_reader_descriptor(const struct ring_reader *reader);

// The oldest round, not yet sorted, or null. The caller gives it back to be freed.
struct round *ring_reader_take(struct ring_reader *reader);
void ring_reader_give_back(struct ring_reader *reader, struct round *round);

// Sets `dropped_samples` and `sample_bytes`.
void ring_reader_count(const struct ring_reader *reader, struct sampler_totals *totals);

// Whether a ring of samples has ever been so full that it may have lost some.
bool ring_reader_has_found_full(const struct ring_reader *reader);
