#include "elf/symbol_lookup.h"

#include "base/text.h"

enum {
    HASH_HEADER_SIZE = 16,
    LONGEST_CHAIN = 1024,
};

// Returns its name if it is defined.
static const char *read_symbol(struct elf_file *file, struct section *table, uint64_t index,
                               GElf_Sym *symbol)
{
    struct cursor cursor = section_read(table, index * sizeof *symbol, sizeof *symbol);
    if (cursor.left < sizeof *symbol || file->word_size != sizeof(uint64_t))
        return NULL;
    memcpy(symbol, cursor.next, sizeof *symbol);
    return symbol->st_shndx == SHN_UNDEF
               ? NULL
               : section_text(elf_file_section_at(file, table->header.sh_link), symbol->st_name);
}

static uint32_t read_word(struct section *section, uint64_t offset)
{
    struct cursor cursor = section_read(section, offset, sizeof(uint32_t));
    return cursor_u32(&cursor);
}

uint64_t symbol_lookup_exported(struct elf_file *file, const char *name)
{
    struct section *hashes = elf_file_section(file, ".gnu.hash"),
                   *table = elf_file_section(file, ".dynsym");
    uint32_t hash = 5381, bucket_count = read_word(hashes, 0), first_hashed = read_word(hashes, 4);
    if (!bucket_count || !table)
        return 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint64_t buckets = HASH_HEADER_SIZE + (uint64_t)read_word(hashes, 8) * file->word_size;
    uint64_t chains = buckets + sizeof hash * bucket_count;
    uint64_t first = read_word(hashes, buckets + sizeof hash * (hash % bucket_count));
    for (uint64_t index = first; index >= first_hashed && index < first + LONGEST_CHAIN; index++) {
        uint32_t entry = read_word(hashes, chains + sizeof hash * (index - first_hashed));
        GElf_Sym symbol;
        const char *found =
            (entry | 1) == (hash | 1) ? read_symbol(file, table, index, &symbol) : NULL;
        if (found && !strcmp(found, name))
            return symbol.st_value;
        if (entry & 1) // the chain's last
            break;
    }
    return 0;
}

void symbol_lookup_each(struct elf_file *file, const char *prefix,
                        void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                        void *context)
{
    struct section *table = elf_file_section(file, ".symtab") ?: elf_file_section(file, ".dynsym");
    size_t count = section_read_all(table).left / sizeof(GElf_Sym);
    if (count)
        section_read_all(elf_file_section_at(file, table->header.sh_link));
    for (size_t i = 1; i < count; i++) {
        GElf_Sym symbol;
        const char *name = read_symbol(file, table, i, &symbol);
        if (name && text_starts_with(name, prefix))
            visit(context, name, &symbol);
    }
}

struct search {
    const char *name;
    uint64_t value;
};

static void match(void *context, const char *name, const GElf_Sym *symbol)
{
    struct search *search = context;
    if (!strcmp(name, search->name))
        search->value = symbol->st_value;
}

uint64_t symbol_lookup(struct elf_file *file, const char *name)
{
    struct search search = {name, symbol_lookup_exported(file, name)};
    if (!search.value)
        symbol_lookup_each(file, name, match, &search);
    return search.value;
}

struct cursor symbol_lookup_bytes(struct elf_file *file, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < file->sections.count; i++) {
        struct section *section = elf_file_section_at(file, i);
        if (section && section->header.sh_flags & SHF_ALLOC &&
            address - section->header.sh_addr < section->header.sh_size)
            return section_read(section, address - section->header.sh_addr, size);
    }
    return section_read(NULL, 0, 0);
}
