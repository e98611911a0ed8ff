// Records a target: takes events from the sampler, keeps the census of its processes, walks each
// sample's stack, and has the scribe write the journal. This is the one place where they meet.
#pragma once

#include <stdio.h>

#include "process/object.h"
#include "sample/sampler.h"

// Two walks of one sample.
struct recorder_audit {
    const struct unwind_frame *frames, *chain_frames; // by the mode asked for, and by the chain
    struct unwind_result result, chain_result;
    const bool *lacks_record; // for each of `frames`: it is known to keep no frame record
};

struct recorder_options {
    const struct counter *counter;
    uint64_t frequency;  // 0 for the default
    uint32_t stack_size; // 0 for as much as can be had
    enum unwind_mode unwind_mode;
    bool is_wall_clock;
    bool will_rotate;
    bool keeps_no_code;
    bool leaves_runtimes_alone;
    struct debug_search debug_search;
    VECTOR(const char *) labels; // KEY=VALUE

    // If set, it is called for each sample, in the order of the recording.
    void (*audit)(void *context, const struct recorder_audit *audit);
    void *audit_context;
};

// Since the start.
struct recorder_statistics {
    uint64_t duration, frequency;
    uint64_t samples, lost_samples;
    uint64_t walks, complete_walks, frames; // of user-space stacks
    uint64_t walk_time;                     // nanoseconds, loading of unwind tables included
    uint64_t copied_bytes, chain_frames;    // that the kernel gathered for those walks
    uint64_t sample_bytes;                  // through the rings
};

struct recorder;

// The name that --unwind and a recording use for each mode.
extern const char *const recorder_mode_names[3];

// What a recorder with these options asks of the kernel.
struct sampler_options recorder_sampling(const struct recorder_options *options);

// `options` must outlive the recorder.
struct recorder *recorder_create(const struct recorder_options *options, struct error *error);
void recorder_destroy(struct recorder *recorder);

// The arguments to launch `command` with. They belong to the recorder.
char *const *recorder_command(struct recorder *recorder, char *const *command);

// A file to remove once the command has ended, or null. The caller frees it.
char *recorder_exit_file(const struct recorder *recorder, pid_t command);

// Starts sampling into `journal`. A command is released after this. `description` says what is
// being recorded.
bool recorder_start(struct recorder *recorder, const struct sampler_target *target,
                    const char *description, FILE *journal, struct error *error);

// Readable when there is work, which is at least twice a second.
int recorder_descriptor(const struct recorder *recorder);

// These three return false, with errno set, if the journal could not be written.

// Handles the events that are waiting.
bool recorder_work(struct recorder *recorder);

// Finishes the journal, and goes on in another without a gap.
bool recorder_rotate(struct recorder *recorder, FILE *journal);

// Stops sampling, and finishes the journal.
bool recorder_finish(struct recorder *recorder);

bool recorder_follows(const struct recorder *recorder, pid_t pid);
struct recorder_statistics recorder_statistics(struct recorder *recorder);
