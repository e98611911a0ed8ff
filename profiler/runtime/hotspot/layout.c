#include "runtime/hotspot/layout.h"

#include "elf/symbol_lookup.h"

enum {
    MAX_ENTRIES = 8192,
    MAX_NAME = 96,
};

static const struct field {
    size_t member;
    unsigned first, last;
    const char *names[3];
} fields[] = {
#define FIELD(member, first, last, ...) \
    {offsetof(struct hotspot_layout, member), first, last, {__VA_ARGS__}},
#include "runtime/hotspot/fields.inc"
#undef FIELD
};

// From "Server VM (17.0.2+8) for linux-amd64 JRE ...". Java 8 has "Server VM (25.472-b08)", and
// its own version later in the line.
static unsigned find_version(struct elf_file *file)
{
    static const char mark[] = "Server VM (";
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct cursor data = section_skim(elf_file_section(file, ".rodata"), 0, 64 << 20, &scratch);
    const uint8_t *found = data.left ? memmem(data.next, data.left, mark, strlen(mark)) : NULL;
    if (!found)
        return 0;
    cursor_bytes(&data, found - data.next + strlen(mark));
    const char *text = cursor_text(&data);
    return strstr(text, "(1.8.0") ? 8 : strtoul(text, NULL, 10);
}

static void take_variable(void *context, const char *name, const GElf_Sym *symbol)
{
    struct hotspot_variables *variables = context;
    if (GELF_ST_TYPE(symbol->st_info) != STT_OBJECT)
        return;
#define VARIABLE(member, wanted) \
    if (!strcmp(name, wanted))   \
        variables->member = symbol->st_value;
#include "runtime/hotspot/variables.inc"
#undef VARIABLE
}

struct hotspot_binary *hotspot_binary_find(struct elf_file *file,
                                           const struct hotspot_processor *processor,
                                           struct error *error)
{
    uint64_t entries = symbol_lookup_exported(file, "gHotSpotVMStructs");
    if (!entries)
        return NULL;
    unsigned version = find_version(file);
    if (!processor ||
        (version != 8 && version != 11 && version != 17 && version != 21 && version != 25)) {
        AUTO_FREE char *name = version ? must_format("Java %u", version) : must_duplicate("Java");
        error_set(
            error,
            "This build of %s cannot be read (Java 8, 11, 17, 21 and 25 can, on x86-64 and "
            "aarch64), so only its perf map names its methods, without inlined calls or lines.",
            name);
        return NULL;
    }
    struct hotspot_binary *binary = must_allocate(1, sizeof *binary);
    *binary = (struct hotspot_binary){
        version,
        processor,
        {entries, symbol_lookup_exported(file, "gHotSpotVMStructEntryArrayStride"),
         symbol_lookup_exported(file, "gHotSpotVMStructEntryTypeNameOffset"),
         symbol_lookup_exported(file, "gHotSpotVMStructEntryFieldNameOffset"),
         symbol_lookup_exported(file, "gHotSpotVMStructEntryOffsetOffset"),
         symbol_lookup_exported(file, "gHotSpotVMStructEntryAddressOffset")},
        {symbol_lookup_exported(file, "gHotSpotVMTypes"),
         symbol_lookup_exported(file, "gHotSpotVMTypeEntryArrayStride"),
         symbol_lookup_exported(file, "gHotSpotVMTypeEntryTypeNameOffset"),
         .value_offset = symbol_lookup_exported(file, "gHotSpotVMTypeEntrySizeOffset")},
        {0},
    };
    symbol_lookup_each(file, "", take_variable, &binary->variables);
    return binary;
}

static void take_entry(struct hotspot_layout *layout, bool *is_found, const char *name,
                       uint64_t value)
{
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++) {
        array_for_each (wanted, fields[i].names) {
            if (*wanted && **wanted == *name && !strcmp(*wanted, name)) {
                memcpy((char *)layout + fields[i].member, &value, sizeof value);
                is_found[i] = true;
            }
        }
    }
}

static void read_table(struct hotspot_layout *layout, bool *is_found,
                       const struct hotspot_table *table, uint64_t bias, struct remote *memory)
{
    uint64_t entry = remote_u64(memory, bias + table->entries);
    uint64_t stride = remote_u64(memory, bias + table->stride);
    uint64_t type_offset = remote_u64(memory, bias + table->type_offset);
    uint64_t value_offset = remote_u64(memory, bias + table->value_offset);
    bool has_fields = table->name_offset;
    uint64_t name_offset = has_fields ? remote_u64(memory, bias + table->name_offset) : 0;
    uint64_t address_offset = has_fields ? remote_u64(memory, bias + table->address_offset) : 0;
    for (size_t i = 0; i < MAX_ENTRIES && !memory->failed; i++, entry += stride) {
        uint64_t type = remote_u64(memory, entry + type_offset), address = 0;
        if (!type)
            break;
        char name[2 * MAX_NAME + 2];
        remote_text(memory, type, name, MAX_NAME);
        if (has_fields) {
            remote_text(memory, remote_u64(memory, entry + name_offset),
                        stpcpy(name + strlen(name), "::"), MAX_NAME);
            address = remote_u64(memory, entry + address_offset);
        }
        take_entry(layout, is_found, name, address ?: remote_u64(memory, entry + value_offset));
    }
}

bool hotspot_layout_read(struct hotspot_layout *layout, const struct hotspot_binary *binary,
                         uint64_t bias, struct remote *memory)
{
    bool is_found[ARRAY_LENGTH(fields)] = {0};
    read_table(layout, is_found, &binary->fields, bias, memory);
    read_table(layout, is_found, &binary->types, bias, memory);
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        if (!is_found[i] && binary->version >= fields[i].first && binary->version <= fields[i].last)
            return false;
    return !memory->failed;
}
