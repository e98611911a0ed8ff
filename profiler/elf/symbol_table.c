#include "elf/symbol_table.h"

#include <sys/param.h>

#include "base/text.h"
#include "elf/arch.h"
#include "unwind/unwind.h"

enum {
    SYMBOLS_PER_READ = 1024,
    TABLE_LIMIT = 1 << 30,
    HIDDEN_VERSION = 0x8000,
};

struct source {
    struct elf_file *file;
    struct section *names;
    bool is_whole; // lists every function, so that one ends no later than the next begins
};

struct entry {
    uint32_t name;
    uint16_t section;
    uint8_t info;
    uint8_t source : 7;
    bool is_old_version : 1;
};

struct symbol_table {
    struct elf_file *binary;
    VECTOR(struct source) sources;
    VECTOR(struct entry) entries;
    struct ranges ranges; // of entries
};

static size_t symbol_size(const struct elf_file *file)
{
    return file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static GElf_Sym decode_symbol(const struct elf_file *file, const uint8_t *bytes)
{
    GElf_Sym wide;
    Elf32_Sym narrow;
    if (file->word_size == 8) {
        memcpy(&wide, bytes, sizeof wide);
        return wide;
    }
    memcpy(&narrow, bytes, sizeof narrow);
    return (GElf_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                      narrow.st_shndx, narrow.st_value, narrow.st_size};
}

// Goes through an ELF symbol table a block at a time, and keeps none of it.
struct symbol_reader {
    struct elf_file *file;
    struct section *symbols;
    size_t count, next;
    uint8_t block[SYMBOLS_PER_READ * sizeof(Elf64_Sym)];
};

static bool symbol_reader_init(struct symbol_reader *reader, struct elf_file *file,
                               const char *name)
{
    reader->file = file;
    reader->symbols = elf_file_section(file, name);
    if (!reader->symbols || reader->symbols->header.sh_size > TABLE_LIMIT)
        return false;
    reader->count = reader->symbols->header.sh_size / symbol_size(file);
    reader->next = 0;
    return true;
}

static bool symbol_reader_next(struct symbol_reader *reader, GElf_Sym *symbol)
{
    size_t size = symbol_size(reader->file), left = reader->count - reader->next,
           within = reader->next % SYMBOLS_PER_READ;
    if (!left || (!within && !section_copy(reader->symbols, reader->next * size, reader->block,
                                           MIN(left, SYMBOLS_PER_READ) * size)))
        return false;
    *symbol = decode_symbol(reader->file, reader->block + within * size);
    reader->next++;
    return true;
}

static bool is_code(const struct source *source, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol->st_name ||
        symbol->st_shndx >= MIN(source->file->sections.count, SHN_LORESERVE))
        return false;
    const GElf_Shdr *section = &source->file->sections.items[symbol->st_shndx].header;
    uint64_t within = symbol->st_value - section->sh_addr;
    if (!(section->sh_flags & SHF_EXECINSTR) || within >= section->sh_size ||
        symbol->st_size > section->sh_size - within)
        return false;
    if (type != STT_NOTYPE)
        return true;
    // Compilers and their plugins leave labels that are not functions.
    const char *name = section_text(source->names, symbol->st_name);
    return name && name[0] != '.' &&
           name[0] != elf_arch_find(source->file->machine)->mapping_prefix;
}

static void add_symbols(struct symbol_table *table, struct elf_file *file, const char *name)
{
    struct symbol_reader reader;
    if (!symbol_reader_init(&reader, file, name))
        return;
    const GElf_Shdr *header = &reader.symbols->header;
    struct source source = {file, elf_file_section_at(file, header->sh_link),
                            header->sh_type == SHT_SYMTAB};
    struct cursor versions =
        section_read_all(source.is_whole ? NULL : elf_file_section(file, ".gnu.version"));
    vector_reserve(&table->ranges, table->ranges.count + reader.count);
    vector_reserve(&table->entries, table->entries.count + reader.count);
    for (GElf_Sym symbol; symbol_reader_next(&reader, &symbol);) {
        bool is_old_version = cursor_number(&versions, 2) & HIDDEN_VERSION;
        if (!is_code(&source, &symbol))
            continue;
        ranges_add(&table->ranges, symbol.st_value, symbol.st_size, table->entries.count);
        vector_push(&table->entries, (struct entry){symbol.st_name, symbol.st_shndx, symbol.st_info,
                                                    table->sources.count, is_old_version});
    }
    vector_push(&table->sources, source);
}

struct symbol_table *symbol_table_create(struct elf_file *const *files, size_t count)
{
    struct symbol_table *table = must_allocate(1, sizeof *table);
    table->binary = files[0];
    add_symbols(table, files[0], ".dynsym");
    for (size_t i = 0; i < count; i++)
        add_symbols(table, files[i], ".symtab");
    ranges_sort(&table->ranges);
    return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
    vector_deinit(&table->sources);
    vector_deinit(&table->entries);
    vector_deinit(&table->ranges);
    free(table);
}

static const char *name_of(const struct symbol_table *table, const struct entry *entry)
{
    return section_text(table->sources.items[entry->source].names, entry->name);
}

// Lower is better: free before cfree, puts before _IO_puts, strchr before index, open before
// open64.
static uint64_t rank_alias(const struct entry *entry, const char *name, bool wants_indirect)
{
    size_t length = strcspn(name, "@");
    bool is_old_version = entry->is_old_version || (name[length] && name[length + 1] != '@');
    int type = GELF_ST_TYPE(entry->info), binding = GELF_ST_BIND(entry->info);
    const uint64_t penalties[] = {
        (type == STT_GNU_IFUNC) != wants_indirect,
        type == STT_NOTYPE,
        // Under its plain name, a function of the vDSO would look like the C library's recursing.
        text_starts_with(name, "__vdso_") ? 0 : strspn(name, "_"),
        is_old_version,
        binding == STB_LOCAL ? 2 : binding == STB_WEAK,
        length,
    };
    uint64_t rank = 0;
    array_for_each (penalty, penalties)
        rank = rank << 10 | MIN(*penalty, 1023);
    return rank;
}

