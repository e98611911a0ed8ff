// Where one version of CPython keeps what is read. layouts.inc has the values, which the script
// `derive` takes from each version's headers.
#pragma once

#include "base/error.h"
#include "elf/elf_file.h"

// Offsets in bytes. One is 0 where a version lacks the field, unless that stands first in its
// structure.
struct cpython_layout {
    uint32_t minor; // of version 3
    uint32_t is_free_threaded;

    uint32_t runtime_interpreters;
    uint32_t interpreter_next, interpreter_threads, interpreter_thread_serial;
    uint32_t thread_next, thread_interpreter, thread_descriptor, thread_tid, thread_frame,
        thread_cframe;

    // Up to 3.12, each call of the interpreter has one of these on the C stack.
    uint32_t cframe_previous, cframe_frame;

    uint32_t frame_previous, frame_code, frame_instruction, frame_owner, frame_bytecode_copy,
        frame_locals;
    uint32_t owner_generator, owner_entry; // values; from 3.12, an entry frame is on the C stack

    uint32_t code_name, code_file, code_lines, code_first_line, code_flags, code_version,
        code_bytecode, code_first_traceable, code_bytecode_copies, code_argument_count;

    uint32_t object_type, object_size, type_name, bytes_data;
    uint32_t string_length, string_hash, string_state, string_ascii_data, string_compact_data;
    uint32_t state_kind, state_compact, state_ascii; // masks

    // 3.10 has qualified names only in function objects, which these lead to.
    uint32_t type_flags, type_mro, type_dictionary, tuple_items, dictionary_keys, function_code,
        function_name;

    // From 3.13, `_PyRuntime` starts with a table of the offsets that may differ between releases.
    // These are their places in it.
    struct {
        uint32_t runtime_interpreters, interpreter_next, interpreter_threads;
        uint32_t thread_next, thread_interpreter, thread_descriptor, thread_tid, thread_frame;
    } described;

    uint64_t runtime; // the address of `_PyRuntime`
};

// As `recognize` of a runtime.
struct cpython_layout *cpython_layout_find(struct elf_file *binary, struct error *error);

// Null for a version that is not known.
const struct cpython_layout *cpython_layout_of(unsigned minor, bool is_free_threaded);
