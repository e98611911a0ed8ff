// What a binary's DWARF says about an address: the inlined calls, and each one's file and line.
#pragma once

#include "dwarf/names.h"
#include "elf/binary.h"

struct debug_info;

// `file` is the binary or its debug file, and `shared` a descriptor of its dwz file, or -1. All
// must outlive the result. Returns null if `file` is null or has no DWARF. Split units are not
// looked for if `binary` is null.
struct debug_info *debug_info_create(const struct binary *binary, struct elf_file *file,
                                     int shared);

// Takes null.
void debug_info_destroy(struct debug_info *info);

// The function that holds an address. What it points at lasts until the next search.
struct debug_function {
    const char *name; // null if unknown
    enum name_kind kind;
    uint64_t start, size; // of the piece that holds the address
    const char *file;     // null if unknown
    uint32_t line;
};

// Receives inlined calls, innermost first, and demangles for the DWARF reader.
struct call_sink {
    void (*add)(struct call_sink *sink, const struct debug_function *call);
    bool (*stays_mangled)(struct call_sink *sink, const char *name);
    name_demangler *demangle;
};

// Adds the inlined calls to `calls`, and describes the function that they are in.
struct debug_function debug_info_find(struct debug_info *info, uint64_t address,
                                      struct call_sink *calls);
