#include "annotate/disassembler.h"

#include <elf.h>
#include <string.h>

#ifdef HAVE_ZYDIS

#include <Zydis/Zydis.h>

static void formatter_init(ZydisFormatter *formatter)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    array_for_each (setting, settings)
        ZydisFormatterSetProperty(formatter, setting->property, setting->value);
}

// Fills `decoded`, and the instruction's text.
static bool format_x86(bool is_64_bit, const uint8_t *bytes, size_t size, uint64_t address,
                       ZydisDecodedInstruction *decoded, struct instruction *instruction)
{
    ZydisMachineMode mode =
        is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    formatter_init(&formatter);
#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE // Zydis 4 and later
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, mode, is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, decoded, operands)))
        return false;
    ZydisFormatterFormatInstruction(&formatter, decoded, operands, decoded->operand_count_visible,
                                    instruction->text, sizeof instruction->text, address, NULL);
#else
    ZydisDecoderInit(&decoder, mode, is_64_bit ? ZYDIS_ADDRESS_WIDTH_64 : ZYDIS_ADDRESS_WIDTH_32);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeBuffer(&decoder, bytes, size, decoded)))
        return false;
    ZydisFormatterFormatInstruction(&formatter, decoded, instruction->text,
                                    sizeof instruction->text, address);
#endif
    return true;
}

static bool decode_x86(bool is_64_bit, const uint8_t *bytes, size_t size, uint64_t address,
                       struct instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    *instruction = (struct instruction){0};
    if (!format_x86(is_64_bit, bytes, size, address, &decoded, instruction))
        return false;

    ZydisInstructionCategory category = decoded.meta.category;
    instruction->size = decoded.length;
    instruction->falls_through =
        category != ZYDIS_CATEGORY_RET && category != ZYDIS_CATEGORY_UNCOND_BR &&
        decoded.mnemonic != ZYDIS_MNEMONIC_INT3 && decoded.mnemonic != ZYDIS_MNEMONIC_UD2 &&
        decoded.mnemonic != ZYDIS_MNEMONIC_HLT;
    instruction->is_call = category == ZYDIS_CATEGORY_CALL;
    if (decoded.raw.imm[0].is_relative)
        instruction->target = address + decoded.length + decoded.raw.imm[0].value.u;
    return true;
}

static bool decode_x86_64(const uint8_t *bytes, size_t size, uint64_t address,
                          struct instruction *instruction)
{
    return decode_x86(true, bytes, size, address, instruction);
}

static bool decode_i386(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *instruction)
{
    return decode_x86(false, bytes, size, address, instruction);
}

#define WITH_ZYDIS(function) function
#else
#define WITH_ZYDIS(function) NULL
#endif

#ifdef HAVE_CAPSTONE

#include <capstone/capstone.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"

#define QUOTE(number) #number
#define CAPSTONE_SONAME(major) "libcapstone.so." QUOTE(major)

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#endif

static struct {
    __typeof__(cs_open) *open;
    __typeof__(cs_disasm) *disasm;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
} capstone;

static bool load_capstone(void)
{
#ifdef STATIC_BUILD
    capstone = (__typeof__(capstone)){cs_open, cs_disasm, cs_free, cs_close};
    return true;
#else
    static const char *const names[] = {"cs_open", "cs_disasm", "cs_free", "cs_close", NULL};
    return library_load(CAPSTONE_SONAME(CS_API_MAJOR), names, &capstone);
#endif
}

// Where a branch leads whose signed count of instructions is in `width` bits, from bit `lowest` up.
static uint64_t aarch64_target(uint32_t word, int lowest, int width, uint64_t address)
{
    int32_t count = (int32_t)(word << (32 - lowest - width)) >> (32 - width);
    return address + (int64_t)count * 4;
}

// From the encoding, since each version of Capstone describes branches in another way, and version
// 4 does not know those that authenticate a pointer.
static void describe_aarch64(uint32_t word, uint64_t address, struct instruction *instruction)
{
    if ((word & 0x7c000000) == 0x14000000) { // b, bl
        instruction->falls_through = instruction->is_call = word >> 31;
        instruction->target = aarch64_target(word, 0, 26, address);
    } else if ((word & 0xfe000000) == 0xd6000000) { // br, blr, ret and their signed forms
        instruction->falls_through = instruction->is_call = (word >> 21 & 7) == 1;
    } else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) { // b.cond, cbz, cbnz
        instruction->target = aarch64_target(word, 5, 19, address);
    } else if ((word & 0x7e000000) == 0x36000000) { // tbz, tbnz
        instruction->target = aarch64_target(word, 5, 14, address);
    } else if ((word & 0xffe0001f) == 0xd4200000) { // brk
        instruction->falls_through = false;
    }
}