// The best-ranked symbol of at least `size` bytes among `last` and the earlier ones that start at
// the same address.
static const struct range *choose_alias(const struct symbol_table *table, const struct range *last,
                                        uint64_t size, bool wants_indirect)
{
    if (last == table->ranges.items || last[-1].start != last->start)
        return last;
    const struct range *best = NULL;
    const char *best_name = "";
    uint64_t best_rank = UINT64_MAX;
    for (size_t i = last - table->ranges.items + 1; i-- > 0;) {
        const struct range *range = &table->ranges.items[i];
        if (range->start != last->start)
            break;
        const struct entry *entry = &table->entries.items[range->id];
        const char *name = range->size >= size ? name_of(table, entry) : NULL;
        if (!name || !*name)
            continue;
        uint64_t rank = rank_alias(entry, name, wants_indirect);
        if (rank < best_rank || (rank == best_rank && strcmp(name, best_name) < 0)) {
            best = range;
            best_name = name;
            best_rank = rank;
        }
    }
    return best;
}

static uint64_t next_unwound_function(struct elf_file *binary, uint64_t address)
{
    struct section *header = elf_file_section(binary, ".eh_frame_hdr");
    if (!header || header->header.sh_size > TABLE_LIMIT)
        return UINT64_MAX;
    struct cursor bytes = section_read_all(header);
    return unwind_next_function(bytes.next, bytes.left, header->header.sh_addr, address);
}

void symbol_table_follow_jumps(struct symbol_table *table)
{
    const struct elf_arch *arch = elf_arch_find(table->binary->machine);
    struct ranges targets = {0};
    vector_for_each (range, &table->ranges) {
        struct section *code =
            elf_file_section_at(table->binary, table->entries.items[range->id].section);
        if (!code || !arch->read_jump)
            continue;
        uint64_t target = arch->read_jump(
            section_read(code, range->start - code->header.sh_addr, range->size), range->start);
        uint64_t end = target ? next_unwound_function(table->binary, target) : UINT64_MAX;
        if (end != UINT64_MAX && !ranges_find(&table->ranges, target, NULL))
            ranges_add(&targets, target, end - target, range->id);
    }
    vector_for_each (target, &targets)
        vector_push(&table->ranges, *target);
    vector_deinit(&targets);
    ranges_sort(&table->ranges);
}

// Assembly often leaves out a function's size. It then reaches to whatever is known to come next.
static const struct range *find_unsized(struct symbol_table *table, uint64_t address,
                                        uint64_t *size)
{
    size_t count = ranges_count_up_to(&table->ranges, address);
    const struct range *last = count ? &table->ranges.items[count - 1] : NULL;
    if (!last || last->reach > last->start) // a label in a function that has ended
        return NULL;
    const struct entry *entry = &table->entries.items[last->id];
    const struct source *source = &table->sources.items[entry->source];
    const GElf_Shdr *section = &source->file->sections.items[entry->section].header;
    uint64_t end = source->is_whole ? section->sh_addr + section->sh_size : last->start + 1;
    uint64_t next_function = next_unwound_function(table->binary, last->start);
    end = MIN(end, next_function);
    if (count < table->ranges.count)
        end = MIN(end, last[1].start);
    *size = end - last->start;
    return address < end ? choose_alias(table, last, 0, false) : NULL;
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, struct function *function)
{
    uint64_t size = 0;
    const struct range *range = ranges_find(&table->ranges, address, NULL);
    range = range ? choose_alias(table, range, address - range->start + 1, false)
                  : find_unsized(table, address, &size);
    const char *name = range ? name_of(table, &table->entries.items[range->id]) : NULL;
    if (!name || !*name)
        return false;
    *function = (struct function){name, range->start, MAX(size, range->size)};
    return true;
}

const char *symbol_table_find_indirect(struct symbol_table *table, uint64_t address)
{
    size_t count = ranges_count_up_to(&table->ranges, address);
    if (!count || table->ranges.items[count - 1].start != address)
        return NULL;
    const struct range *range = choose_alias(table, &table->ranges.items[count - 1], 0, true);
    const struct entry *entry = range ? &table->entries.items[range->id] : NULL;
    return entry && GELF_ST_TYPE(entry->info) == STT_GNU_IFUNC ? name_of(table, entry) : NULL;
}

const char *symbol_table_name_at(struct elf_file *file, struct section *symbols, size_t index)
{
    uint32_t name = section_number(symbols, index * symbol_size(file), sizeof name);
    return name ? section_text(elf_file_section_at(file, symbols->header.sh_link), name) : NULL;
}

uint64_t symbol_table_find_variable(struct elf_file *file, const char *name, const char *section,
                                    size_t size)
{
    struct section *home = elf_file_section(file, section);
    struct symbol_reader reader;
    if (!home || !symbol_reader_init(&reader, file, ".symtab"))
        return 0;
    struct section *names = elf_file_section_at(file, reader.symbols->header.sh_link);
    for (GElf_Sym symbol; symbol_reader_next(&reader, &symbol);) {
        if (symbol.st_size != size || symbol.st_shndx != home - file->sections.items)
            continue;
        const char *found = section_text(names, symbol.st_name);
        if (found && !strcmp(found, name))
            return symbol.st_value;
    }
    return 0;
}
