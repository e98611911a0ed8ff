// What was where, and when. The collector moves and frees code and closures, and their addresses
// are then used again, so what is read some milliseconds after a sample may not be what it ran.
//
// Something that was found both before and after a sample was there at the sample. So a held thread
// need wait only for what is new, and the rest is checked afterwards, once for many samples.
//
// Even that is too much for every frame of a deep stack. So for a while after a check, a caller's
// frame that has the same closure and the same code is taken to be the same. That ends for good as
// soon as any check finds that both addresses of such a pair have been used again.
#pragma once

#include "runtime/v8/code.h"

// The words of a frame that say what it runs.
struct v8_subject {
    enum {
        V8_BYTECODE,     // `address` is bytecode, and `object` a closure
        V8_MACHINE_CODE, // `address` is the code's start, and `object` a closure or 0
        V8_REGEXP,       // `address` is the code's start, and `object` its argument
        V8_WASM,         // `object` is a WasmCode
    } kind;
    uint64_t address, object;
    bool is_caller; // of another function of the script
};

// A zeroed one is empty. It points into the heap's arena.
struct v8_history {
    struct map sightings; // by subject
    bool reuses_pairs;
    uint64_t surprises; // how often a subject was new, had gone, or could not be named
};

// Keeps `reuses_pairs`.
void v8_history_forget(struct v8_history *history);

// While the thread is held at `time`. What it returns is probably right, and may be null.
struct v8_code *v8_history_note(struct v8_history *history, struct v8_heap *heap,
                                struct v8_subject subject, uint64_t time);

// The machine code that was last seen to start at an address, or null. It reads nothing.
const struct v8_code *v8_history_latest(const struct v8_history *history, uint64_t start);

// Afterwards, at `now`: what the subject was at `time`, or null if that cannot be known.
struct v8_code *v8_history_recall(struct v8_history *history, struct v8_heap *heap,
                                  struct v8_subject subject, uint64_t time, uint64_t now);
