#include "runtime/v8/layout.h"

#include <stddef.h>

#include "elf/symbol_lookup.h"

static const struct v8_layout layouts[] = {
#include "runtime/v8/layouts.inc"
};

#define FIELD(name) offsetof(struct v8_layout, name)

// A constant's name includes its C++ type, so it changes between versions.
static const struct constant {
    size_t field;
    const char *names[3];
    bool is_optional;
} constants[] = {
    {FIELD(fp_context), .names = {"off_fp_context"}},
    {FIELD(fp_function), .names = {"off_fp_function"}},
    {FIELD(fp_bytecode), .names = {"off_fp_bytecode_array"}},
    {FIELD(fp_bytecode_offset), .names = {"off_fp_bytecode_offset"}},
    {FIELD(frame_wasm), .names = {"frametype_WasmFrame"}, true},
    {FIELD(bytecode_register), .names = {"InterpreterBytecodeArrayRegister"}, true},
    {FIELD(bytecode_offset_register), .names = {"InterpreterBytecodeOffsetRegister"}, true},
    {FIELD(map_type), .names = {"class_Map__instance_type__uint16_t"}},
    {FIELD(function_shared), .names = {"class_JSFunction__shared__SharedFunctionInfo"}},
    {FIELD(shared_name),
     .names = {"class_SharedFunctionInfo__name_or_scope_info__Object",
               "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
               "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {FIELD(shared_script), .names = {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
                                     "class_SharedFunctionInfo__script__Tagged_HeapObject_"}},
    {FIELD(script_name), .names = {"class_Script__name__Object"}},
    {FIELD(script_source), .names = {"class_Script__source__Object"}},
    {FIELD(scope_local_count), .names = {"scopeinfo_idx_ncontextlocals"}},
    {FIELD(scope_first_local), .names = {"scopeinfo_idx_first_vars"}},
    {FIELD(bytecode_data), .names = {"class_BytecodeArray__data__uintptr_t"}},
    {FIELD(stream_header), .names = {"class_InstructionStream__instruction_start__uintptr_t",
                                     "class_Code__instruction_start__uintptr_t"}},
    {FIELD(kind_mask), .names = {"CodeKindFieldMask"}},
    {FIELD(kind_baseline), .names = {"CodeKindBaseline"}},
    {FIELD(regexp_source), .names = {"class_JSRegExp__source__Object"}},
    {FIELD(regexp_data_source), .names = {"class_RegExpData__source__Tagged_String_"}, true},
    {FIELD(string_length), .names = {"class_String__length__int32_t"}},
    {FIELD(string_data), .names = {"class_SeqOneByteString__chars__char"}},
    {FIELD(string_first), .names = {"class_ConsString__first__String"}},
    {FIELD(string_second), .names = {"class_ConsString__second__String"}},
    {FIELD(string_parent), .names = {"class_SlicedString__parent__String"}},
    {FIELD(string_offset), .names = {"class_SlicedString__offset__SMI"}},
    {FIELD(string_actual), .names = {"class_ThinString__actual__String"}},
    {FIELD(string_resource), .names = {"class_ExternalString__resource__Object"}},
    {FIELD(first_nonstring), .names = {"FirstNonstringType"}},
    {FIELD(representation_mask), .names = {"StringRepresentationMask"}},
    {FIELD(one_byte_tag), .names = {"OneByteStringTag"}},
    {FIELD(sequential_tag), .names = {"SeqStringTag"}},
    {FIELD(cons_tag), .names = {"ConsStringTag"}},
    {FIELD(sliced_tag), .names = {"SlicedStringTag"}},
    {FIELD(thin_tag), .names = {"ThinStringTag"}},
    {FIELD(external_tag), .names = {"ExternalStringTag"}},
    {FIELD(type_shared), .names = {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {FIELD(type_scope), .names = {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {FIELD(type_script), .names = {"type_Script__SCRIPT_TYPE"}},
    {FIELD(type_debug_info), .names = {"type_DebugInfo__DEBUG_INFO_TYPE"}},
    {FIELD(type_bytecode), .names = {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {FIELD(type_interpreter_data), .names = {"type_InterpreterData__INTERPRETER_DATA_TYPE"}},
    {FIELD(type_code), .names = {"type_Code__CODE_TYPE"}},
    {FIELD(type_stream),
     .names = {"type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE"}},
    {FIELD(type_regexp), .names = {"type_JSRegExp__JS_REG_EXP_TYPE"}},
    {FIELD(type_regexp_data), .names = {"type_IrRegExpData__IR_REG_EXP_DATA_TYPE"}, true},
    {FIELD(type_bytes), .names = {"type_ByteArray__BYTE_ARRAY_TYPE"}},
    {FIELD(type_trusted_bytes), .names = {"type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"}, true},
    {FIELD(type_code_wrapper), .names = {"type_CodeWrapper__CODE_WRAPPER_TYPE"}, true},
};

static bool read_number(struct elf_file *binary, const char *symbol, int32_t *value)
{
    uint64_t address = symbol_lookup_exported(binary, symbol);
    // One that is 0 may have no bytes in the file.
    struct cursor bytes = symbol_lookup_bytes(binary, address, sizeof *value);
    *value = address ? (int32_t)cursor_u32(&bytes) : 0;
    return address;
}

static bool read_constant(struct elf_file *binary, const struct constant *constant,
                          struct v8_layout *layout)
{
    for (size_t i = 0; i < ARRAY_LENGTH(constant->names) && constant->names[i]; i++) {
        AUTO_FREE char *symbol = must_format("v8dbg_%s", constant->names[i]);
        if (read_number(binary, symbol, (int32_t *)((char *)layout + constant->field)))
            return true;
    }
    *(int32_t *)((char *)layout + constant->field) = INT32_MAX; // which is no type or register
    return constant->is_optional;
}

static void take_symbol(void *found, const char *name, const GElf_Sym *symbol)
{
    (void)name;
    *(GElf_Sym *)found = *symbol;
}

static void read_bytecode_sizes(struct elf_file *binary, struct v8_layout *layout)
{
    GElf_Sym symbol = {0};
    symbol_lookup_each(binary, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                       take_symbol, &symbol);
    size_t count = symbol.st_size / V8_OPERAND_SCALES;
    struct cursor table = symbol_lookup_bytes(binary, symbol.st_value, symbol.st_size);
    if (count && count <= sizeof *layout->bytecode_sizes && table.left == symbol.st_size)
        for (size_t scale = 0; scale < V8_OPERAND_SCALES; scale++)
            memcpy(layout->bytecode_sizes[scale], table.next + scale * count, count);
}

static void describe_binary(struct elf_file *binary, struct v8_layout *layout)
{
    const struct section *text = elf_file_section(binary, ".text");
    layout->text_start = text ? text->header.sh_addr : 0;
    layout->text_size = text ? text->header.sh_size : 0;
    layout->machine = binary->machine;
    // A regular expression's code gets its object as the ninth argument.
    bool is_x86 = binary->machine == EM_X86_64;
    layout->fp_register = is_x86 ? 6 : 29;
    layout->regexp_argument = is_x86 ? 2 * V8_WORD : 0;
    read_bytecode_sizes(binary, layout);
}

static bool describe(struct elf_file *binary, struct v8_layout *layout)
{
    array_for_each (constant, constants)
        if (!read_constant(binary, constant, layout))
            return false;
    describe_binary(binary, layout);
    return true;
}

struct v8_layout *v8_layout_find(struct elf_file *binary, struct error *error)
{
    int32_t tag, major, minor, tagged_size;
    if (!read_number(binary, "v8dbg_HeapObjectTag", &tag))
        return NULL;
    // On RISC-V, V8's frames are not laid out as the unwinder's table has them.
    if (binary->machine != EM_X86_64 && binary->machine != EM_AARCH64) {
        error_set(error, "V8 cannot be read on this processor, so its functions are named only if "
                         "it writes a perf map.");
        return NULL;
    }
    read_number(binary, "_ZN2v88internal7Version6major_E", &major);
    read_number(binary, "_ZN2v88internal7Version6minor_E", &minor);
    read_number(binary, "v8dbg_TaggedSize", &tagged_size);
    array_for_each (known, layouts) {
        if (known->version / 100 != major || known->version % 100 != minor)
            continue;
        struct v8_layout layout = *known;
        if (tagged_size == V8_WORD && describe(binary, &layout))
            return memcpy(must_allocate(1, sizeof layout), &layout, sizeof layout);
    }
    error_set(
        error,
        "This build of V8 %d.%d cannot be read, so its functions are named only if it writes "
        "a perf map. flamewalk knows Node 18, 20, 22, 24 and 26, without pointer compression.",
        major, minor);
    return NULL;
}
