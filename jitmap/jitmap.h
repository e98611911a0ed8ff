// jitmap: which generated function was at an address, at a time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct jitmap;

struct jitmap_function {
    uint64_t start, size;
    uint64_t id; // never 0, and never used again within its map

    // When the map learnt that it was there. It is exact for a function from a jitdump file. A perf
    // map has no times, so there it is when the line was written, which can be long after.
    uint64_t time;
    bool has_exact_time;

    const char *name; // untrusted

    // From a jitdump file, or null.
    const void *code; // `size` bytes
    const void *eh_frame;
    size_t eh_frame_size;
    uint64_t eh_frame_address;
};

// The function at `address` at `time`, or null. Where nothing was known to be there then, it is the
// next function that a perf map put there, since maps may be written late; its `time` shows that.
// The answer holds up to but not including `*until`, which is later than `time`, and UINT64_MAX if
// no change is known. What it points at lasts until the map next changes.
const struct jitmap_function *jitmap_find(struct jitmap *map, uint64_t address, uint64_t time,
                                          uint64_t *until);

// The source line of an address in `function`, if a jitdump file gave it.
bool jitmap_find_line(const struct jitmap_function *function, uint64_t address, const char **file,
                      uint32_t *line);

// A number that differs whenever an answer of jitmap_find may have changed.
uint64_t jitmap_revision(const struct jitmap *map);

// Frees the functions that were wholly gone before `time`. Earlier times may no longer be asked
// for.
void jitmap_forget_before(struct jitmap *map, uint64_t time);
