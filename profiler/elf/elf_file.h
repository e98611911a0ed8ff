// The sections of an ELF file, read and decompressed only as far as they are asked for.
//
// Nothing is mapped, and every read is followed by a check that the file has not changed. So a file
// that is cut or written over yields what was read before, and otherwise nothing.
#pragma once

#include <gelf.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "elf/stamp.h"

struct section {
    char *name;
    GElf_Shdr header;

    // Private.
    struct elf_file *file;
    bool is_open;
    uint64_t size;     // once decompressed
    uint8_t *bytes;    // address space for all of it, filled on demand
    bool *has_block;   // of a plain section
    uint64_t produced; // of a compressed one
    struct inflater *inflater;
};

struct elf_file {
    int descriptor;
    bool owns_descriptor;
    struct stamp stamp;
    int machine;
    size_t word_size; // 4 or 8
    VECTOR(struct section) sections;
};

// Borrows `descriptor`. `stamp` is what the file must still be like; null takes it as it is now.
// Returns null unless it is a little-endian ELF file.
struct elf_file *elf_file_create(int descriptor, const struct stamp *stamp);

// Likewise, but takes `descriptor`, which may be -1.
struct elf_file *elf_file_adopt(int descriptor);

// Takes null. Closes the descriptor if it was adopted.
void elf_file_destroy(struct elf_file *file);

// Lets go of the descriptor. What has been read so far stays available.
void elf_file_detach(struct elf_file *file);

// These give null if the section is absent or has no contents in this file. `file` may be null.
// Of several with one name the last is given: in a .dwo file, GCC puts each type unit in a
// .debug_info.dwo of its own, before the one that has the code's unit.
struct section *elf_file_section(struct elf_file *file, const char *name);
struct section *elf_file_section_at(struct elf_file *file, size_t index);

// All of the following take a null section as an empty one. What they return lasts as long as the
// file.
uint64_t section_size(struct section *section);

// Up to `size` bytes from `offset`: fewer at the section's end, and a failed cursor past it.
struct cursor section_read(struct section *section, uint64_t offset, uint64_t size);

static inline struct cursor section_read_all(struct section *section)
{
    return section_read(section, 0, UINT64_MAX);
}

// Like section_read, for a stretch that is only passed through: it lasts until `scratch` changes.
struct cursor section_skim(struct section *section, uint64_t offset, uint64_t size,
                           struct buffer *scratch);

// The string at `offset`, or null.
const char *section_text(struct section *section, uint64_t offset);

// Copies from an uncompressed section without keeping anything, for what is read only once.
bool section_copy(struct section *section, uint64_t offset, void *bytes, size_t size);
