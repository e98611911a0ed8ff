// Fits what was asked for to what this kernel and this user allow: the attributes of the events,
// the rings, and how much stack each sample can carry.
#pragma once

#include "base/vector.h"
#include "sample/ring.h"
#include "sample/sampling.h"

// One kind of event, with a ring for it on each online CPU.
struct channel {
    struct perf_event_attr attributes;
    VECTOR(struct ring) rings;
};

// What a hardware counter needs on one CPU.
struct counter_variant {
    uint64_t config;
    uint8_t precise_ip;
    bool exclude_guest;
};

struct plan {
    struct sampler_setup setup;
    struct inspector inspector;
    uint64_t delay;
    uint64_t rest; // after emptying the rings, the reader need not listen to them for this long
    struct channel samples;                  // and all other records
    struct channel switch_stacks;            // has rings only if `setup.has_switch_stacks`
    VECTOR(struct counter_variant) variants; // for each ring, if the counter is in hardware
};

// Leaves something to deinit even when it fails.
bool plan_init(struct plan *plan, const struct sampler_options *options, struct error *error);
void plan_deinit(struct plan *plan);

// The attributes of the event that samples into the ring with this index.
struct perf_event_attr plan_sampling_attributes(const struct plan *plan, size_t ring);
