// Where one version of Ruby keeps what is read. layouts.inc has the values, which the script
// `derive` takes from each version's headers.
#pragma once

#include "base/error.h"
#include "elf/elf_file.h"

// Offsets in bytes. One is 0 where a version lacks the field, unless that stands first in its
// structure.
struct ruby_layout {
    uint32_t major, minor;

    uint32_t vm_ractors, vm_main_thread;
    uint32_t thread_vm, thread_context, thread_native;
    // A native thread. In 3.1, the Ruby thread itself has its fields.
    uint32_t native_descriptor, native_tid;

    // Each fiber has an execution context, with a stack of control frames.
    uint32_t context_stack, context_stack_size, context_frame, context_tag;
    uint32_t frame_size, frame_pc, frame_iseq, frame_self, frame_environment, frame_jit_return;

    uint32_t kind_iseq, kind_method, kind_svar; // values of ruby_kind

    // An iseq, or instruction sequence, is the bytecode of a method, block or file.
    uint32_t iseq_body;
    uint32_t body_size, body_code, body_path, body_base_label, body_label, body_first_line,
        body_lines, body_line_count, body_line_index, body_local_iseq;
    uint32_t line_size;

    uint32_t svar_method;
    uint32_t method_definition, method_called_id, method_owner;
    uint32_t definition_iseq, definition_function, definition_id;

    uint32_t last_operator_id, singleton_flag; // values
    uint32_t class_path, class_attached;

    // 3.1 keeps those two among a class's instance variables.
    uint32_t class_extension, extension_variables, table_bound, table_entries;

    // A short string or array lies within its object, and may have its length in the flags.
    uint32_t string_heap_flag, string_length_mask, array_embedded_flag, array_length_mask;
    uint32_t string_length, string_pointer, string_embedded;
    uint32_t array_length, array_pointer, array_embedded;
};

struct ruby_range {
    uint64_t start, size;
};

// A binary that holds Ruby. It is one allocation, and has the binary's own addresses.
struct ruby_binary {
    struct ruby_layout layout;
    int machine; // EM_X86_64, ...

    // Where `ruby_current_vm_ptr` and `ruby_global_symbols` may be: one place, unless the binary is
    // stripped.
    struct ruby_range vm, symbols;

    struct ruby_range text;
    uint64_t vm_exec; // the address of `rb_vm_exec`, or 0

    // Its .eh_frame_hdr, which tells functions apart without symbols.
    struct ruby_range index;
    uint8_t index_bytes[];
};

// As `recognize` of a runtime.
struct ruby_binary *ruby_binary_find(struct elf_file *file, struct error *error);

// Null for a version that is not known.
const struct ruby_layout *ruby_layout_of(unsigned major, unsigned minor);
