// Recognises oneDNN's kernel generators in memory, by their run-time type information.
//
// A generator derives from Xbyak::CodeArray, which holds the address and size of its code, and has
// a virtual method `name` that returns a constant. Nothing here depends on a version's offsets.
#pragma once

#include "base/map.h"
#include "runtime/remote.h"

// Where the binary that holds oneDNN is.
struct generator_library {
    uint64_t start, end;
    uint64_t tables_start, tables_end; // the part with its virtual tables
    uint64_t data_start, data_end;     // ... and with its variables
};

// Zero it, and set `library`.
struct generator_classes {
    struct generator_library library;
    struct map by_vtable; // private
};

struct generator {
    uint64_t address; // of its CodeArray
    uint64_t code, code_size;
    char name[128];
};

void generator_classes_deinit(struct generator_classes *classes);

static inline bool generator_may_be_vtable(const struct generator_classes *classes, uint64_t word)
{
    return word >= classes->library.tables_start && word < classes->library.tables_end;
}

// Whether the word `vtable`, found at `address`, is part of a live generator that has code.
bool generator_read(struct generator_classes *classes, struct remote *memory, uint64_t address,
                    uint64_t vtable, struct generator *generator);
