// Virtual threads. When one yields, its frames are frozen into chunks in the Java heap, and they
// are thawed a few at a time as it returns. The last thawed frame returns to a barrier, below the
// frame through which its carrier thread entered the continuation.
//
// The chunks change with each return, so they are copied while the sample is held.
#pragma once

#include <stdatomic.h>

#include "runtime/demand.h"
#include "runtime/hotspot/step.h"
#include "runtime/runtime.h"

// Zero it.
struct hotspot_continuations {
    struct demand demand;

    // The frozen frames of the sample at hand, leaf first, if its walk has passed the barrier.
    // Their stack and frame pointers are for hotspot_frozen_word.
    VECTOR(struct unwind_frame) frozen;
    uint64_t entry_pc; // in the native method that enters a continuation

    // Private.
    struct hotspot_chunk_layout {
        uint32_t tail, parent, sp, bottom, size, argument_size, stack;
        bool is_compressed;
        uint32_t shift;
        uint64_t base;
    } layout;
    _Atomic uint64_t entries[4096]; // each carrier's last entry frame, by tid, wrapping around
    uint64_t first_method;          // of every continuation
    int tid;
    struct buffer held;
    uint64_t top_pcs[2];
    size_t top_count;
};

void hotspot_continuations_deinit(struct hotspot_continuations *all);

// While the thread is held: copies its chunks to `out`.
void hotspot_continuations_read(const struct hotspot_continuations *all,
                                const struct hotspot_processor *processor, struct remote *memory,
                                const struct runtime_thread *thread, struct buffer *out);

// Before each walk. `held` is that copy, or is empty.
void hotspot_continuations_begin(struct hotspot_continuations *all, int tid,
                                 const struct buffer *held);

// Asked first at each frame in the code cache. It takes the step from the barrier, and no other.
enum unwind_verdict hotspot_continuations_find_caller(struct hotspot_continuations *all,
                                                      const struct hotspot_step *step);

// The `read_stack` of the frozen frames. Its context is a `struct hotspot_continuations`.
bool hotspot_frozen_word(void *all, uint64_t address, uint64_t *word);
