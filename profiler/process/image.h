// What executable memory is made of. Processes that map the same file share one image, which is
// kept for a while after the last of them has gone, since the next one often runs the same program.
#pragma once

#include "base/map.h"
#include "process/binary.h"
#include "process/jit_runtime.h"
#include "process/object.h"

enum image_kind {
    IMAGE_BINARY,
    IMAGE_MISSING,   // seems to be a binary, but could not be opened
    IMAGE_GENERATED, // anonymous memory, a memfd, or any other file
};

struct image {
    enum image_kind kind;
    char *name;               // a binary's path, a memfd's name, or ""
    struct object *object;    // of IMAGE_BINARY
    enum jit_runtime runtime; // that the binary belongs to
    int failure;              // of IMAGE_MISSING: an errno
    uint32_t serial;          // never 0, and never used again

    unsigned users;
    uint64_t idle_since;
};

struct images {
    const struct debug_search *debug_search;
    struct map by_file;
    VECTOR(struct image *) displaced; // from `by_file`, and waiting for their users to go
    struct image *anonymous, *vdso;
    uint32_t last_serial;
    bool has_generated; // some process has had generated code
    size_t held_descriptors, descriptor_budget;
};

void images_init(struct images *images, const struct debug_search *debug_search);
void images_deinit(struct images *images);

// Whether images_find will open a file by the mapping's path, and so needs a true viewpoint.
bool images_must_open(const struct images *images, const struct mapping *mapping);

// The image of a mapping, opened if it is new. Also gives its bias: an address in memory minus the
// binary's own address or, for anything else, the offset in the file. Add to its `users` to keep it
// past the next call.
struct image *images_find(struct images *images, const struct mapper *mapper,
                          const struct mapping *mapping, uint64_t *bias);

// Likewise for a mapping of any part of a binary. Null for anything else.
struct image *images_find_binary(struct images *images, const struct mapper *mapper,
                                 const struct mapping *mapping);

// Frees the images that have had no users for long.
void images_sweep(struct images *images, uint64_t now);

// Whether images_find would first let go of idle binaries, for the sake of their descriptors.
bool images_must_make_room(const struct images *images, const struct mapping *mapping);
