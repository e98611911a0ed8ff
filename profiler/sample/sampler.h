// Samples a target with perf_event, and hands its events over in rounds, in order of time.
//
// A thread of its own empties the kernel's rings into a bounded queue, so the caller may take its
// time. If it takes too long, whole samples are dropped and counted.
#pragma once

#include "sample/sampling.h"

struct sampler;

struct sampler *sampler_create(const struct sampler_options *options, struct error *error);
void sampler_destroy(struct sampler *sampler);

const struct sampler_setup *sampler_setup(const struct sampler *sampler);

// Threads and processes that the target starts are followed too.
bool sampler_start(struct sampler *sampler, const struct sampler_target *target,
                   struct error *error);

// For TARGET_PROCESSES: the pids that were there at the start, as keys. The value is
// SAMPLER_ATTACHED, or SAMPLER_REFUSED for a descendant that this user may not sample.
const struct map *sampler_processes(const struct sampler *sampler);

// In wall-clock mode: asks for the stack of a thread that is blocked, perhaps from before sampling
// began.
void sampler_note_blocked(struct sampler *sampler, pid_t pid, pid_t tid);

// Afterwards the last round is waiting to be taken. Leaves the target as it was.
void sampler_stop(struct sampler *sampler);

// News of mappings and processes comes within 40 ms. Samples may take ten times as long, unless
// they are wanted promptly. If the options have a `delay`, promptly means within that, and news
// that can wait (see pace.h) comes with the samples.
void sampler_set_prompt(struct sampler *sampler, bool is_prompt);

// For a short while, has the rings emptied every 2 ms.
void sampler_hurry(struct sampler *sampler);

// Tells how many processes the inspector wants now. Call it whenever one is added or removed.
void sampler_set_inspected(struct sampler *sampler, size_t processes);

// Readable when a round may be waiting.
int sampler_descriptor(const struct sampler *sampler);

// The next round, or null if none is waiting. It lasts until the next call.
const struct round *sampler_next_round(struct sampler *sampler);

// Since the start. With `asks_kernel`, which costs a system call for each thread on each CPU, it
// also has `counted`, and the losses that no record has told of yet.
struct sampler_totals sampler_totals(struct sampler *sampler, bool asks_kernel);

// Whether this user could sample the whole machine, or a cgroup.
bool sampler_may_sample_machine(struct error *error);
