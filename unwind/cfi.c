#include "cfi.h"

#include <gelf.h>
#include <stdlib.h>

#include "expression.h"

// ---- Opening ----

// libelf reads a section whole, and a sparse file can claim any size.
#define MAX_SECTION_SIZE (UINT64_C(1) << 30)

static Elf_Scn *find_any_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

Elf_Scn *unwind_find_section(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = find_any_section(elf, name, &header);
    return section && header.sh_size <= MAX_SECTION_SIZE ? section : NULL;
}

void unwind_cfi_open_eh_frame(struct unwind_cfi *cfi, Elf *elf)
{
    *cfi = (struct unwind_cfi){.elf = elf, .is_eh_frame = true};
    GElf_Shdr frames = {0}, index = {0};
    Elf_Scn *data = find_any_section(elf, ".eh_frame", &frames);
    Elf_Scn *header = find_any_section(elf, ".eh_frame_hdr", &index);
    if ((data && frames.sh_size > MAX_SECTION_SIZE) || (header && index.sh_size > MAX_SECTION_SIZE))
        return;
    cfi->table = dwarf_getcfi_elf(elf);
    cfi->data = elf_rawdata(data, NULL);
    cfi->address = frames.sh_addr;
    cfi->header = elf_rawdata(header, NULL);
    cfi->header_address = index.sh_addr;
}

// libdw takes only whole ELF files, and loads every debug section of one. So a section is given to
// it in a file of its own.
struct wrapper {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[32];
    uint8_t contents[];
};

static void open_wrapper(struct unwind_cfi *cfi, const char *name, const void *bytes, size_t size,
                         const struct unwind_arch *arch)
{
    struct wrapper *wrapper = malloc(sizeof *wrapper + size);
    if (!wrapper)
        return;
    *wrapper = (struct wrapper){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = arch->machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 2},
        .sections[1] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_addr = cfi->address,
                        .sh_offset = offsetof(struct wrapper, contents),
                        .sh_size = size},
        .sections[2] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct wrapper, names),
                        .sh_size = sizeof wrapper->names},
    };
    memcpy(wrapper->names + 1, name, strlen(name) + 1);
    memcpy(wrapper->contents, bytes, size);
    cfi->wrapper = wrapper;
    elf_version(EV_CURRENT);
    cfi->elf = elf_memory((char *)wrapper, sizeof *wrapper + size);
    cfi->data = elf_rawdata(elf_getscn(cfi->elf, 1), NULL);
}

static Elf_Data *inflated_debug_frame(Elf *elf)
{
    // Both calls fail, harmlessly, on a section that is not compressed.
    Elf_Scn *section = unwind_find_section(elf, ".debug_frame");
    if (section)
        elf_compress(section, 0, 0);
    else if ((section = unwind_find_section(elf, ".zdebug_frame")))
        elf_compress_gnu(section, 0, 0);

    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_flags & SHF_COMPRESSED)
        return NULL;
    return elf_getdata(section, NULL);
}

void unwind_cfi_open_debug_frame(struct unwind_cfi *cfi, Elf *elf, const struct unwind_arch *arch)
{
    *cfi = (struct unwind_cfi){0};
    Elf_Data *data = gelf_getclass(elf) == ELFCLASS64 ? inflated_debug_frame(elf) : NULL;
    if (!data || !data->d_buf)
        return;
    open_wrapper(cfi, ".debug_frame", data->d_buf, data->d_size, arch);
    if (cfi->elf)
        cfi->dwarf = dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL);
    cfi->table = dwarf_getcfi(cfi->dwarf);
}

void unwind_cfi_open_bytes(struct unwind_cfi *cfi, const void *bytes, size_t size, uint64_t address,
                           const struct unwind_arch *arch)
{
    *cfi = (struct unwind_cfi){.address = address, .is_eh_frame = true};
    open_wrapper(cfi, ".eh_frame", bytes, size, arch);
    if (cfi->elf)
        cfi->table = dwarf_getcfi_elf(cfi->elf);
}

void unwind_cfi_close(struct unwind_cfi *cfi)
{
    if (cfi->dwarf)
        dwarf_end(cfi->dwarf);
    else if (cfi->table)
        dwarf_cfi_end(cfi->table);
    if (cfi->wrapper)
        elf_end(cfi->elf);
    free(cfi->wrapper);
    *cfi = (struct unwind_cfi){0};
}

// ---- Rows ----

