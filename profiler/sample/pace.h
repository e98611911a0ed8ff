// Decides whether events may wait, at a rate so low that waking for them is most of their cost.
//
// What vanishes cannot wait: a file that has yet to be opened, a cgroup that has yet to be named,
// and the memory of a process that generates code or runs a script. A build that
// starts the same few programs again and again brings none of that, and nor does a service that has
// warmed up.
#pragma once

#include "sample/event.h"

// Zero it, and set the first field.
struct pace {
    uint64_t delay; // 0 if nothing may wait

    // Private.
    uint64_t brisk_until;
    struct pace_sighting {
        uint64_t key, time;
    } files[1024], cgroups[256]; // by key, wrapping around
};

// Takes an event about processes, and returns whether it must be handed over at once.
bool pace_note_event(struct pace *pace, const struct event *event);

// Likewise for a thread's first sample, while events may wait.
bool pace_note_thread(struct pace *pace, const struct event *sample);

// Tells that a process has turned out to need holding, as the next ones then may.
void pace_note_inspected(struct pace *pace, uint64_t time);

// How long samples may wait at `time`, though they are wanted promptly; 0 if they may not.
uint64_t pace_delay(const struct pace *pace, uint64_t time);
