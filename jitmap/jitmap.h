// jitmap: which generated function was at an address, at a time.
//
// A map describes one address space. Feed it the bytes of the perf maps and jitdump files that the
// process writes, in pieces of any size, and ask it about any time, in any order:
//
//     struct jitmap *map = jitmap_create();
//     struct jitmap_parser *parser = jitmap_parser_create(map, &jitmap_perf_map, &rejected);
//     jitmap_parse(parser, "7f00 40 kernel\n", 15, now);
//     const struct jitmap_function *function = jitmap_find(map, 0x7f10, now, &until);
//
// Each byte belongs to the function that was put there last, so a function that is partly
// overwritten keeps the rest. Where a jitdump file and a perf map both describe code, the jitdump
// file wins, and the perf map fills in past the point that the jitdump file has reached.
//
// Times are nanoseconds of CLOCK_MONOTONIC. The library opens no file and prints nothing. What
// returns a pointer returns null for lack of memory; what returns an int returns 0 or -ENOMEM,
// after which the map lacks some names but is sound. A map, its parsers and the maps forked from it
// are for one thread at a time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What goes past one of these limits is rejected.
#define JITMAP_MAX_LINE_SIZE ((size_t)64 << 10)   // a line of a perf map, or any name
#define JITMAP_MAX_RECORD_SIZE ((size_t)64 << 20) // a record of a jitdump file
#define JITMAP_MAX_MEMORY ((size_t)1 << 30)       // the functions that one map holds at once

// ---- Maps ----

struct jitmap;

struct jitmap *jitmap_create(void);

// The map of a child that was forked at `time`. It starts with what `parent` had then, even if the
// parent learns of that later. Nothing is copied, and the two may be destroyed in either order.
struct jitmap *jitmap_fork(struct jitmap *parent, uint64_t time);

// Takes null. Destroy its parsers first.
void jitmap_destroy(struct jitmap *map);

// Ends the names in [start, end) at `time`, as when something else is mapped there.
int jitmap_end_range(struct jitmap *map, uint64_t start, uint64_t end, uint64_t time);

// ---- Parsing files ----

extern const struct jitmap_format jitmap_perf_map; // lines of "START SIZE name", in hexadecimal
extern const struct jitmap_format jitmap_jitdump;

// Parses one file, from its start or, for a perf map, from the start of any line.
struct jitmap_parser;

// It adds each line or record that it rejects to `*rejected`. The rest of a jitdump file whose
// records can no longer be told apart counts as one.
struct jitmap_parser *jitmap_parser_create(struct jitmap *map, const struct jitmap_format *format,
                                           uint64_t *rejected);

// Takes null.
void jitmap_parser_destroy(struct jitmap_parser *parser);

// The times in a jitdump file count nanoseconds or the processor's cycles, and its header is not
// always right about which. A time is accepted if, read one way or the other, it lies between
// `earliest` and the writing of its record.
struct jitmap_clock {
    uint64_t earliest;
    uint64_t time, cycles;        // read at the same moment
    double nanoseconds_per_cycle; // 0 if there is no such counter
    uint32_t uncertainty;         // of the time that comes with a perf map's bytes
};

void jitmap_parser_set_clock(struct jitmap_parser *parser, const struct jitmap_clock *clock);

// Takes the file's next bytes, which were written at `time`. A line or record that they leave
// unfinished waits for its end.
int jitmap_parse(struct jitmap_parser *parser, const void *bytes, size_t size, uint64_t time);

// Tells that the writer is gone. An unfinished record is rejected. So is a last line without a line
// break if it stops at a multiple of 4 KiB, where a buffer that was never flushed would cut it.
int jitmap_parse_end(struct jitmap_parser *parser);

// ---- Lookups ----

struct jitmap_function {
    uint64_t start, size;
    uint64_t id; // never 0, and never used again within its map

    // From when it is known to be there. It is exact for a function from a jitdump file. A perf
    // map has no times, so there it is when the line was written, which can be long after.
    uint64_t time;
    bool has_exact_time;
    uint32_t uncertainty; // its line may have been written up to this long before `time`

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

// Whether it has never had a function, of its own or inherited.
bool jitmap_is_empty(const struct jitmap *map);

// A number that differs whenever an answer of jitmap_find may have changed.
uint64_t jitmap_revision(const struct jitmap *map);

// Frees the functions that were wholly gone before `time`. Earlier times may no longer be asked
// for. It waits until enough has been added to pay for the search, so it may be called often.
void jitmap_forget_before(struct jitmap *map, uint64_t time);
