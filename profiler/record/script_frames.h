// Where runtimes add their frames to a walked stack.
#pragma once

#include "record/call_stack.h"
#include "record/held_sample.h"

// The memory that this needs. A zeroed one is ready.
struct script_frames {
    struct held_sample held;

    // Private.
    struct script_stack merged;
    struct remote remote;
};

void script_frames_deinit(struct script_frames *frames);

// Takes `frames->held`, which must be of this sample, and has each runtime complete it. The result
// is in `stack` until the next call. If a runtime's frames are missing, `stack->end` says so.
void script_frames_add(struct script_frames *frames, struct process *process,
                       const struct inspection *inspection, const struct event *event,
                       struct call_stack *stack);

// Asks the process's runtimes for the caller of the last of the frames that were walked.
bool script_frames_find_lost_caller(struct script_frames *frames, struct process *process,
                                    const struct inspection *inspection, const struct event *event,
                                    const struct unwind_frame *walked_frames, size_t depth,
                                    struct unwind_frame *caller);

// Asks the process's runtimes about generated code, for the unwinder. False if none knows it.
bool script_frames_find_code(struct script_frames *frames, struct process *process,
                             const struct inspection *inspection, uint64_t address,
                             struct unwind_code *code);

// Likewise, about the caller of a frame in a sample that was taken at `time`.
enum unwind_verdict script_frames_find_caller(struct script_frames *frames, struct process *process,
                                              const struct inspection *inspection, uint64_t time,
                                              const struct unwind_query *query,
                                              struct unwind_frame *caller);

// Tells the runtimes which sample is about to be walked. `frames->held` must be that sample's.
void script_frames_begin(struct script_frames *frames, const struct inspection *inspection,
                         const struct event *event);
