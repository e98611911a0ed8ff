// The function symbols of a binary, gathered from any number of ELF symbol tables.
#pragma once

#include "base/ranges.h"
#include "elf/elf_file.h"

struct function {
    const char *name; // as the linker knows it; lasts as long as the table it came from
    uint64_t start, size;
};

struct symbol_table;

// Reads .symtab and .dynsym of each file. The binary comes first; the others may be null. All must
// outlive the table.
struct symbol_table *symbol_table_create(struct elf_file *const *files, size_t count);
void symbol_table_destroy(struct symbol_table *table);

// Where a function is only a jump to a nameless one, gives that target the same name.
// That is how many kernels' vDSOs are compiled; in a library the target could be shared by anyone.
void symbol_table_follow_jumps(struct symbol_table *table);

// Of several names for one function, gives the one that a programmer would write.
bool symbol_table_find(struct symbol_table *table, uint64_t address, struct function *function);

// The indirect function whose resolver starts at `address`, or null.
const char *symbol_table_find_indirect(struct symbol_table *table, uint64_t address);

// The name of entry `index` of an ELF symbol table, or null.
const char *symbol_table_name_at(struct elf_file *file, struct section *symbols, size_t index);

// The address of a variable in .symtab, or 0. Knowing its section and size spares reading the names
// of nearly all others.
uint64_t symbol_table_find_variable(struct elf_file *file, const char *name, const char *section,
                                    size_t size);
