// Where LuaJIT 2.1 on x86-64, with 64-bit references (GC64), keeps what is read.
//
// A proto is a function's code, and a closure is a value that runs one. A cframe is the native
// frame of one call of the VM, which the interpreter and its traces share.
#pragma once

#include "base/error.h"
#include "elf/elf_file.h"

// What all versions share. The script `derive` takes it from the source.
enum {
#include "runtime/luajit/layout.inc"
};

// What differs between builds, which is taken from the interpreter's own instructions.
struct luajit_layout {
    uint64_t vm, vm_size; // the interpreter's code

    // Offsets from the global state. A register points at `dispatch` while the VM runs.
    uint32_t dispatch, current_thread, trace_base;
    uint32_t traces; // 0 in a build without the compiler
};

// As `recognize` of a runtime.
struct luajit_layout *luajit_layout_find(struct elf_file *binary, struct error *error);

static inline bool luajit_is_in_vm(const struct luajit_layout *layout, uint64_t address)
{
    return address - layout->vm < layout->vm_size;
}

// The object that a value of that type refers to, or 0 for a value of another type.
static inline uint64_t luajit_object(uint64_t value, unsigned type)
{
    return ~value >> 47 == type ? value & ((UINT64_C(1) << 47) - 1) : 0;
}
