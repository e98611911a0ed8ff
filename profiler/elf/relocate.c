#include "elf/relocate.h"

#include <string.h>

#include "base/memory.h"

// All that DWARF and call-frame information use. A RISC-V linker can shorten code, so there each
// distance is left to it: one relocation sets or adds the end, and another subtracts the start.
static const struct relocation_kind {
    uint16_t machine, type;
    uint8_t bits;
    enum {
        SET,
        SET_RELATIVE,
        ADD,
        SUBTRACT
    } operation;
} kinds[] = {
    {EM_X86_64, R_X86_64_64, 64, SET},
    {EM_X86_64, R_X86_64_32, 32, SET},
    {EM_X86_64, R_X86_64_PC64, 64, SET_RELATIVE},
    {EM_X86_64, R_X86_64_PC32, 32, SET_RELATIVE},
    {EM_AARCH64, R_AARCH64_ABS64, 64, SET},
    {EM_AARCH64, R_AARCH64_ABS32, 32, SET},
    {EM_AARCH64, R_AARCH64_PREL64, 64, SET_RELATIVE},
    {EM_AARCH64, R_AARCH64_PREL32, 32, SET_RELATIVE},
    {EM_RISCV, R_RISCV_64, 64, SET},
    {EM_RISCV, R_RISCV_32, 32, SET},
    {EM_RISCV, R_RISCV_32_PCREL, 32, SET_RELATIVE},
    {EM_RISCV, R_RISCV_SET6, 6, SET},
    {EM_RISCV, R_RISCV_SET8, 8, SET},
    {EM_RISCV, R_RISCV_SET16, 16, SET},
    {EM_RISCV, R_RISCV_SET32, 32, SET},
    {EM_RISCV, R_RISCV_ADD8, 8, ADD},
    {EM_RISCV, R_RISCV_ADD16, 16, ADD},
    {EM_RISCV, R_RISCV_ADD32, 32, ADD},
    {EM_RISCV, R_RISCV_ADD64, 64, ADD},
    {EM_RISCV, R_RISCV_SUB6, 6, SUBTRACT},
    {EM_RISCV, R_RISCV_SUB8, 8, SUBTRACT},
    {EM_RISCV, R_RISCV_SUB16, 16, SUBTRACT},
    {EM_RISCV, R_RISCV_SUB32, 32, SUBTRACT},
    {EM_RISCV, R_RISCV_SUB64, 64, SUBTRACT},
};

static bool fits(uint64_t offset, uint64_t size, uint64_t whole)
{
    return offset <= whole && size <= whole - offset;
}

// Where a section's header is, or 0.
static size_t header_offset(const uint8_t *image, size_t size, size_t index)
{
    Elf64_Ehdr file;
    if (size < sizeof file)
        return 0;
    memcpy(&file, image, sizeof file);
    bool is_valid = !memcmp(file.e_ident, ELFMAG, SELFMAG) &&
                    file.e_ident[EI_CLASS] == ELFCLASS64 && index < file.e_shnum &&
                    fits(file.e_shoff, file.e_shnum * sizeof(Elf64_Shdr), size);
    return is_valid ? file.e_shoff + index * sizeof(Elf64_Shdr) : 0;
}

bool relocate_get_section(const uint8_t *image, size_t size, size_t index, Elf64_Shdr *header)
{
    size_t offset = header_offset(image, size, index);
    return offset && memcpy(header, image + offset, sizeof *header);
}

void relocate_place_section(uint8_t *image, size_t size, size_t index, uint64_t address)
{
    size_t offset = header_offset(image, size, index);
    if (offset)
        memcpy(image + offset + offsetof(Elf64_Shdr, sh_addr), &address, sizeof address);
}

static bool get_contents(const uint8_t *image, size_t size, size_t index, Elf64_Shdr *header)
{
    return relocate_get_section(image, size, index, header) && header->sh_type != SHT_NOBITS &&
           fits(header->sh_offset, header->sh_size, size);
}

static void place_symbols(uint8_t *image, size_t size, const Elf64_Shdr *table)
{
    for (size_t i = 0; i < table->sh_size / sizeof(Elf64_Sym); i++) {
        uint8_t *entry = image + table->sh_offset + i * sizeof(Elf64_Sym);
        Elf64_Sym symbol;
        Elf64_Shdr section;
        memcpy(&symbol, entry, sizeof symbol);
        if (symbol.st_shndx && relocate_get_section(image, size, symbol.st_shndx, &section))
            symbol.st_value += section.sh_addr;
        memcpy(entry, &symbol, sizeof symbol);
    }
}

static size_t size_of(const struct relocation_kind *kind)
{
    return (kind->bits + 7) / 8;
}

// `place` is in the image, and `address` where it is loaded.
static void patch(const struct relocation_kind *kind, uint8_t *place, uint64_t address,
                  uint64_t value)
{
    uint64_t old = 0, mask = UINT64_MAX >> (64 - kind->bits);
    memcpy(&old, place, size_of(kind));
    if (kind->operation == SET_RELATIVE)
        value -= address;
    else if (kind->operation != SET)
        value = kind->operation == ADD ? old + value : old - value;
    value = (old & ~mask) | (value & mask);
    memcpy(place, &value, size_of(kind));
}

static void apply(uint8_t *image, int machine, const Elf64_Shdr *list, const Elf64_Shdr *symbols,
                  const Elf64_Shdr *target)
{
    for (size_t i = 0; i < list->sh_size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela entry;
        Elf64_Sym symbol;
        memcpy(&entry, image + list->sh_offset + i * sizeof entry, sizeof entry);
        uint64_t symbol_offset = ELF64_R_SYM(entry.r_info) * sizeof symbol;
        if (!fits(symbol_offset, sizeof symbol, symbols->sh_size))
            continue;
        memcpy(&symbol, image + symbols->sh_offset + symbol_offset, sizeof symbol);
        array_for_each (kind, kinds)
            if (kind->machine == machine && kind->type == ELF64_R_TYPE(entry.r_info) &&
                fits(entry.r_offset, size_of(kind), target->sh_size))
                patch(kind, image + target->sh_offset + entry.r_offset,
                      target->sh_addr + entry.r_offset, symbol.st_value + entry.r_addend);
    }
}

void relocate(uint8_t *image, size_t size)
{
    Elf64_Ehdr file;
    if (!header_offset(image, size, 0) ||
        (memcpy(&file, image, sizeof file), file.e_type != ET_REL))
        return;
    Elf64_Shdr symbols, list, target;
    size_t index = 0;
    while (!get_contents(image, size, index, &symbols) || symbols.sh_type != SHT_SYMTAB)
        if (++index >= file.e_shnum)
            return;
    place_symbols(image, size, &symbols);

    // In a damaged file, every list could be the whole file.
    uint64_t budget = size;
    for (size_t i = 0; i < file.e_shnum; i++) {
        if (get_contents(image, size, i, &list) && list.sh_type == SHT_RELA &&
            list.sh_size <= budget && get_contents(image, size, list.sh_info, &target) &&
            !(target.sh_flags & (SHF_EXECINSTR | SHF_COMPRESSED))) {
            budget -= list.sh_size;
            apply(image, file.e_machine, &list, &symbols, &target);
        }
    }
}
