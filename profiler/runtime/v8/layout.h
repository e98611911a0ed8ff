// Where one build of V8 keeps what is read. Its `v8dbg_*` constants give most of that. The rest is
// in layouts.inc, which the script `derive` finds by running each version.
#pragma once

#include "base/error.h"
#include "elf/elf_file.h"

// What every known version has in the same place, and no constant or probe needs to tell. Offsets
// are from an object's untagged address.
enum {
    V8_WORD = 8,
    V8_ARRAY_LENGTH = 8, // a small integer, in arrays of words and of bytes
    V8_ARRAY_DATA = 16,
    V8_CODE_ALIGNMENT = 32,
    V8_OPERAND_SCALES = 3,
};

// Offsets in bytes, unless they are types, kinds or tags.
struct v8_layout {
    // ---- Derived ----
    int32_t version; // 100 times the major version, plus the minor
    int32_t shared_data, shared_literal_id;
    int32_t script_id, script_line_offset, script_column_offset;
    int32_t bytecode_positions;
    int32_t position_flag_bits; // below each step in a table of positions
    int32_t stream_code;        // 0 where the header before the instructions is the Code itself
    int32_t code_stream, code_size, code_flags, code_positions, code_data, kind_regexp;
    int32_t data_shared, data_literals, data_inlinings; // in deoptimization data
    int32_t wasm_path[8], wasm_path_length; // of pointers, from an instance to its NativeModule
    int32_t wasm_size, wasm_index, wasm_tier_bit; // in a WasmCode

    // ---- Described ----
    int32_t fp_context, fp_function, fp_bytecode, fp_bytecode_offset, frame_wasm;
    int32_t bytecode_register, bytecode_offset_register;
    int32_t map_type, function_shared, shared_name, shared_script, script_name, script_source;
    int32_t scope_local_count, scope_first_local; // indexes
    int32_t bytecode_data, stream_header, kind_mask, kind_baseline;
    int32_t regexp_source, regexp_data_source;
    int32_t string_length, string_data, string_first, string_second, string_parent, string_offset,
        string_actual, string_resource;
    int32_t first_nonstring, representation_mask, one_byte_tag, sequential_tag, cons_tag,
        sliced_tag, thin_tag, external_tag;
    int32_t type_shared, type_scope, type_script, type_debug_info, type_bytecode,
        type_interpreter_data, type_code, type_stream, type_regexp, type_regexp_data, type_bytes,
        type_trusted_bytes, type_code_wrapper;

    // ---- Of the binary ----
    uint64_t text_start, text_size;
    int machine;
    uint32_t fp_register;     // by DWARF number
    uint32_t regexp_argument; // above the caller's stack pointer

    // Of each bytecode at each scale of its operands; zeros if the binary lacks the symbol.
    uint8_t bytecode_sizes[V8_OPERAND_SCALES][256];
};

// As `recognize` of a runtime.
struct v8_layout *v8_layout_find(struct elf_file *binary, struct error *error);
