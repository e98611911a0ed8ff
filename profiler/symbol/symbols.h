// From an address in native or kernel code to its function, inlined calls, file and line.
//
// Tables are loaded when first needed. Each handle is for one thread at a time.
#pragma once

#include "elf/binary.h"
#include "symbol/call_list.h"

// `calls` lasts until the next search with the same handle, and all text as long as the handle.
struct symbol {
    // Innermost first. The last is the function that holds the code; the others were inlined. Each
    // call's file and line say where in it the address lies.
    const struct symbol_call *calls;
    size_t count;

    uint64_t start, size; // of that last function
    const char *module;   // for kernel code outside the kernel's image: the module, or "bpf"
};

struct symbols;

// `binary` must outlive the result. Uses only what is safe on any thread.
struct symbols *symbols_create(struct binary *binary);

// For a file that is no binary's, and has all that there is to know. Takes `file`.
struct symbols *symbols_create_from(struct elf_file *file);
void symbols_destroy(struct symbols *symbols);

// `address` is the binary's own. Returns false if it has no name.
bool symbols_find(struct symbols *symbols, uint64_t address, struct symbol *symbol);

// Whether the last search had to do without a debug file that is still being downloaded.
bool symbols_are_provisional(const struct symbols *symbols);

struct kernel_symbols;

struct kernel_symbols *kernel_symbols_create(void);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address, struct symbol *symbol);

// Whether the kernel hides its addresses from this user, so that nothing can be named.
bool kernel_symbols_are_hidden(const struct kernel_symbols *symbols);
