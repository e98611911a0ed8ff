// What differs between processors: where an interpreted frame keeps things, and the instructions
// with which frames are made and removed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hotspot_blob;
struct hotspot_codelet;
struct hotspot_interpreter_state;
struct hotspot_step;

struct hotspot_processor {
    int machine; // EM_X86_64, ...

    // By their DWARF numbers: the method that is being entered, and the current bytecode.
    unsigned method_register, bytecode_register;

    // The word of an interpreted frame that has the constant pool's cache, from Java 11.
    int pool_cache_slot;

    // The address in a reference of 64 bits, which generational ZGC shifts over its colors.
    uint64_t (*uncolor)(uint64_t reference);

    // In an entry of the interpreter: the offset of the last instruction before its frame leads to
    // the caller, or 0 if it makes no frame.
    uint32_t (*find_link)(const struct hotspot_codelet *entry);

    // Whether the frame has been given up by the instruction at that offset.
    bool (*has_left)(const struct hotspot_codelet *codelet, uint32_t offset);

    // The offset of the first epilogue in some of a compiled method's code, or else `size`.
    size_t (*find_epilogue)(const uint8_t *code, size_t size, uint32_t frame_size);

    // The rest find a frame's caller, or fail. They know the code that HotSpot usually makes, and
    // take only a caller that Java code can return to.

    // In the interpreter, in any phase but HOTSPOT_RUNNING.
    bool (*leave_interpreter)(const struct hotspot_step *step,
                              struct hotspot_interpreter_state state);

    // At an instruction of a compiled method, its prologue and epilogues included.
    bool (*leave_method)(const struct hotspot_step *step, const struct hotspot_blob *blob);

    bool (*leave_adapter)(const struct hotspot_step *step, uint64_t start);

    // In code that makes no frame.
    bool (*leave_frameless)(const struct hotspot_step *step);

    // In a HOTSPOT_THROWER that has this many bytes on the stack.
    bool (*leave_thrower)(const struct hotspot_step *step, uint32_t size);
};

extern const struct hotspot_processor hotspot_x86_64, hotspot_aarch64;
