// Where a JVM keeps things, from the tables that it exports for debuggers (vmStructs).
#pragma once

#include "base/error.h"
#include "elf/elf_file.h"
#include "runtime/remote.h"

// A table is an array of entries, which exported variables describe. These are their addresses.
struct hotspot_table {
    uint64_t entries, stride;
    uint64_t type_offset, name_offset, value_offset;
    uint64_t address_offset; // for a static field
};

// Each is 0 if this version lacks it, or the binary is stripped.
struct hotspot_variables {
#define VARIABLE(member, symbol) uint64_t member;
#include "runtime/hotspot/variables.inc"
#undef VARIABLE
};

// What is known from libjvm.so alone. Addresses are the binary's own.
struct hotspot_binary {
    unsigned version; // of Java: 8, 11, ...
    const struct hotspot_processor *processor;
    struct hotspot_table fields, types;
    struct hotspot_variables variables;
};

// Offsets of fields, addresses of static ones, and sizes of types.
struct hotspot_layout {
#define FIELD(member, first, last, ...) uint64_t member;
#include "runtime/hotspot/fields.inc"
#undef FIELD
};

// Null unless it is a HotSpot that can be read. Sets `error` if it is another HotSpot.
// `processor` is null for one that is not known.
struct hotspot_binary *hotspot_binary_find(struct elf_file *file,
                                           const struct hotspot_processor *processor,
                                           struct error *error);

// The tables are filled in as the library is loaded, so they are read from the process. Fails if
// they lack anything that this version should have.
bool hotspot_layout_read(struct hotspot_layout *layout, const struct hotspot_binary *binary,
                         uint64_t bias, struct remote *memory);
