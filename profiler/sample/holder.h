// Holds sampled threads still while their memory is read, with no privilege and no ptrace.
//
// A holder is a thread that is pinned to one CPU, and is woken by each sample there. It preempts
// the sampled thread as the interrupt returns, so while it runs, that thread's memory is as the
// sample saw it. It only looks at the ring, which the ring reader still empties.
#pragma once

#include "sample/plan.h"

struct holder;

// `plan` must outlive the holder. It writes to the eventfd `alert` when the ring should be emptied
// at once. Returns null if no thread of ours may run on that CPU.
struct holder *holder_create(const struct plan *plan, size_t ring, int alert);

// Takes null.
void holder_destroy(struct holder *holder);

// Only one thread can wait on a ring, so a holder that is not active leaves it alone.
void holder_set_active(struct holder *holder, bool is_active);

// The latest time, up to `now`, whose samples it has finished with.
uint64_t holder_horizon(struct holder *holder, uint64_t now);

// Gives a sample what was read for it, if anything. Call it for the ring's samples in order. The
// bytes last until the next call.
void holder_complete(struct holder *holder, struct event *sample);
