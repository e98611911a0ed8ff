// The one way to read an ELF file. Sections are read and decompressed only as far as needed.
//
// Nothing is mapped, and every read is followed by a check that the file has not changed. So a file
// that is cut or written over yields what was read before, and otherwise nothing.
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"

// A file's size, modification time and start, which show whether it has been overwritten since.
struct file_stamp {
    struct stat status;
    uint64_t first_page_hash; // 0 unless that page holds a build ID
};

struct section {
    const char *name;
    GElf_Shdr header;

    // Private.
    struct elf_file *file;
    bool is_open;
    uint64_t size;     // once decompressed
    uint8_t *bytes;    // address space for all of it, filled on demand
    bool *has_block;   // of a plain section
    uint32_t reads;    // of a plain section
    uint64_t produced; // of a compressed one
    struct inflater *inflater;
};

struct elf_file {
    int descriptor;
    bool owns_descriptor;
    uint8_t *image; // instead of a descriptor
    struct file_stamp stamp;
    Elf *elf;                        // only for unwind/, which takes a libelf handle
    int type, machine;               // ET_DYN, EM_X86_64, ...
    size_t word_size;                // 4 or 8
    VECTOR(struct section) sections; // none if their headers are damaged
};

// Borrows `descriptor`. The file must still match `stamp`, unless that is null.
// Returns null unless it is a little-endian ELF file.
struct elf_file *elf_file_create(int descriptor, const struct file_stamp *stamp);

// Likewise, but takes `descriptor`, which may be -1.
struct elf_file *elf_file_adopt(int descriptor);

// Likewise, for a file in memory, which must outlive the result.
struct elf_file *elf_file_over(void *image, size_t size);

// Takes null. Closes the descriptor if it was adopted.
void elf_file_destroy(struct elf_file *file);

// Stops using the descriptor, and closes it if it was adopted. What has been read stays available.
void elf_file_detach(struct elf_file *file);

// A file that was only touched counts as unchanged if its build ID shows that it is.
// Unless `written` is null, it is set to the file's date.
bool file_stamp_matches(const struct file_stamp *stamp, int descriptor, uint64_t *written);

// Empty if there is none.
struct cursor elf_file_build_id(struct elf_file *file);

// Fails past the last program header.
bool elf_file_segment(struct elf_file *file, size_t index, GElf_Phdr *segment);

// MiniDebugInfo: an xz-compressed ELF file within `file`, with the symbols that .dynsym lacks.
struct elf_file *elf_file_open_mini_debug(struct elf_file *file);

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

// Like section_read, for bytes that are needed only once: they last until `scratch` changes.
struct cursor section_skim(struct section *section, uint64_t offset, uint64_t size,
                           struct buffer *scratch);

// A little-endian number of up to 8 bytes, or 0.
static inline uint64_t section_number(struct section *section, uint64_t offset, size_t size)
{
    struct cursor cursor = section_read(section, offset, size);
    return cursor_number(&cursor, size);
}

// The string at `offset`, or null.
const char *section_text(struct section *section, uint64_t offset);

// Copies from an uncompressed section without keeping anything, for what is read only once.
bool section_copy(struct section *section, uint64_t offset, void *bytes, size_t size);
