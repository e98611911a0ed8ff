#include "symbol/go_module.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

// The words of `moduledata`. A slice takes three: its address, length and capacity.
enum {
    MODULE_HEADER = 0,
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_TYPES_1_18 = 35,
    MODULE_TYPES_1_20 = 37,
    TYPES_TO_FUNCTION_DATA = 3,
    MODULE_WORDS = MODULE_TYPES_1_20 + TYPES_TO_FUNCTION_DATA + 1,
};

// The words of the function table's header, which follow its first 8 bytes.
enum {
    HEADER_FUNCTION_COUNT = 0,
    HEADER_NAMES = 3,
    HEADER_UNITS,
    HEADER_FILES,
    HEADER_PC_VALUES,
    HEADER_FUNCTIONS,
    HEADER_WORDS,
};

enum {
    SECTION_LIMIT = 1 << 30,
    PADDED_HEADER_LIMIT = 256,
    CANDIDATE_LIMIT = 4096,
    RELOCATIONS_PER_READ = 1024,
};

static struct go_place place_of(struct elf_file *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->sections.count; i++) {
        struct section *section = elf_file_section_at(binary, i);
        if (section && section->header.sh_flags & SHF_ALLOC &&
            address - section->header.sh_addr < section->header.sh_size)
            return (struct go_place){section, address - section->header.sh_addr};
    }
    return (struct go_place){0};
}

// In position-independent code, lld leaves each pointer zero and its value in a relocation.
static void relocate(struct elf_file *binary, const struct section *data, uint8_t *bytes)
{
    struct section *relocations = elf_file_section(binary, ".rela.dyn");
    if (!relocations || relocations->header.sh_size > SECTION_LIMIT ||
        binary->word_size != sizeof(uint64_t))
        return;
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    const uint64_t step = RELOCATIONS_PER_READ * sizeof(Elf64_Rela);
    for (uint64_t offset = 0; offset < relocations->header.sh_size; offset += step) {
        struct cursor cursor = section_skim(relocations, offset, step, &scratch);
        while (cursor.left >= sizeof(Elf64_Rela)) {
            uint64_t within = cursor_u64(&cursor) - data->header.sh_addr;
            uint64_t info = cursor_u64(&cursor), addend = cursor_u64(&cursor);
            if (!ELF64_R_SYM(info) && within <= data->header.sh_size - sizeof addend)
                memcpy(bytes + within, &addend, sizeof addend);
        }
    }
}

static void read_words(struct cursor cursor, size_t word_size, uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = cursor_number(&cursor, word_size);
}

// Fails unless `data` starts with a module, which the header that it points at confirms.
static bool read_module(struct elf_file *binary, struct cursor data, struct go_module *module)
{
    uint64_t words[MODULE_WORDS], header[HEADER_WORDS];
    read_words(data, binary->word_size, words, MODULE_WORDS);
    struct go_place table = place_of(binary, words[MODULE_HEADER]);
    struct cursor cursor = go_place_read(table, 0, 8 + sizeof header);
    uint32_t magic = cursor_u32(&cursor);
    cursor_bytes(&cursor, 2);
    uint8_t pc_quantum = cursor_number(&cursor, 1), word_size = cursor_number(&cursor, 1);
    read_words(cursor, binary->word_size, header, HEADER_WORDS);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || word_size != binary->word_size ||
        words[MODULE_HEADER] + header[HEADER_NAMES] != words[MODULE_NAMES])
        return false;

    *module = (struct go_module){
        .is_before_1_20 = magic == MAGIC_1_18,
        .pc_quantum = pc_quantum,
        .text = words[MODULE_TEXT],
        .function_count = header[HEADER_FUNCTION_COUNT],
        .names = {table.section, table.offset + header[HEADER_NAMES]},
        .units = {table.section, table.offset + header[HEADER_UNITS]},
        .files = {table.section, table.offset + header[HEADER_FILES]},
        .pc_values = {table.section, table.offset + header[HEADER_PC_VALUES]},
        .functions = {table.section, table.offset + header[HEADER_FUNCTIONS]},
    };
    // The module can gain fields without a new magic number. Its types' start and end show whether
    // this part of it is still where it was.
    const uint64_t *types = &words[module->is_before_1_20 ? MODULE_TYPES_1_18 : MODULE_TYPES_1_20];
    struct section *start = place_of(binary, types[0]).section;
    if (start && types[0] < types[1] && start == place_of(binary, types[1] - 1).section)
        module->function_data = place_of(binary, types[TYPES_TO_FUNCTION_DATA]);
    return true;
}

bool go_module_find(struct elf_file *binary, struct go_module *module)
{
    struct section *data = elf_file_section(binary, ".go.module"); // from Go 1.26
    if (!data)
        data = elf_file_section(binary, ".noptrdata");
    if (!data)
        return false;
    size_t size = data->header.sh_size, word_size = binary->word_size;
    if (size < MODULE_WORDS * word_size || size > SECTION_LIMIT)
        return false;
    AUTO_FREE uint8_t *bytes = must_allocate(size, 1);
    if (!section_copy(data, 0, bytes, size))
        return false;
    relocate(binary, data, bytes);

    // A module starts with the header's address, and then the slice of names that follow it.
    struct cursor cursor = cursor_over(bytes, size);
    for (size_t tries = 0; cursor.left && tries < CANDIDATE_LIMIT;
         cursor_bytes(&cursor, word_size)) {
        uint64_t words[4];
        read_words(cursor, word_size, words, ARRAY_LENGTH(words));
        uint64_t distance = words[1] - words[0];
        if (distance < HEADER_WORDS * word_size || distance > PADDED_HEADER_LIMIT || !words[2] ||
            words[2] != words[3])
            continue;
        if (read_module(binary, cursor, module))
            return true;
        tries++;
    }
    return false;
}
