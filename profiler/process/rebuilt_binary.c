#include "process/rebuilt_binary.h"

#include <elf.h>
#include <stddef.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/vector.h"

enum {
    MAX_SEGMENTS = 32,
    MAX_DYNAMIC_ENTRIES = 128,
    MAX_FILE_SIZE = 512 << 20,
};

// Section headers are not loaded, so we write the few that naming and unwinding need.
static const char section_names[] =
    "\0.shstrtab\0.eh_frame\0.eh_frame_hdr\0.text\0.dynstr\0.dynsym\0.note";

struct rebuild {
    struct target_memory *memory;
    uint64_t bias;
    Elf64_Ehdr header;
    VECTOR(Elf64_Phdr) segments;
    VECTOR(uint8_t) file;
    VECTOR(Elf64_Shdr) sections;
};

static void rebuild_deinit(struct rebuild *rebuild)
{
    vector_deinit(&rebuild->segments);
    vector_deinit(&rebuild->file);
    vector_deinit(&rebuild->sections);
}

// The header is in the nearest mapping of the file's start at or below the code. 0 if the
// mappings cannot be read.
static uint64_t find_header(pid_t tid, const struct mapping *code)
{
    if (!code->offset)
        return code->start;
    uint64_t address = 0;
    CLEANUP(mapping_list_deinit) struct mapping_list all;
    mapping_list_init(&all, tid);
    vector_for_each (mapping, &all.mappings)
        if ((uint32_t)mapping->inode == (uint32_t)code->inode && !mapping->offset &&
            mapping->start <= code->start)
            address = mapping->start;
    return address || !all.mappings.count ? address : code->start;
}

static bool read_headers(struct rebuild *rebuild, const struct mapping *code, bool *is_not_elf)
{
    uint64_t address = find_header(rebuild->memory->tid, code);
    Elf64_Ehdr *header = &rebuild->header;
    bool is_read =
        target_memory_read(rebuild->memory, address, header, sizeof *header) == sizeof *header;
    *is_not_elf = is_read && memcmp(header->e_ident, ELFMAG, SELFMAG) != 0;
    size_t size = header->e_phnum * sizeof(Elf64_Phdr);
    if (!is_read || *is_not_elf || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phnum > MAX_SEGMENTS)
        return false;
    vector_resize(&rebuild->segments, header->e_phnum);
    if (target_memory_read(rebuild->memory, address + header->e_phoff, rebuild->segments.items,
                           size) != size)
        return false;
    vector_for_each (segment, &rebuild->segments)
        if (segment->p_type == PT_LOAD && !segment->p_offset)
            rebuild->bias = address - segment->p_vaddr;
    return true;
}

static bool is_copied(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && !(segment->p_flags & PF_W);
}

static bool copy_segments(struct rebuild *rebuild)
{
    vector_resize(&rebuild->file, sizeof rebuild->header);
    vector_for_each (segment, &rebuild->segments) {
        if (!is_copied(segment))
            continue;
        if (segment->p_offset > MAX_FILE_SIZE || segment->p_filesz > MAX_FILE_SIZE)
            return false;
        vector_resize(&rebuild->file,
                      MAX(rebuild->file.count, segment->p_offset + segment->p_filesz));
        if (target_memory_read(rebuild->memory, rebuild->bias + segment->p_vaddr,
                               rebuild->file.items + segment->p_offset,
                               segment->p_filesz) != segment->p_filesz)
            return false;
    }
    return true;
}

static Elf64_Shdr *add_section(struct rebuild *rebuild, const char *name, uint32_t type)
{
    const char *found = memmem(section_names, sizeof section_names, name, strlen(name) + 1);
    vector_push(&rebuild->sections,
                (Elf64_Shdr){.sh_name = found - section_names, .sh_type = type});
    return &vector_last(&rebuild->sections);
}

// Null unless the range was copied.
static Elf64_Shdr *add_loaded_section(struct rebuild *rebuild, const char *name, uint32_t type,
                                      uint64_t address, uint64_t size)
{
    vector_for_each (segment, &rebuild->segments) {
        uint64_t within = address - segment->p_vaddr;
        if (!is_copied(segment) || within >= segment->p_filesz || size > segment->p_filesz - within)
            continue;
        Elf64_Shdr *section = add_section(rebuild, name, type);
        section->sh_flags = SHF_ALLOC | (segment->p_flags & PF_X ? SHF_EXECINSTR : 0);
        section->sh_addr = address;
        section->sh_offset = segment->p_offset + within;
        section->sh_size = size;
        return section;
    }
    return NULL;
}

// Renumbers the section of each symbol to match the section headers that we wrote.
static void renumber_symbol_sections(struct rebuild *rebuild, const Elf64_Shdr *symbols)
{
    for (uint64_t at = 0; at + sizeof(Elf64_Sym) <= symbols->sh_size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, rebuild->file.items + symbols->sh_offset + at, sizeof symbol);
        bool is_defined = symbol.st_shndx != SHN_UNDEF;
        symbol.st_shndx = SHN_UNDEF;
        vector_for_each (section, &rebuild->sections)
            if (is_defined && !strcmp(section_names + section->sh_name, ".text") &&
                symbol.st_value - section->sh_addr < section->sh_size)
                symbol.st_shndx = section - rebuild->sections.items;
        memcpy(rebuild->file.items + symbols->sh_offset + at, &symbol, sizeof symbol);
    }
}

