// Finds the tables of Go's runtime in a binary that has no symbols.
//
// The runtime's `moduledata` is the only thing that points at all of them: a linker may merge the
// function table into another section, and from Go 1.26 the table does not say where the code is.
#pragma once

#include "elf/elf_file.h"

// A place in the binary. `section` is null if there is none.
struct go_place {
    struct section *section;
    uint64_t offset;
};

struct go_module {
    bool is_before_1_20; // which added fields to the module, to functions and to inlined calls
    uint8_t pc_quantum;  // the unit of distances in code
    uint64_t text;       // the address that functions are counted from
    uint64_t function_count;
    struct go_place names, units, files, pc_values, functions, function_data;
};

// Reads the layouts of Go 1.18 and later.
bool go_module_find(struct elf_file *binary, struct go_module *module);

static inline struct cursor go_place_read(struct go_place place, uint64_t offset, uint64_t size)
{
    return section_read(place.section, place.offset + offset, size);
}
