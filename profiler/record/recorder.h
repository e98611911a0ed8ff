// Records a target: takes rounds of events from the sampler, has them handled, cuts the recording
// into intervals, and gives those to the sinks. It waits for nothing slow until it is finished.
#pragma once

#include "record/options.h"
#include "record/sink.h"
#include "sample/sampler.h"

struct recorder;

// What a recorder with these options asks of the kernel.
struct sampler_options recorder_sampling(const struct recorder_options *options);

// `options` and `sinks` must outlive the recorder.
struct recorder *recorder_create(const struct recorder_options *options, struct sinks *sinks,
                                 struct error *error);
void recorder_destroy(struct recorder *recorder);

// Starts sampling. A command is released after this. `description` says what is being recorded.
bool recorder_start(struct recorder *recorder, const struct sampler_target *target,
                    const char *description, struct error *error);

// There is work when the descriptor is readable, which is at least twice a second, and at the
// deadline.
int recorder_descriptor(const struct recorder *recorder);
uint64_t recorder_deadline(const struct recorder *recorder);

// Handles the events that are waiting. Returns false if recording cannot go on. `error` then has a
// message, unless it is a journal that failed: its interval's sinks report that.
bool recorder_work(struct recorder *recorder, struct error *error);

// Tells how the command ended, before recorder_finish.
void recorder_note_status(struct recorder *recorder, int status);

// Stops sampling, waits for every name, and finishes the journals. sinks_finish comes next.
void recorder_finish(struct recorder *recorder);

bool recorder_follows(const struct recorder *recorder, pid_t pid);
struct recorder_statistics recorder_statistics(struct recorder *recorder);