// `otherwise` stands for a register that the row leaves alone or calls undefined. libdw does not
// tell those from one that it never mentions, and some versions have the wrong default for rbx.
static struct unwind_location import_register(Dwarf_Frame *row, int number,
                                              struct unwind_rule *rule,
                                              struct unwind_location otherwise)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(row, number, room, &operations, &count) != 0)
        return (struct unwind_location){UNWIND_LOST, 0, 0};
    return count ? unwind_expression_import(rule, operations, count, false) : otherwise;
}

// A frame holds its return address. glibc's tables for lazy binding on aarch64 leave that above the
// CFA, as they forget the words that the stub pushed.
static void cover_return_address(const struct unwind_rule *rule, struct unwind_location *sp)
{
    struct unwind_location slot = rule->return_address;
    if (slot.kind == UNWIND_SAVED && slot.base == UNWIND_CFA && sp->kind == UNWIND_VALUE &&
        sp->base == UNWIND_CFA && sp->offset == 0 && slot.offset >= 0 && slot.offset < INT16_MAX)
        sp->offset = slot.offset + (int32_t)sizeof(uint64_t);
}

static bool import_row(Dwarf_Frame *row, const struct unwind_arch *arch, struct unwind_rule *rule)
{
    bool is_signal_frame;
    int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal_frame);
    Dwarf_Op room[3], *operations;
    size_t count;
    if (return_column < 0 || dwarf_frame_cfa(row, &operations, &count) != 0)
        return false;

    memset(rule, 0, offsetof(struct unwind_rule, operations));
    rule->is_signal_frame = is_signal_frame;
    rule->cfa = unwind_expression_import(rule, operations, count, true);

    if (dwarf_frame_register(row, return_column, room, &operations, &count) != 0)
        return false;
    if (count == 0 && operations) // undefined, which marks the outermost frame
        return true;
    if (count)
        rule->return_address = unwind_expression_import(rule, operations, count, false);
    else if (return_column < arch->register_count) // still in a link register
        rule->return_address = (struct unwind_location){UNWIND_VALUE, return_column, 0};

    for (unsigned number = 0; number < arch->register_count; number++) {
        struct unwind_location otherwise = {UNWIND_LOST, 0, 0};
        if (number == arch->sp)
            otherwise = (struct unwind_location){UNWIND_VALUE, UNWIND_CFA, 0};
        else if (arch->preserved >> number & 1)
            otherwise = (struct unwind_location){UNWIND_VALUE, number, 0};
        else if (!is_signal_frame) // a caller keeps nothing there across its call
            continue;
        rule->registers[number] = import_register(row, number, rule, otherwise);
    }
    cover_return_address(rule, &rule->registers[arch->sp]);
    return rule->cfa.kind != UNWIND_LOST && rule->return_address.kind != UNWIND_LOST;
}

// The row's start is of no use: after DW_CFA_restore_state, libdw gives that of the row restored.
uint64_t unwind_cfi_find_rule(const struct unwind_cfi *cfi, const struct unwind_arch *arch,
                              uint64_t address, struct unwind_rule *rule)
{
    Dwarf_Frame *row;
    if (!cfi->table || dwarf_cfi_addrframe(cfi->table, address, &row) != 0)
        return 0;
    Dwarf_Addr end = 0;
    if (import_row(row, arch, rule))
        dwarf_frame_info(row, NULL, &end, NULL);
    free(row);
    return end > address ? end : 0;
}

bool unwind_cfi_lacks_epilogue(const struct unwind_cfi *cfi, uint64_t start, uint64_t end)
{
    Dwarf_Op at_entry = {0};
    bool has_frame = false;
    for (uint64_t address = start, next; address < end; address = next) {
        Dwarf_Frame *row;
        if (dwarf_cfi_addrframe(cfi->table, address, &row) != 0)
            return false;
        dwarf_frame_info(row, NULL, &next, NULL);
        Dwarf_Op *operations, cfa = {0};
        size_t count;
        if (dwarf_frame_cfa(row, &operations, &count) == 0 && count == 1)
            cfa = operations[0];
        free(row);

        if (address == start)
            at_entry = cfa;
        bool is_as_at_entry = cfa.number == at_entry.number && cfa.number2 == at_entry.number2;
        if (next <= address || (has_frame && is_as_at_entry))
            return false;
        has_frame = !is_as_at_entry;
    }
    return has_frame;
}
