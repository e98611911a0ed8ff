// Keeps one recording: turns walked stacks into a profile's frames, has each new frame named, and
// writes it all to the journal. Samples stay in memory only until the next flush.
#pragma once

#include "process/process.h"
#include "profile/profile.h"
#include "symbol/namer.h"

struct scribe;

// `stream` and `namer` must outlive the scribe, and the namer serves one scribe at a time.
struct scribe *scribe_create(FILE *stream, struct namer *namer, uint64_t start_time,
                             bool keeps_code);
void scribe_destroy(struct scribe *scribe);

// For its info, labels and notes.
struct profile *scribe_profile(struct scribe *scribe);

// A thread's stack at one moment. Both parts are leaf first, and either may be empty.
struct scribe_stack {
    uint64_t time;
    const struct unwind_frame *user_frames;
    size_t user_depth;
    const uint64_t *kernel_chain;
    size_t kernel_depth;
    uint64_t stack_pointer; // if known, so that an executable stack is never kept as code
};

uint32_t scribe_add_stack(struct scribe *scribe, const struct thread *thread,
                          const struct scribe_stack *stack);

// `sample.time` is by the clock, not from the start, and `sample.thread` is filled in.
void scribe_add_sample(struct scribe *scribe, const struct thread *thread,
                       struct profile_sample sample);

void scribe_rename_thread(struct scribe *scribe, const struct thread *thread);
void scribe_forget_thread(struct scribe *scribe, const struct thread *thread);

// Call it before a process is emptied, which takes the names of its generated code with it.
void scribe_end_process(struct scribe *scribe, const struct process *process, uint64_t time);

// Keeps the namer busy. Call it often.
void scribe_exchange_names(struct scribe *scribe, uint64_t time);

// These fail, with errno set, once a write has. Finishing waits for every name.
bool scribe_flush(struct scribe *scribe, uint64_t time);
bool scribe_finish(struct scribe *scribe, uint64_t time);

// Waits up to a second for all names. A binary stays open until its addresses have them.
void scribe_await_names(struct scribe *scribe);
