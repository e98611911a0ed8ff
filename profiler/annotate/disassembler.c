#include "annotate/disassembler.h"

#include <elf.h>
#include <string.h>

#ifdef HAVE_ZYDIS

#include <Zydis/Zydis.h>

static void format_x86(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                       uint64_t address, struct instruction *instruction)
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
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    array_for_each (setting, settings)
        ZydisFormatterSetProperty(&formatter, setting->property, setting->value);
    ZydisFormatterFormatInstruction(&formatter, decoded, operands, decoded->operand_count_visible,
                                    instruction->text, sizeof instruction->text, address, NULL);
}

static bool decode_x86(ZydisMachineMode mode, ZydisStackWidth width, const uint8_t *bytes,
                       size_t size, uint64_t address, struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, mode, width);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)))
        return false;

    ZydisInstructionCategory category = decoded.meta.category;
    *instruction = (struct instruction){
        .size = decoded.length,
        .falls_through = category != ZYDIS_CATEGORY_RET && category != ZYDIS_CATEGORY_UNCOND_BR &&
                         decoded.mnemonic != ZYDIS_MNEMONIC_INT3 &&
                         decoded.mnemonic != ZYDIS_MNEMONIC_UD2 &&
                         decoded.mnemonic != ZYDIS_MNEMONIC_HLT,
        .is_call = category == ZYDIS_CATEGORY_CALL,
    };
    if (decoded.raw.imm[0].is_relative)
        instruction->target = address + decoded.length + decoded.raw.imm[0].value.u;
    format_x86(&decoded, operands, address, instruction);
    return true;
}

static bool decode_x86_64(const uint8_t *bytes, size_t size, uint64_t address,
                          struct instruction *instruction)
{
    return decode_x86(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64, bytes, size, address,
                      instruction);
}

static bool decode_i386(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *instruction)
{
    return decode_x86(ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32, bytes, size, address,
                      instruction);
}

#define WITH_ZYDIS(function) function
#else
#define WITH_ZYDIS(function) NULL
#endif

#ifdef HAVE_CAPSTONE

#include <capstone/capstone.h>
#include <stdio.h>

#include "base/library.h"

#define QUOTE(number) #number
#define CAPSTONE_SONAME(major) "libcapstone.so." QUOTE(major)

static struct {
    __typeof__(cs_open) *open;
    __typeof__(cs_option) *option;
    __typeof__(cs_disasm) *disasm;
    __typeof__(cs_insn_group) *insn_group;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
} capstone;

static bool load_capstone(void)
{
    static const char *const names[] = {"cs_open", "cs_option", "cs_disasm", "cs_insn_group",
                                        "cs_free", "cs_close",  NULL};
    return library_load(CAPSTONE_SONAME(CS_API_MAJOR), names, &capstone);
}

static void describe_aarch64(csh handle, const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    unsigned id = decoded->id;
    bool always_jumps = id == ARM64_INS_BR || (id == ARM64_INS_B && detail->cc == ARM64_CC_INVALID);
    instruction->falls_through = !always_jumps && id != ARM64_INS_RET && id != ARM64_INS_BRK;
    instruction->is_call = id == ARM64_INS_BL || id == ARM64_INS_BLR;

    const cs_arm64_op *last = &detail->operands[detail->op_count ? detail->op_count - 1 : 0];
    if ((instruction->is_call || capstone.insn_group(handle, decoded, CS_GRP_JUMP)) &&
        last->type == ARM64_OP_IMM)
        instruction->target = last->imm;
    snprintf(instruction->text, sizeof instruction->text, "%.15s%s%.110s", decoded->mnemonic,
             *decoded->op_str ? " " : "", decoded->op_str);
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
    if (is_undefined || capstone.open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
        return false;

    bool is_signed_return = (word & ~0x400) == 0xd65f0bff;
    *instruction = (struct instruction){.size = sizeof word, .falls_through = !is_signed_return};
    capstone.option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *decoded;
    if (capstone.disasm(handle, bytes, sizeof word, address, 1, &decoded)) {
        describe_aarch64(handle, decoded, instruction);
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

static struct disassembler disassemblers[] = {
    {"x86_64", EM_X86_64, "i386:x86-64", "Zydis", "libzydis-dev", WITH_ZYDIS(decode_x86_64), NULL},
    {"i686", EM_386, "i386", "Zydis", "libzydis-dev", WITH_ZYDIS(decode_i386), NULL},
    {"aarch64", EM_AARCH64, "aarch64", "Capstone", "libcapstone-dev", WITH_CAPSTONE(decode_aarch64),
     WITH_CAPSTONE(load_capstone)},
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
