// What naming needs to know about a processor.
#pragma once

#include "base/cursor.h"

// How a stub of the procedure linkage table says which function it calls.
struct stub_target {
    enum {
        STUB_UNKNOWN,
        STUB_SLOT,       // `value` is the address of a slot of the global offset table
        STUB_RELOCATION, // ... or the index of a relocation in .rela.plt
    } kind;
    uint64_t value;
};

struct elf_arch {
    int machine;         // EM_X86_64, ...
    char mapping_prefix; // starts mapping symbols, such as $x and $d
    uint32_t indirect_relocation;

    // Reads the stub at the start of `code`, which is at `address`, and moves past it. Always
    // moves. May be null.
    struct stub_target (*read_stub)(struct cursor *code, uint64_t address);

    // Where `code`, which is at `address`, goes if it is nothing but a jump; else 0. May be null.
    uint64_t (*read_jump)(struct cursor code, uint64_t address);
};

// Never null: an unknown processor has an entry with no functions.
const struct elf_arch *elf_arch_find(int machine);
