#include "elf/plt.h"

#include <sys/param.h>

#include "base/map.h"
#include "base/text.h"
#include "elf/arch.h"

// Linkers lay stubs out in many ways, but each one jumps through a slot, or passes the index of a
// relocation, that says what it is for. So stubs are decoded, and not matched by position.

struct relocation {
    struct section *symbols;
    Elf64_Rela entry;
};

struct plt {
    struct elf_file *binary;
    struct symbol_table *symbols;
    const struct elf_arch *arch;
    struct ranges sections; // that hold stubs, by index
    bool is_loaded;
    struct ranges stubs; // of relocations
    VECTOR(struct relocation) relocations;
};

static bool holds_stubs(const struct section *section)
{
    return (section->header.sh_flags & SHF_EXECINSTR) &&
           (text_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt"));
}

struct plt *plt_create(struct elf_file *binary, struct symbol_table *symbols)
{
    struct plt *plt = must_allocate(1, sizeof *plt);
    plt->binary = binary;
    plt->symbols = symbols;
    plt->arch = elf_arch_find(binary->machine);
    if (!plt->arch->read_stub || binary->word_size != 8)
        return plt;
    for (size_t i = 0; i < binary->sections.count; i++) {
        const struct section *section = elf_file_section_at(binary, i);
        if (section && holds_stubs(section))
            ranges_add(&plt->sections, section->header.sh_addr, section->header.sh_size, i);
    }
    ranges_sort(&plt->sections);
    return plt;
}

void plt_destroy(struct plt *plt)
{
    vector_deinit(&plt->sections);
    vector_deinit(&plt->stubs);
    vector_deinit(&plt->relocations);
    free(plt);
}

static void add_stubs(struct plt *plt, struct section *section, struct map *slots)
{
    struct section *lazy = elf_file_section(plt->binary, ".rela.plt");
    struct cursor code = section_read_all(section);
    for (uint64_t address = section->header.sh_addr; code.left;) {
        size_t before = code.left;
        struct stub_target target = plt->arch->read_stub(&code, address);
        if (target.kind == STUB_RELOCATION)
            target.value = section_number(lazy, target.value * sizeof(Elf64_Rela), 8);
        if (target.value) {
            if (!map_get(slots, target.value)) {
                vector_push(&plt->relocations, (struct relocation){0});
                map_put(slots, target.value, plt->relocations.count);
            }
            ranges_add(&plt->stubs, address, before - code.left, map_get(slots, target.value) - 1);
        }
        address += before - code.left;
    }
}

static void match_relocations(struct plt *plt, struct section *section, const struct map *slots)
{
    Elf64_Rela block[1024];
    size_t count = section->header.sh_size / sizeof *block;
    for (size_t i = 0; i < count; i++) {
        size_t within = i % ARRAY_LENGTH(block), left = (count - i) * sizeof *block;
        if (!within && !section_copy(section, i * sizeof *block, block, MIN(left, sizeof block)))
            return;
        uint64_t number = map_get(slots, block[within].r_offset);
        if (number)
            plt->relocations.items[number - 1] = (struct relocation){
                elf_file_section_at(plt->binary, section->header.sh_link), block[within]};
    }
}

static void load(struct plt *plt)
{
    CLEANUP(map_deinit) struct map slots = {0}; // to 1 + the index in `relocations`
    vector_for_each (section, &plt->sections)
        add_stubs(plt, elf_file_section_at(plt->binary, section->id), &slots);
    for (size_t i = 0; i < plt->binary->sections.count; i++) {
        struct section *section = elf_file_section_at(plt->binary, i);
        if (section && section->header.sh_type == SHT_RELA &&
            (section->header.sh_flags & SHF_ALLOC))
            match_relocations(plt, section, &slots);
    }
    ranges_sort(&plt->stubs);
    plt->is_loaded = true;
}

bool plt_find(struct plt *plt, uint64_t address, struct function *function)
{
    if (!ranges_find(&plt->sections, address, NULL))
        return false;
    if (!plt->is_loaded)
        load(plt);
    const struct range *stub = ranges_find(&plt->stubs, address, NULL);
    if (!stub)
        return false;
    const struct relocation *relocation = &plt->relocations.items[stub->id];
    uint64_t info = relocation->entry.r_info;
    const char *name =
        ELF64_R_TYPE(info) == plt->arch->indirect_relocation
            ? symbol_table_find_indirect(plt->symbols, relocation->entry.r_addend)
            : symbol_table_name_at(plt->binary, relocation->symbols, ELF64_R_SYM(info));
    *function = (struct function){name, stub->start, stub->size};
    return name;
}
