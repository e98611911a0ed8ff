// Where one version of PHP keeps what is read. layouts.inc has the values, which the script
// `derive` takes from each version's headers.
#pragma once

#include "base/error.h"
#include "elf/elf_file.h"

// Offsets in bytes, except for the values `type_*` and the masks `info_top`, `flag_*` and
// `string_permanent`. An opline is one instruction of PHP's virtual machine.
struct php_layout {
    uint32_t major, minor, api;

    uint32_t globals_frame, globals_fiber, fiber_bottom;
    uint32_t frame_opline, frame_function, frame_this, frame_info, frame_previous;
    uint32_t info_top; // the frame was called from C

    uint32_t function_type, function_flags, function_name, function_class;
    uint32_t function_oplines, function_opline_count, function_file, function_first_line,
        function_last_line;
    uint32_t type_internal, type_user, type_eval;
    uint32_t flag_trampoline, flag_closure, flag_immutable;
    uint32_t opline_size, opline_line;

    uint32_t type_string, class_name;
    uint32_t string_info, string_hash, string_text, string_permanent;
    uint32_t generator_frame, generator_delegate, generator_placeholder;

    // Of the binary.
    int machine;
    uint64_t server;  // the address of `sapi_module`, which starts with a pointer to its name
    uint64_t globals; // the address of `executor_globals`
    uint64_t interpreter, interpreter_size; // of `execute_ex`
};

// As `recognize` of a runtime.
struct php_layout *php_layout_find(struct elf_file *binary, struct error *error);

// Null for a version that is not known.
const struct php_layout *php_layout_of(unsigned major, unsigned minor);

// Whether `execute_ex` holds the code of all instructions. The JIT's code then runs in its native
// frame, and the current frame and opline are in registers. Otherwise it is a short loop of calls.
static inline bool php_is_hybrid(const struct php_layout *layout)
{
    return layout->interpreter_size > 4096;
}
