// Keeps a thread that spawns brief threads or processes from giving its samples away.
//
// When it switches between a parent and its child, the kernel saves time by swapping their events
// instead of stopping one and starting the other. So a child that soon ends takes the parent's
// progress towards its next sample with it. The kernel does not swap if the parent has an event
// that the child did not inherit. Such a guard makes each switch dearer, so only a thread that is
// seen to need one gets it, and only for as long as it does.
#pragma once

#include "base/map.h"
#include "sample/event.h"

// A zeroed one, with its counter set, is ready.
struct spawners {
    uint32_t counter_type;
    uint64_t counter_config;

    struct map births;  // of young threads, by tid
    struct map parents; // by tid
    uint64_t next_sweep;
};

void spawners_deinit(struct spawners *spawners);

// How long the event's thread has lived; UINT64_MAX may stand for more than 50 ms.
uint64_t spawners_age(const struct spawners *spawners, const struct event *event);

// Takes events in order of time.
void spawners_note(struct spawners *spawners, const struct event *event);
void spawners_sweep(struct spawners *spawners, uint64_t time);
