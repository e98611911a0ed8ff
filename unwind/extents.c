#include "extents.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>

static void add(struct unwind_extents *extents, uint64_t start, uint64_t size)
{
    // Linkers leave the entries of discarded functions at address 0.
    if (start == 0 || start + size <= start)
        return;
    if (extents->count == extents->capacity) {
        size_t capacity = extents->capacity ? 2 * extents->capacity : 256;
        struct unwind_extent *grown = reallocarray(extents->sorted, capacity, sizeof *grown);
        if (!grown)
            return;
        extents->sorted = grown;
        extents->capacity = capacity;
    }
    extents->sorted[extents->count++] = (struct unwind_extent){start, start + size};
}

static int compare_starts(const void *left, const void *right)
{
    const struct unwind_extent *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void sort(struct unwind_extents *extents)
{
    if (extents->count)
        qsort(extents->sorted, extents->count, sizeof *extents->sorted, compare_starts);
}

// The size of a pointer in that encoding, or 0 for one of varying size, which no linker writes.
static size_t encoded_size(uint8_t encoding, size_t address_size)
{
    switch (encoding & 7) {
    case DW_EH_PE_absptr:
        return address_size;
    case DW_EH_PE_udata2:
        return 2;
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static uint64_t decode(const uint8_t *bytes, size_t size, uint8_t encoding)
{
    uint64_t value = 0, sign = encoding & DW_EH_PE_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    memcpy(&value, bytes, size);
    return (value ^ sign) - sign;
}

// How the entries that share `cie` encode their addresses.
static uint8_t address_encoding(const Dwarf_CIE *cie, size_t address_size)
{
    if (cie->augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    size_t used = 0;
    for (const char *letter = cie->augmentation + 1; *letter && used < cie->augmentation_data_size;
         letter++) {
        if (*letter == 'R')
            return cie->augmentation_data[used];
        if (*letter == 'P')
            used += encoded_size(cie->augmentation_data[used], address_size);
        used += *letter == 'P' || *letter == 'L';
    }
    return DW_EH_PE_absptr;
}

void unwind_extents_load_cfi(struct unwind_extents *extents, const struct unwind_cfi *cfi)
{
    extents->is_loaded = true;
    if (!cfi->data || !cfi->data->d_buf)
        return;
    const uint8_t *identity = (const uint8_t *)elf_getident(cfi->elf, NULL);
    size_t address_size = identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    Dwarf_Off known_cie = -1, next;
    uint8_t encoding = 0;

    Dwarf_CFI_Entry entry, cie;
    for (Dwarf_Off offset = 0;
         dwarf_next_cfi(identity, cfi->data, cfi->is_eh_frame, offset, &next, &entry) == 0;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        if (entry.fde.CIE_pointer != known_cie) {
            Dwarf_Off unused;
            known_cie = entry.fde.CIE_pointer;
            if (dwarf_next_cfi(identity, cfi->data, cfi->is_eh_frame, known_cie, &unused, &cie) ||
                !dwarf_cfi_cie_p(&cie))
                break;
            encoding = address_encoding(&cie.cie, address_size);
        }
        size_t size = encoded_size(encoding, address_size);
        if (size == 0 || entry.fde.end - entry.fde.start < (ptrdiff_t)(2 * size))
            continue;
        uint64_t start = decode(entry.fde.start, size, encoding);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            start += cfi->address + (entry.fde.start - (const uint8_t *)cfi->data->d_buf);
        add(extents, start, decode(entry.fde.start + size, size, encoding));
    }
    sort(extents);
}

void unwind_extents_load_symbols(struct unwind_extents *extents, Elf *elf)
{
    extents->is_loaded = true;
    Elf_Scn *section = unwind_find_section(elf, ".symtab");
    Elf_Data *data = elf_getdata(section ? section : unwind_find_section(elf, ".dynsym"), NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
            add(extents, symbol.st_value, symbol.st_size);
    sort(extents);
}

void unwind_extents_clear(struct unwind_extents *extents)
{
    free(extents->sorted);
    *extents = (struct unwind_extents){0};
}

const struct unwind_extent *unwind_extents_find(const struct unwind_extents *extents,
                                                uint64_t address)
{
    size_t low = 0, high = extents->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (extents->sorted[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < extents->sorted[low - 1].end ? &extents->sorted[low - 1] : NULL;
}
