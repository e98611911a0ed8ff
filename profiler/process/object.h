// What a range of executable memory maps: a binary, or generated code. Processes that map the same
// file share one object. It is kept for a while after the last of them has exited, since the next
// process often runs the same program.
#pragma once

#include "base/map.h"
#include "elf/binary.h"
#include "process/mapped_file.h"

enum object_kind {
    OBJECT_BINARY,
    OBJECT_MISSING,   // seems to be a binary, but could not be opened
    OBJECT_GENERATED, // anonymous memory, a memfd, or any other file
};

struct object {
    enum object_kind kind;
    char *name;            // a binary's path, a memfd's name, or ""
    struct binary *binary; // of OBJECT_BINARY
    int failure;           // of OBJECT_MISSING: an errno
    uint32_t serial;       // never 0, and never used again

    // For the recorder, and freed with the object: each runtime's layout in the binary, or null;
    // and why one cannot be read.
    VECTOR(void *) runtime_layouts;
    char *runtime_problem;

    unsigned users; // the regions that map it
    uint64_t idle_since;
    uint64_t intact_time; // its binary had not been written over by then
    uint64_t written;     // the date that its file had then
};

struct objects {
    const struct debug_search *debug_search;
    struct map by_file;
    VECTOR(struct object *) displaced; // replaced in `by_file`, but still mapped
    struct object *anonymous, *vdso;
    uint32_t last_serial;
    bool has_generated; // some process has had generated code
    size_t held_descriptors, descriptor_budget;
    uint64_t opened; // binaries, in all
};

void objects_init(struct objects *objects, const struct debug_search *debug_search);
void objects_deinit(struct objects *objects);

// Whether objects_find will open a file by path, and so needs a current `file_access`.
bool objects_must_open(struct objects *objects, const struct mapping *mapping, uint64_t time);

// The object of a mapping, opened if it is new. Also gives its bias: an address in memory minus the
// binary's own address or, for anything else, the offset in the file. Add to its `users` to keep it
// past the next call.
struct object *objects_find(struct objects *objects, const struct mapper *mapper,
                            const struct mapping *mapping, uint64_t *bias);

// Likewise for a mapping of any part of a binary. Null for anything else.
struct object *objects_find_binary(struct objects *objects, const struct mapper *mapper,
                                   const struct mapping *mapping);

// Frees the objects that have had no users for 20 s.
void objects_sweep(struct objects *objects, uint64_t now);