// Instructions are all of one size, so one that Capstone does not know hides no other.
static bool decode_aarch64(const uint8_t *bytes, size_t size, uint64_t address,
                           struct instruction *instruction)
{
    uint32_t word;
    csh handle;
    if (size < sizeof word || address % sizeof word)
        return false;
    memcpy(&word, bytes, sizeof word);
    bool is_undefined = word <= UINT16_MAX;
    if (is_undefined || capstone.open(CS_ARCH_AARCH64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
        return false;

    *instruction = (struct instruction){.size = sizeof word, .falls_through = true};
    describe_aarch64(word, address, instruction);
    cs_insn *decoded;
    if (capstone.disasm(handle, bytes, sizeof word, address, 1, &decoded)) {
        snprintf(instruction->text, sizeof instruction->text, "%.15s%s%.110s", decoded->mnemonic,
                 *decoded->op_str ? " " : "", decoded->op_str);
        capstone.free(decoded, 1);
    } else {
        snprintf(instruction->text, sizeof instruction->text, ".inst 0x%08x", word);
    }
    capstone.close(&handle);
    return true;
}

#define WITH_CAPSTONE(function) function
#else
#define WITH_CAPSTONE(function) NULL
#endif

#if defined(HAVE_CAPSTONE) && CS_API_MAJOR >= 5

static void find_riscv64_flow(uint32_t word, struct instruction *instruction, bool *is_direct)
{
    bool is_jump, links;
    if (instruction->size == 4) { // jal, jalr; beq and the like
        is_jump = (word & 0x77) == 0x67;
        links = word >> 7 & 31;
        *is_direct = (word & 0x7f) == 0x6f || (word & 0x7f) == 0x63;
    } else { // c.j; c.jr, c.jalr; c.beqz, c.bnez
        bool is_indirect = (word & 0xe07f) == 0x8002 && word >> 7 & 31;
        is_jump = (word & 0xe003) == 0xa001 || is_indirect;
        links = is_indirect && word >> 12 & 1;
        *is_direct = (word & 3) == 1 && word >> 13 >= 5;
    }
    bool is_ebreak = word == 0x00100073 || word == 0x9002;
    instruction->is_call = is_jump && links;
    instruction->falls_through = (!is_jump || links) && !is_ebreak;
}

// Capstone is told that the code is at 0, so the last operand of a direct jump is its distance.
static void describe_riscv64(const cs_insn *decoded, bool is_direct, uint64_t address,
                             struct instruction *instruction)
{
    const char *operands = decoded->op_str, *space = strrchr(operands, ' '),
               *last = space ? space + 1 : operands;
    if (is_direct) {
        instruction->target = address + strtoull(last, NULL, 0);
        snprintf(instruction->text, sizeof instruction->text, "%.15s %.*s0x%" PRIx64,
                 decoded->mnemonic, (int)(last - operands), operands, instruction->target);
    } else {
        snprintf(instruction->text, sizeof instruction->text, "%.15s%s%.110s", decoded->mnemonic,
                 *operands ? " " : "", operands);
    }
}

// An instruction's first bits give its size, so one that Capstone does not know hides no other.
static bool decode_riscv64(const uint8_t *bytes, size_t size, uint64_t address,
                           struct instruction *instruction)
{
    const cs_mode compressed = 1 << 2; // which each version names differently
    if (size < 2 || address % 2)
        return false;
    *instruction = (struct instruction){.size = (bytes[0] & 3) == 3 ? 4 : 2};
    uint32_t word = 0;
    csh handle;
    if (size < instruction->size)
        return false;
    memcpy(&word, bytes, instruction->size);
    bool is_undefined = !word || (word & 0x1f) == 0x1f, is_direct;
    if (is_undefined ||
        capstone.open(CS_ARCH_RISCV, CS_MODE_RISCV64 | compressed, &handle) != CS_ERR_OK)
        return false;

    find_riscv64_flow(word, instruction, &is_direct);
    cs_insn *decoded;
    if (capstone.disasm(handle, bytes, instruction->size, 0, 1, &decoded)) {
        describe_riscv64(decoded, is_direct, address, instruction);
        capstone.free(decoded, 1);
    } else {
        snprintf(instruction->text, sizeof instruction->text, ".insn 0x%0*x",
                 instruction->size == 4 ? 8 : 4, word);
    }
    capstone.close(&handle);
    return true;
}

#define WITH_CAPSTONE_5(function) function
#else
#define WITH_CAPSTONE_5(function) NULL
#endif

static struct disassembler disassemblers[] = {
    {"x86_64", EM_X86_64, "i386:x86-64", "Zydis", "libzydis-dev", WITH_ZYDIS(decode_x86_64), NULL},
    {"i686", EM_386, "i386", "Zydis", "libzydis-dev", WITH_ZYDIS(decode_i386), NULL},
    {"aarch64", EM_AARCH64, "aarch64", "Capstone", "libcapstone-dev", WITH_CAPSTONE(decode_aarch64),
     WITH_CAPSTONE(load_capstone)},
    {"riscv64", EM_RISCV, "riscv:rv64", "Capstone 5", "libcapstone-dev 5 or later",
     WITH_CAPSTONE_5(decode_riscv64), WITH_CAPSTONE_5(load_capstone)},
};

const struct disassembler *disassembler_find(const char *architecture, int machine,
                                             struct error *error)
{
    array_for_each (known, disassemblers) {
        if (machine ? machine != known->machine : strcmp(architecture, known->architecture) != 0)
            continue;
        if (known->load && !known->load())
            known->decode = NULL;
        return known;
    }
    error_set(error, "cannot disassemble code for %s",
              *architecture ? architecture : "an unknown processor");
    return NULL;
}
