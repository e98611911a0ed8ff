// Decides on which CPUs samples are held. Waking a holder costs each sample there some
// microseconds, so a CPU has one only while the inspector wants some of what is sampled on it.
//
// For the ring reader's thread.
#pragma once

#include "sample/attach.h"

struct holding {
    const struct plan *plan;
    struct attachment *attachment;
    int alert; // see holder_create

    // Private.
    VECTOR(struct held_cpu) cpus; // by ring
    size_t inspected;
};

void holding_init(struct holding *holding, const struct plan *plan, struct attachment *attachment,
                  int alert);
void holding_deinit(struct holding *holding);

// Tells how many processes the inspector wants, and whether one of them is new.
void holding_set_inspected(struct holding *holding, size_t processes, bool has_new);

// Gives a sample what its holder read. Call it for each ring's samples in order.
void holding_take_sample(struct holding *holding, struct event *sample);

// The latest time, up to `now`, whose samples no holder is still working on.
uint64_t holding_horizon(const struct holding *holding, uint64_t now);

// Whether a holder waits on that ring, so that no other thread may.
bool holding_has_ring(const struct holding *holding, size_t ring);
bool holding_has_all_rings(const struct holding *holding);