static void add_symbols(struct rebuild *rebuild, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES] = {0};
    target_memory_read(rebuild->memory, rebuild->bias + dynamic->p_vaddr, entries,
                       MIN(dynamic->p_filesz, sizeof entries));
    uint64_t values[DT_NUM] = {0}, end = UINT64_MAX;
    array_for_each (entry, entries) {
        // Some loaders add the bias to the addresses here.
        entry->d_un.d_ptr -= entry->d_un.d_ptr >= rebuild->bias ? rebuild->bias : 0;
        if (entry->d_tag > DT_NULL && entry->d_tag < DT_NUM)
            values[entry->d_tag] = entry->d_un.d_val;
    }
    // Nothing gives the table's size, but linkers put one of these straight after it.
    array_for_each (entry, entries)
        if ((entry->d_tag == DT_STRTAB || entry->d_tag == DT_VERSYM || entry->d_tag == DT_HASH ||
             entry->d_tag == DT_GNU_HASH) &&
            entry->d_un.d_ptr > values[DT_SYMTAB])
            end = MIN(end, entry->d_un.d_ptr);

    if (!add_loaded_section(rebuild, ".dynstr", SHT_STRTAB, values[DT_STRTAB], values[DT_STRSZ]))
        return;
    Elf64_Shdr *symbols = add_loaded_section(rebuild, ".dynsym", SHT_DYNSYM, values[DT_SYMTAB],
                                             end - values[DT_SYMTAB]);
    if (!symbols)
        return;
    symbols->sh_link = rebuild->sections.count - 2;
    symbols->sh_entsize = sizeof(Elf64_Sym);
    renumber_symbol_sections(rebuild, symbols);
}

// Without these, libdw would read the whole file. The index gives only the start of the table, as
// an offset from the field that holds it.
static void add_frame_tables(struct rebuild *rebuild, const Elf64_Phdr *index)
{
    enum {
        SIGNED_RELATIVE_4_BYTES = 0x1b
    };
    struct {
        uint8_t version, encoding, other_encodings[2];
        int32_t offset;
    } head;
    const Elf64_Shdr *section =
        add_loaded_section(rebuild, ".eh_frame_hdr", SHT_PROGBITS, index->p_vaddr, index->p_filesz);
    if (!section || section->sh_size < sizeof head)
        return;
    memcpy(&head, rebuild->file.items + section->sh_offset, sizeof head);
    uint64_t start = index->p_vaddr + offsetof(typeof(head), offset) + head.offset;
    vector_for_each (segment, &rebuild->segments)
        if (head.encoding == SIGNED_RELATIVE_4_BYTES && is_copied(segment) &&
            start - segment->p_vaddr < segment->p_filesz)
            add_loaded_section(rebuild, ".eh_frame", SHT_PROGBITS, start,
                               segment->p_vaddr + segment->p_filesz - start);
}

static void add_sections(struct rebuild *rebuild)
{
    vector_resize(&rebuild->sections, 1);
    vector_for_each (segment, &rebuild->segments) {
        bool is_note = segment->p_type == PT_NOTE;
        if (!is_note && !(is_copied(segment) && (segment->p_flags & PF_X)))
            continue;
        Elf64_Shdr *section = add_loaded_section(rebuild, is_note ? ".note" : ".text",
                                                 is_note ? SHT_NOTE : SHT_PROGBITS,
                                                 segment->p_vaddr, segment->p_filesz);
        if (section)
            section->sh_addralign = is_note ? segment->p_align : 1;
    }
    vector_for_each (segment, &rebuild->segments) {
        if (segment->p_type == PT_DYNAMIC)
            add_symbols(rebuild, segment);
        if (segment->p_type == PT_GNU_EH_FRAME)
            add_frame_tables(rebuild, segment);
    }
}

static int write_file(struct rebuild *rebuild)
{
    size_t names_offset = rebuild->file.count;
    vector_resize(&rebuild->file, roundup(names_offset + sizeof section_names, 8));
    memcpy(rebuild->file.items + names_offset, section_names, sizeof section_names);
    Elf64_Shdr *names = add_section(rebuild, ".shstrtab", SHT_STRTAB);
    names->sh_offset = names_offset;
    names->sh_size = sizeof section_names;

    rebuild->header.e_shoff = rebuild->file.count;
    rebuild->header.e_shentsize = sizeof(Elf64_Shdr);
    rebuild->header.e_shnum = rebuild->sections.count;
    rebuild->header.e_shstrndx = rebuild->sections.count - 1;
    memcpy(rebuild->file.items, &rebuild->header, sizeof rebuild->header);

    AUTO_CLOSE int descriptor =
        file_create_in_memory("rebuild", rebuild->file.items, rebuild->file.count);
    bool is_written = file_write_all(descriptor, rebuild->sections.items,
                                     rebuild->sections.count * sizeof(Elf64_Shdr));
    return is_written ? take_descriptor(&descriptor) : -1;
}

int rebuild_binary(struct target_memory *memory, const struct mapping *code, bool *is_not_elf)
{
    CLEANUP(rebuild_deinit) struct rebuild rebuild = {.memory = memory};
    if (!read_headers(&rebuild, code, is_not_elf) || !copy_segments(&rebuild))
        return -1;
    add_sections(&rebuild);
    return write_file(&rebuild);
}
