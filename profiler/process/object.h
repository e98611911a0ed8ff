// An ELF binary that some process has mapped, held open so that it outlives its path.
//
// One object serves every process that maps the file. Its public fields never change, so any thread
// may read them. A `const struct object *` allows only what is safe on any thread; the rest belongs
// to the thread that walks stacks.
#pragma once

#include <stdatomic.h>

#include "base/vector.h"
#include "process/stamp.h"
#include "process/viewpoint.h"
#include "unwind/unwind.h"

// Where to look for debug files, beyond the usual places.
struct debug_search {
    VECTOR(const char *) directories; // the user's own, so they are read as the user
    bool use_debuginfod;
};

struct object_segment {
    uint64_t offset, address, size;
};

struct object {
    char *path;                  // as the process that mapped it saw it, or "[vdso]"
    struct viewpoint *viewpoint; // that process's
    int descriptor;              // shared between threads, so read it only by offset
    struct stamp stamp;          // when it was opened
    int machine;                 // EM_X86_64, ...
    uint8_t build_id[64];
    size_t build_id_size; // may be 0
    const struct debug_search *debug_search;
    VECTOR(struct object_segment) segments, all_segments; // the executable ones, and all loaded

    // For the thread that names addresses: what it has loaded, to be freed with the object.
    void *symbols;
    void (*destroy_symbols)(void *symbols);

    // Private.
    atomic_uint references;
    Elf *elf, *debug_elf;
    int debug_descriptor;
    struct unwind_tables *tables;
};

// Takes `descriptor`, and retains `viewpoint`. Returns null unless the file is an executable or a
// shared library. `debug_search` must outlive the object.
struct object *object_create(int descriptor, const char *path, struct viewpoint *viewpoint,
                             const struct debug_search *debug_search);

// Both take null, and are safe on any thread.
struct object *object_retain(struct object *object);
void object_release(struct object *object);

// False once the file has been written over, so that nothing more may be read from it.
bool object_is_intact(const struct object *object);

// The binary's own address for the start of a mapping of `size` bytes from file offset `offset`.
// Fails if that holds none of its code.
bool object_address_of(const struct object *object, uint64_t offset, uint64_t size,
                       uint64_t *address);

// Copies code from the file, by the binary's own addresses, and returns how much there was.
size_t object_read_code(const struct object *object, uint64_t address, void *bytes, size_t size);

// The build ID in hexadecimal, or "". The caller frees it.
char *object_build_id_text(const struct object *object);

struct unwind_tables *object_tables(struct object *object);
