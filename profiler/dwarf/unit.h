// DWARF 2 to 5: units, their entries, and the few attributes that naming needs.
//
// libdw reads or inflates every section whole before it answers, unless it may map the file, and
// opens split and shared files by itself. This DWARF reader touches only the units that are asked
// for, and only in the files that it is given.
#pragma once

#include <dwarf.h>

#include "base/map.h"
#include "base/ranges.h"
#include "dwarf/form.h"

struct dwarf_file {
    struct elf_file *elf; // borrowed
    struct section *info, *abbreviations, *strings, *string_offsets, *line_strings, *lines,
        *addresses, *ranges, *range_lists;
    struct dwarf_file *shared; // where dwz moved entries and strings; may be null

    // Private.
    struct ranges unit_extents; // in .debug_info, as far as references have led
    struct map units;           // by offset
};

enum dwarf_attribute {
    ATTRIBUTE_IGNORED,
    ATTRIBUTE_NAME,
    ATTRIBUTE_LINKAGE_NAME,
    ATTRIBUTE_ORIGIN, // the abstract instance or the declaration
    ATTRIBUTE_LOW_PC,
    ATTRIBUTE_HIGH_PC,
    ATTRIBUTE_RANGES,
    ATTRIBUTE_CALL_FILE,
    ATTRIBUTE_CALL_LINE,
    ATTRIBUTE_LANGUAGE,
    ATTRIBUTE_LINES,
    ATTRIBUTE_DIRECTORY,
    ATTRIBUTE_SPLIT_NAME,
    ATTRIBUTE_SPLIT_ID,
    ATTRIBUTE_SPLIT_RANGES_BASE,
    ATTRIBUTE_ADDRESSES_BASE,
    ATTRIBUTE_STRING_OFFSETS_BASE,
    ATTRIBUTE_RANGE_LISTS_BASE,
    ATTRIBUTE_COUNT,
};

struct dwarf_entry {
    uint32_t tag; // 0 at the end of a list of children
    bool has_children;
    struct dwarf_value values[ATTRIBUTE_COUNT];
};

// Where a split unit's parts of the sections begin. All are 0 except in a .dwp file.
struct dwarf_contribution {
    uint64_t abbreviations, string_offsets, range_lists;
};

// A namespace, a type, a function or an inlined call.
struct dwarf_scope {
    uint32_t offset; // of its entry, within the unit
    uint32_t parent; // 0 for none
    uint32_t depth;
};

struct dwarf_abbreviation {
    uint32_t tag;
    bool has_children;
    uint32_t first_field, field_count;
    uint32_t skipped; // bytes after the last field
};

// Attributes that are of no interest have no field if their size is fixed.
struct dwarf_field {
    uint32_t attribute, form;
    uint32_t skipped; // bytes before it
    uint64_t constant;
};

struct dwarf_unit {
    struct dwarf_file *file;
    uint64_t offset, size; // with the header
    uint32_t header_size;
    struct dwarf_encoding encoding;
    struct dwarf_entry root;
    uint64_t split_id;
    struct dwarf_unit *skeleton; // of a split unit; otherwise the unit itself
    uint64_t string_offsets_base, range_lists_base;

    // Filled by scope.c, when first needed.
    VECTOR(struct dwarf_scope) scopes; // in order of offset; the first stands for the unit
    struct ranges code;                // of scopes

    // Private.
    uint64_t next_abbreviation;
    struct map abbreviation_numbers; // from a code to 1 + an index
    VECTOR(struct dwarf_abbreviation) abbreviations;
    VECTOR(struct dwarf_field) fields;
};

// `suffix` is "" or ".dwo". `elf` may be null, and must outlive the file.
void dwarf_file_init(struct dwarf_file *file, struct elf_file *elf, const char *suffix);
void dwarf_file_deinit(struct dwarf_file *file);

// Where the unit after the one at `offset` begins, or 0 if none is at `offset`.
uint64_t dwarf_file_next_unit(struct dwarf_file *file, uint64_t offset);

// The unit at `offset`, which the file keeps, or null. `contribution` may be null.
struct dwarf_unit *dwarf_file_unit(struct dwarf_file *file, uint64_t offset,
                                   const struct dwarf_contribution *contribution);

// A unit that the file does not keep. It needs dwarf_unit_deinit even after a failure.
bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset,
                     const struct dwarf_contribution *contribution);
void dwarf_unit_deinit(struct dwarf_unit *unit);

// Reads the entry at the cursor, which is over the unit's bytes, and moves past it.
bool dwarf_unit_read(struct dwarf_unit *unit, struct cursor *cursor, struct dwarf_entry *entry);
bool dwarf_unit_read_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *entry);

// The unit that a reference leads to, or null, and the offset within it.
struct dwarf_unit *dwarf_unit_follow(struct dwarf_unit *unit, struct dwarf_value reference,
                                     uint64_t *offset);
