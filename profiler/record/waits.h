// Turns the time that threads spend off the CPU into samples, for a wall-clock profile.
//
// A thread's waiting time is added up, and each whole period of it is charged to the wait in which
// it falls due. So totals are exact, and many short waits weigh as much as one long one.
//
// Where only some waits have a stack, those are a sample of the others. The time of the others is
// owed to the thread's next waits that have one. Waits are kept in
// classes by state and length, since the chance of a stack differs between those.
#pragma once

#include "record/profile_builder.h"

struct waits {
    uint64_t period;
    struct profile_builder *builder;
    bool is_paused;
    struct map waiters; // by thread serial
};

void waits_init(struct waits *waits, uint64_t period);
void waits_deinit(struct waits *waits);

// Sends later samples to another builder. Call `waits_catch_up` first.
void waits_set_builder(struct waits *waits, struct profile_builder *builder);

// The stack of the wait that the thread is about to begin. It is copied.
void waits_note_stack(struct waits *waits, struct thread *thread, const struct call_stack *stack);

// Whether the thread has been in one wait since `time`, which has no whole stack yet.
bool waits_need_stack(const struct waits *waits, const struct thread *thread, uint64_t time);

// The stack of that wait, found by one of a series of visits that are `interval` apart.
void waits_note_visit(struct waits *waits, struct thread *thread, const struct call_stack *stack,
                      uint64_t interval);

void waits_begin(struct waits *waits, struct thread *thread, enum profile_state state,
                 uint64_t time);
void waits_end(struct waits *waits, const struct thread *thread, uint64_t time);

// The thread was sampled on a CPU, and then held until `released`, which is no wait of its own.
void waits_note_running(struct waits *waits, struct thread *thread, uint64_t released);

void waits_remove_thread(struct waits *waits, const struct thread *thread, uint64_t time);

// Abandons the waits of all processes whose pids are not keys of `pids`.
void waits_keep_only(struct waits *waits, const struct map *pids);

// Charges the waits that are still open, up to `time`. With `is_last`, nothing is left owed.
void waits_catch_up(struct waits *waits, uint64_t time, bool is_last);

// Waiting time is left out while it is paused.
void waits_set_paused(struct waits *waits, bool is_paused, uint64_t time);
