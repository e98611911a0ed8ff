// A file that a runtime writes, seen as a history of pieces: which bytes came when.
//
// Each look at the file adds a piece for what is new. Small pieces are copied there and then, since
// some writers soon start the file afresh.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

// What is known of the time of a write. A zeroed one knows nothing.
struct jit_write_time {
    uint64_t earliest;
    bool is_exact;
};

struct jit_piece {
    uint64_t offset, size;   // a piece at offset 0 starts the file afresh, and may be empty
    uint64_t earliest, time; // by when its first and its last byte were written
    struct jit_write_time first_write;
    uint64_t modified; // its last write came no earlier
    uint8_t *bytes;    // or null, if they are to be read from the file
};

// A zeroed one with a descriptor is ready for its first look.
struct jit_tail {
    int descriptor; // -1 while it is closed
    uint64_t size, fingerprint;
    uint64_t look_start, look_time;  // when the last look began and ended
    VECTOR(struct jit_piece) pieces; // oldest first
    size_t taken;                    // how many of them have been handed out
};

void jit_tail_deinit(struct jit_tail *tail);

// Notes what has been written since the last look, and tells appending from rewriting.
void jit_tail_look(struct jit_tail *tail, struct jit_write_time first_write);

// Hands out the next piece. The caller frees its bytes.
bool jit_tail_take(struct jit_tail *tail, struct jit_piece *piece);

// Drops the pieces up to `time`, and lets the rest be taken again.
void jit_tail_rewind(struct jit_tail *tail, uint64_t time);

// Closes the file, and merges its pieces into one for when it is opened again.
void jit_tail_close(struct jit_tail *tail);
