#include "made_up_jit.h"

#define STACK_POINTER UINT64_C(0x7000000)

static uint8_t bytes[TARGET_SIZE];
static bool has_exited;

void target_reset(void)
{
    memset(bytes, 0, sizeof bytes);
    has_exited = false;
}

void target_exit(void)
{
    has_exited = true;
}

void *target_at(uint64_t address)
{
    return bytes + (address - TARGET_START);
}

void target_put(uint64_t address, const uint64_t *words, size_t count)
{
    memcpy(target_at(address), words, count * sizeof *words);
}

static bool is_resident(void *context, uint64_t address)
{
    (void)context;
    return !has_exited && address - TARGET_START < TARGET_SIZE;
}

static size_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
    if (!is_resident(context, address) || size > TARGET_START + TARGET_SIZE - address)
        return 0;
    memcpy(out, target_at(address), size);
    return size;
}

struct remote *target_memory(void)
{
    static struct remote memory = {.read = read_memory};
    remote_reset(&memory, UINT64_MAX);
    return &memory;
}

size_t target_put_object(uint64_t address, const char *name, uint64_t code)
{
    struct object {
        Elf64_Ehdr header;
        uint64_t eh_frame;
        Elf64_Rela relocation;
        Elf64_Sym symbols[2];
        char names[128];
        Elf64_Shdr sections[6];
    } object = {
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   ET_REL,
                   EM_X86_64,
                   EV_CURRENT,
                   .e_shoff = offsetof(struct object, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 6,
                   .e_shstrndx = 5},
        .relocation = {.r_info = ELF64_R_INFO(UINT64_C(1), R_X86_64_PC64)},
        .symbols[1] = {19, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, 16, OBJECT_CODE_SIZE},
        .names = "\0.eh_frame\0.symtab",
#define PART(field) .sh_offset = offsetof(struct object, field), .sh_size = sizeof object.field
        .sections = {{0},
                     {0, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, code,
                      .sh_size = 16 + OBJECT_CODE_SIZE},
                     {1, SHT_PROGBITS, SHF_ALLOC, code ? code + 0x1000 : 0, PART(eh_frame)},
                     {0, SHT_RELA, PART(relocation), .sh_link = 4, .sh_info = 2},
                     {11, SHT_SYMTAB, PART(symbols), .sh_link = 5},
                     {0, SHT_STRTAB, PART(names)}},
    };
    snprintf(object.names + 19, sizeof object.names - 19, "%s", name);
    memcpy(target_at(address), &object, sizeof object);
    return sizeof object;
}

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address >= TARGET_CODE;
}

static bool read_stack(void *stack_word, uint64_t address, uint64_t *word)
{
    *word = *(uint64_t *)stack_word;
    return address - STACK_POINTER < 64;
}

const char *target_name(const struct runtime *runtime, void *state, uint64_t time, uint64_t pc,
                        uint64_t caller, const struct script_stack *stack, uint64_t stack_word)
{
    struct unwind_frame frames[] = {{.pc = pc, .sp = STACK_POINTER},
                                    {caller, STACK_POINTER + 8, .is_return_address = true}};
    struct runtime_walk walk = {frames,
                                ARRAY_LENGTH(frames),
                                .is_generated = is_generated,
                                .read_stack = read_stack,
                                .context = &stack_word,
                                .is_resident = is_resident};
    struct runtime_thread thread = {time, .was_read = stack, .pc = pc, .sp = STACK_POINTER};
    CLEANUP(script_stack_deinit)
    struct script_stack result = {.evidence = stack ? stack->evidence : 0};
    if (runtime->begin_walk)
        runtime->begin_walk(state, &thread, &result);
    runtime->complete(state, target_memory(), &thread, &walk, &result);
    static char name[128];
    const struct script_frame *frame = result.frames.items;
    snprintf(name, sizeof name, "%s",
             result.frames.count && frame->is_host && frame->host == 0
                 ? (char *)result.text.bytes + frame->name
                 : "");
    return name;
}
