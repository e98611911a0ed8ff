#include "symbol/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

// The words of the header, which follow its first 8 bytes.
enum {
    FUNCTION_COUNT,
    FILE_COUNT,
    TEXT_START,
    NAMES,
    UNITS,
    FILES,
    PC_VALUES,
    FUNCTIONS,
    HEADER_WORDS,
};

enum {
    ROW_SIZE = 8, // a function's distance from the start of the text, and its record's offset
    RECORD_NAME = 4,
};

struct section *go_table_of(struct elf_file *binary)
{
    struct section *table = elf_file_section(binary, ".gopclntab");
    return table ? table : elf_file_section(binary, ".data.rel.ro.gopclntab");
}

static uint32_t read_u32(struct section *table, uint64_t offset)
{
    struct cursor cursor = section_read(table, offset, sizeof(uint32_t));
    return cursor_u32(&cursor);
}

bool go_table_find(struct elf_file *binary, struct section *table, uint64_t address,
                   struct function *function)
{
    uint32_t magic = read_u32(table, 0);
    if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return false;
    uint64_t header[HEADER_WORDS];
    struct cursor cursor = section_read(table, 8, sizeof header);
    array_for_each (word, header)
        *word = cursor_number(&cursor, binary->word_size);
    // Some linkers leave this to a relocation, and the start of .text would be only a guess.
    uint64_t text = header[TEXT_START], rows = header[FUNCTIONS];
    if (!text)
        return false;

    // One more row holds the end of the last function.
    uint64_t low = 0, high = header[FUNCTION_COUNT];
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (text + read_u32(table, rows + middle * ROW_SIZE) <= address)
            low = middle;
        else
            high = middle;
    }
    uint64_t row = rows + low * ROW_SIZE;
    uint64_t start = text + read_u32(table, row), end = text + read_u32(table, row + ROW_SIZE);
    uint64_t record = rows + read_u32(table, row + sizeof(uint32_t));
    const char *name = section_text(table, header[NAMES] + read_u32(table, record + RECORD_NAME));
    *function = (struct function){name, start, end - start};
    return address >= start && address < end && name && *name;
}
