// Builds one interval's profile: interns call stacks, has each new frame named, and writes it all
// to the journal. Samples stay in memory only until the next flush.
#pragma once

#include "process/process.h"
#include "record/call_stack.h"
#include "record/sink.h"
#include "symbol/symbolizer.h"

struct profile_builder;

// `stream` and `symbolizer` must outlive the builder. Collect no answers for one that is destroyed.
struct profile_builder *profile_builder_create(FILE *stream, struct symbolizer *symbolizer,
                                               uint64_t start_time, bool keeps_code);
void profile_builder_destroy(struct profile_builder *builder);

// From now on, threads are labelled by their process's cgroup.
void profile_builder_label_cgroups(struct profile_builder *builder);

// For its info, labels and notes.
struct profile *profile_builder_profile(struct profile_builder *builder);

uint32_t profile_builder_add_stack(struct profile_builder *builder, const struct thread *thread,
                                   const struct call_stack *stack);

// `sample.time` is by the clock, not from the start, and `sample.thread` is filled in.
void profile_builder_add_sample(struct profile_builder *builder, const struct thread *thread,
                                struct profile_sample sample);

void profile_builder_rename_thread(struct profile_builder *builder, const struct thread *thread);
void profile_builder_forget_thread(struct profile_builder *builder, const struct thread *thread);

// Call it while the process still has the names of its generated code.
void profile_builder_end_process(struct profile_builder *builder, const struct process *process,
                                 uint64_t time);

// For symbolizer_collect.
void profile_builder_take_answer(const struct symbol_request *answer);
bool profile_builder_awaits_names(const struct profile_builder *builder);

// Asks again for the names that came before their debug files did.
void profile_builder_improve_names(struct profile_builder *builder);

// Ends the interval at `time`. Afterwards it takes only answers.
void profile_builder_close(struct profile_builder *builder, uint64_t time);

// These fail, with errno set, once a write has. Finish only a closed builder that awaits no names:
// its profile may then go to `interval`.
bool profile_builder_flush(struct profile_builder *builder, uint64_t time);
bool profile_builder_finish(struct profile_builder *builder, struct interval *interval);
