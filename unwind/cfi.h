// One section of call-frame information, interpreted by libdw.
#pragma once

#include <elfutils/libdw.h>

#include "arch.h"

// Zeroed, it covers no address.
struct unwind_cfi {
    Dwarf_CFI *table;

    // The section as it is in memory or in the file. `data` is null if it has no header there.
    Elf *elf;
    Elf_Data *data;
    uint64_t address;
    bool is_eh_frame;
    Elf_Data *header; // `.eh_frame_hdr`, or null
    uint64_t header_address;

    // Private: what `table` was made from.
    void *wrapper; // an ELF file in memory that holds only the section
    Dwarf *dwarf;
};

// These two read only that section of `elf`, which must outlive `*cfi`.
void unwind_cfi_open_eh_frame(struct unwind_cfi *cfi, Elf *elf);
void unwind_cfi_open_debug_frame(struct unwind_cfi *cfi, Elf *elf, const struct unwind_arch *arch);

// Copies a bare `.eh_frame`, whose relative pointers assume that it is at `address`.
void unwind_cfi_open_bytes(struct unwind_cfi *cfi, const void *bytes, size_t size, uint64_t address,
                           const struct unwind_arch *arch);

void unwind_cfi_close(struct unwind_cfi *cfi);

// Returns the address up to which the rule holds, or 0 if `address` is not covered.
uint64_t unwind_cfi_find_rule(const struct unwind_cfi *cfi, const struct unwind_arch *arch,
                              uint64_t address, struct unwind_rule *rule);

// Whether the function at [start, end) sets up a frame and never takes it down again.
bool unwind_cfi_lacks_epilogue(const struct unwind_cfi *cfi, uint64_t start, uint64_t end);

// The first section of that name that has contents; null if there is none, or it is over 1 GiB.
Elf_Scn *unwind_find_section(Elf *elf, const char *name);
