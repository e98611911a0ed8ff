#include "symbol/disassembler.h"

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

static const struct disassembler disassemblers[] = {
    {"x86_64", EM_X86_64, "i386:x86-64", WITH_ZYDIS(decode_x86_64)},
    {"i686", EM_386, "i386", WITH_ZYDIS(decode_i386)},
};

const struct disassembler *disassembler_find(const char *architecture, int machine,
                                             struct error *error)
{
    array_for_each (known, disassemblers)
        if (machine ? machine == known->machine : !strcmp(architecture, known->architecture))
            return known;
    error_set(error, "cannot disassemble code for %s",
              *architecture ? architecture : "an unknown processor");
    return NULL;
}
