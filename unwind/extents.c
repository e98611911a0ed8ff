#include "extents.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>

#include "containers.h"

static void add(struct unwind_extents *extents, uint64_t start, uint64_t size)
{
    // Linkers leave the entries of discarded functions at address 0.
    if (start == 0 || start + size <= start)
        return;
    void *all =
        unwind_grow(extents->sorted, extents->count, &extents->capacity, sizeof *extents->sorted);
    if (!all)
        return;
    extents->sorted = all;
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

// Most entries share the CIE of the one before.
struct fde_parser {
    const struct unwind_cfi *cfi;
    Dwarf_Off known_cie;
    uint8_t encoding;
};

// Reads the entry at `*offset`, and moves past it. One that is not an FDE has an empty extent.
static bool read_entry(struct fde_parser *parser, Dwarf_Off *offset, struct unwind_extent *extent)
{
    const struct unwind_cfi *cfi = parser->cfi;
    const uint8_t *identity = (const uint8_t *)elf_getident(cfi->elf, NULL);
    size_t address_size = identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    *extent = (struct unwind_extent){0};
    Dwarf_CFI_Entry entry, cie;
    if (dwarf_next_cfi(identity, cfi->data, cfi->is_eh_frame, *offset, offset, &entry) != 0)
        return false;
    if (dwarf_cfi_cie_p(&entry))
        return true;
    if (entry.fde.CIE_pointer != parser->known_cie) {
        Dwarf_Off unused;
        parser->known_cie = entry.fde.CIE_pointer;
        if (dwarf_next_cfi(identity, cfi->data, cfi->is_eh_frame, parser->known_cie, &unused,
                           &cie) != 0 ||
            !dwarf_cfi_cie_p(&cie))
            return false;
        parser->encoding = address_encoding(&cie.cie, address_size);
    }
    size_t size = encoded_size(parser->encoding, address_size);
    if (size == 0 || entry.fde.end - entry.fde.start < (ptrdiff_t)(2 * size))
        return true;
    extent->start = decode(entry.fde.start, size, parser->encoding);
    if ((parser->encoding & 0x70) == DW_EH_PE_pcrel)
        extent->start += cfi->address + (entry.fde.start - (const uint8_t *)cfi->data->d_buf);
    extent->end = extent->start + decode(entry.fde.start + size, size, parser->encoding);
    return true;
}

static void load_cfi(struct unwind_extents *extents, const struct unwind_cfi *cfi)
{
    extents->is_loaded = true;
    struct fde_parser parser = {cfi, -1, 0};
    struct unwind_extent extent;
    for (Dwarf_Off offset = 0; read_entry(&parser, &offset, &extent);)
        add(extents, extent.start, extent.end - extent.start);
    sort(extents);
}

// `.eh_frame_hdr` as every linker writes it. The rows are in order of `start`, and both numbers
// count from the section's address.
struct search_table {
    uint32_t encodings;
    int32_t eh_frame;
    uint32_t count;
    struct {
        int32_t start, entry;
    } rows[];
} __attribute__((packed));

// Null unless the section has that layout. Sets how many rows start at or before `address`.
static const struct search_table *search(const struct search_table *table, size_t size,
                                         uint64_t table_address, uint64_t address, size_t *count)
{
    const uint32_t usual_encodings = 0x3b031b01;
    if (!table || size < sizeof *table || table->encodings != usual_encodings ||
        table->count > (size - sizeof *table) / sizeof *table->rows)
        return NULL;
    *count = 0;
    for (size_t high = table->count; *count < high;) {
        size_t middle = *count + (high - *count) / 2;
        if (table_address + table->rows[middle].start <= address)
            *count = middle + 1;
        else
            high = middle;
    }
    return table;
}

uint64_t unwind_next_function(const void *header, size_t size, uint64_t header_address,
                              uint64_t address)
{
    size_t row;
    const struct search_table *table = search(header, size, header_address, address, &row);
    return table && row < table->count ? header_address + table->rows[row].start : UINT64_MAX;
}

bool unwind_extents_find_in_cfi(struct unwind_extents *extents, const struct unwind_cfi *cfi,
                                uint64_t address, struct unwind_extent *found)
{
    if (!cfi->data || !cfi->data->d_buf)
        return false;
    size_t rows;
    const struct search_table *table = cfi->header ? search(cfi->header->d_buf, cfi->header->d_size,
                                                            cfi->header_address, address, &rows)
                                                   : NULL;
    if (!table) {
        if (!extents->is_loaded)
            load_cfi(extents, cfi);
        const struct unwind_extent *extent = unwind_extents_find(extents, address);
        *found = extent ? *extent : (struct unwind_extent){0};
        return extent;
    }
    Dwarf_Off offset = rows ? cfi->header_address + table->rows[rows - 1].entry - cfi->address : 0;
    return rows && read_entry(&(struct fde_parser){cfi, -1, 0}, &offset, found) &&
           address >= found->start && address < found->end;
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
