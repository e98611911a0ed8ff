// From a name to a symbol of a binary. Values are the binary's own addresses, or for thread-local
// variables offsets in its block.
#pragma once

#include "elf/elf_file.h"

// The value of a symbol that the binary exports, or 0. It goes by the hash table, so it is quick.
uint64_t symbol_lookup_exported(struct elf_file *file, const char *name);

// Calls `visit` for each defined symbol whose name starts with `prefix`. It reads the whole of
// .symtab or, without that, of .dynsym.
void symbol_lookup_each(struct elf_file *file, const char *prefix,
                        void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                        void *context);

// Either way. 0 if there is none.
uint64_t symbol_lookup(struct elf_file *file, const char *name);

// Up to `size` bytes of what the file has at one of its addresses.
struct cursor symbol_lookup_bytes(struct elf_file *file, uint64_t address, uint64_t size);
