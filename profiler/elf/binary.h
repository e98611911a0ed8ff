// An ELF binary that some process has mapped, held open so that it outlives its path.
//
// One binary serves every process that maps the file. Its public fields never change, so any thread
// may read them. A `const struct binary *` allows only what is safe on any thread; the rest belongs
// to the thread that walks stacks.
#pragma once

#include <stdatomic.h>

#include "base/file_access.h"
#include "base/vector.h"
#include "elf/elf_file.h"
#include "unwind/unwind.h"

// Where to look for debug files, beyond the usual places.
struct debug_search {
    VECTOR(const char *) directories; // the user's own, so they are read as the user
    bool use_debuginfod;
};

struct binary_segment {
    uint64_t offset, address, size;
};

struct binary {
    char *path;                 // as the process that mapped it saw it, or "[vdso]"
    struct file_access *access; // the root directory and user of that process
    int descriptor;             // shared between threads, so read it only by offset
    struct file_stamp stamp;    // when it was opened
    int machine;                // EM_X86_64, ...
    uint8_t build_id[64];
    size_t build_id_size; // may be 0
    const struct debug_search *debug_search;
    VECTOR(struct binary_segment) segments, all_segments; // the executable ones, and all loaded

    // What the symbolizer thread has loaded, to be freed with the binary.
    struct symbols *symbols;
    void (*destroy_symbols)(struct symbols *symbols);

    // See debug_search.h.
    atomic_int search_state;
    int debug_descriptor, shared_descriptor;

    // For the thread that walks stacks; see frame_tables.h.
    struct elf_file *file, *debug_file;
    struct unwind_tables *tables;
    bool awaits_debug_file;

    atomic_uint references;
};

// Takes `descriptor`, which may be -1, and retains `access`. Returns null unless the file is an
// executable or a shared library. `debug_search` must outlive the binary.
struct binary *binary_create(int descriptor, const char *path, struct file_access *access,
                             const struct debug_search *debug_search);

// Both take null, and are safe on any thread.
struct binary *binary_retain(struct binary *binary);
void binary_release(struct binary *binary);

// The binary's own address for the start of a mapping of `size` bytes from file offset `offset`.
// Fails if that holds none of its code.
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t size,
                       uint64_t *address);

// Copies code from the file, by the binary's own addresses, and returns how much there was.
size_t binary_read_code(const struct binary *binary, uint64_t address, void *bytes, size_t size);

// The build ID in hexadecimal, or "". The caller frees it.
char *binary_build_id_text(const struct binary *binary);
