#include "elf/arch.h"

#include <elf.h>

#include "base/compat.h"
#include "base/memory.h"

static bool accept(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return code->left >= size && !memcmp(code->next, bytes, size) && cursor_bytes(code, size);
}

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BND_PREFIX "\xf2"
#define JUMP "\xe9"
#define JUMP_THROUGH_RIP "\xff\x25"
#define PUSH_CONSTANT "\x68"
#define TRAP "\xcc"
#define MOVE_TO_R11D "\x41\xbb"

// Stubs take 16 bytes, or 8 in .plt.got when they are only a jump and its padding.
static struct stub_target read_x86_64_stub(struct cursor *code, uint64_t address)
{
    struct stub_target target = {STUB_UNKNOWN, 0};
    struct cursor stub = *code;
    size_t size = 16;
    accept(&stub, ENDBR64);
    if (accept(&stub, PUSH_CONSTANT) || accept(&stub, MOVE_TO_R11D))
        target = (struct stub_target){STUB_RELOCATION, cursor_u32(&stub)};
    accept(&stub, BND_PREFIX);
    if (accept(&stub, JUMP_THROUGH_RIP)) {
        int32_t distance = cursor_u32(&stub);
        size_t length = code->left - stub.left;
        target = (struct stub_target){STUB_SLOT, address + length + distance};
        if (length <= 8 && (accept(&stub, "\x66\x90") || accept(&stub, "\x90") ||
                            (accept(&stub, TRAP TRAP) && !accept(&stub, TRAP))))
            size = 8;
    }
    cursor_bytes(code, size);
    return target;
}

static uint64_t read_x86_64_jump(struct cursor code, uint64_t address)
{
    uint64_t end = address + code.left;
    accept(&code, ENDBR64);
    return accept(&code, JUMP) && code.left == 4 ? end + (int32_t)cursor_u32(&code) : 0;
}

#define BTI_C "\x5f\x24\x03\xd5"

// [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add x16, x16, OFFSET; [autia1716;] br x17
static struct stub_target read_aarch64_stub(struct cursor *code, uint64_t address)
{
    struct cursor stub = *code;
    cursor_u32(code);
    if (accept(&stub, BTI_C))
        address += 4;
    uint32_t page = cursor_u32(&stub), load = cursor_u32(&stub);
    cursor_u32(&stub);
    accept(&stub, "\x9f\x21\x03\xd5");
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
        cursor_u32(&stub) != 0xd61f0220)
        return (struct stub_target){STUB_UNKNOWN, 0};
    *code = stub;
    uint64_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
    pages = (pages ^ 0x100000) - 0x100000;
    return (struct stub_target){STUB_SLOT,
                                ((address >> 12) + pages) << 12 | (load >> 10 & 0x1ff) * 8};
}

// [bti c;] b TARGET
static uint64_t read_aarch64_jump(struct cursor code, uint64_t address)
{
    if (accept(&code, BTI_C))
        address += 4;
    uint32_t jump = cursor_u32(&code);
    uint64_t distance = ((jump & 0x3ffffff) ^ UINT64_C(0x2000000)) - 0x2000000;
    return jump >> 26 == 5 && !code.left ? address + 4 * distance : 0;
}

// auipc t3, HIGH; ld t3, LOW(t3); jalr t1, t3; nop
static struct stub_target read_riscv64_stub(struct cursor *code, uint64_t address)
{
    struct cursor stub = *code;
    cursor_u32(code);
    uint32_t high = cursor_u32(&stub), load = cursor_u32(&stub);
    if ((high & 0xfff) != 0xe17 || (load & 0xfffff) != 0xe3e03 || cursor_u32(&stub) != 0xe0367)
        return (struct stub_target){STUB_UNKNOWN, 0};
    cursor_u32(&stub);
    *code = stub;
    return (struct stub_target){STUB_SLOT,
                                address + (int32_t)(high & ~0xfff) + ((int32_t)load >> 20)};
}

const struct elf_arch *elf_arch_find(int machine)
{
    static const struct elf_arch all[] = {
        {EM_X86_64, '\0', R_X86_64_IRELATIVE, read_x86_64_stub, read_x86_64_jump},
        {EM_AARCH64, '$', R_AARCH64_IRELATIVE, read_aarch64_stub, read_aarch64_jump},
        {EM_RISCV, '$', R_RISCV_IRELATIVE, read_riscv64_stub, NULL},
    };
    static const struct elf_arch unknown = {.mapping_prefix = '$'};
    array_for_each (arch, all)
        if (arch->machine == machine)
            return arch;
    return &unknown;
}
