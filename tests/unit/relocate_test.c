// Relocations that come in pairs, in a made-up object. gdb_jit_test.c has a compiler's own.
#include "elf/relocate.h"

#include "testing.h"

enum {
    TEXT = 1,
    DATA,
    SYMBOLS,
    RELOCATIONS,
    SECTION_COUNT
};

struct object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    uint8_t data[16];
    Elf64_Sym symbols[2];
    Elf64_Rela relocations[7];
};

#define SECTION(type, member)                                        \
    .sh_type = (type), .sh_offset = offsetof(struct object, member), \
    .sh_size = sizeof((struct object *)0)->member
#define RELOCATION(offset, type, addend)                \
    {                                                   \
        offset, ELF64_R_INFO(1, R_RISCV_##type), addend \
    }

TEST(riscv_distances_are_worked_out_from_both_ends)
{
    struct object object = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   .e_type = ET_REL,
                   .e_machine = EM_RISCV,
                   .e_shoff = offsetof(struct object, sections),
                   .e_shnum = SECTION_COUNT},
        .sections[TEXT] = {.sh_type = SHT_PROGBITS, .sh_addr = 0x5000},
        .sections[DATA] = {SECTION(SHT_PROGBITS, data), .sh_addr = 0x3000},
        .sections[SYMBOLS] = {SECTION(SHT_SYMTAB, symbols)},
        .sections[RELOCATIONS] = {SECTION(SHT_RELA, relocations), .sh_info = DATA},
        .data = {[8] = 0x40, [9] = 0x77}, // DW_CFA_advance_loc, and a neighbour
        .symbols[1] = {.st_shndx = TEXT, .st_value = 0x3c},
        .relocations = {RELOCATION(0, 32_PCREL, 0), RELOCATION(4, ADD32, 0x123),
                        RELOCATION(4, SUB32, 0), RELOCATION(8, SET6, 10), RELOCATION(8, SUB6, 0),
                        RELOCATION(10, SET16, 1), RELOCATION(12, 64, 0)}, // the last does not fit
    };
    relocate((uint8_t *)&object, sizeof object);
    const uint8_t expected[16] = {0x3c, 0x20, 0, 0, 0x23, 1, 0, 0, 0x40 | 10, 0x77, 0x3d, 0x50};
    assert_memory_equal(object.data, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(riscv_distances_are_worked_out_from_both_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
