#include "own_process.h"

#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

static struct own_area *area_at(struct own_process *process, uint64_t address)
{
    struct own_area *area = process->areas;
    while (area->end && (address < area->start || address >= area->end))
        area++;
    return area;
}

static bool find_code(void *process, uint64_t address, struct unwind_code *code)
{
    const struct own_area *area = area_at(process, address);
    *code = area->code;
    return area->end;
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    struct own_process *process = context;
    const struct own_area *area = area_at(process, address);
    if (!area->end)
        return 0;
    if (size > area->end - address)
        size = area->end - address;
    memcpy(bytes, (const void *)address, size);
    process->read_count++;
    return size;
}

static Elf *open_binary(const struct dl_phdr_info *binary)
{
    enum {
        VDSO_SIZE = 8192
    };
    if (binary->dlpi_addr && binary->dlpi_addr == getauxval(AT_SYSINFO_EHDR))
        return elf_memory((char *)binary->dlpi_addr, VDSO_SIZE);
    int descriptor = open(*binary->dlpi_name ? binary->dlpi_name : "/proc/self/exe", O_RDONLY);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    close(descriptor);
    return elf;
}

static int add_binary(struct dl_phdr_info *binary, size_t size __attribute__((unused)),
                      void *process)
{
    for (size_t i = 0; i < binary->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &binary->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t start = binary->dlpi_addr + segment->p_vaddr;
        Elf *elf = open_binary(binary);
        *area_at(process, 0) = (struct own_area){
            .start = start,
            .end = start + segment->p_memsz,
            .code = {.tables = unwind_tables_create(elf, NULL, NULL), .bias = binary->dlpi_addr},
            .elf = elf,
        };
    }
    return 0;
}

struct own_process *own_process_create(void)
{
    elf_version(EV_CURRENT);
    struct own_process *process = calloc(1, sizeof *process);
    process->target = (struct unwind_target){find_code, read_code, .context = process};
    dl_iterate_phdr(add_binary, process);
    return process;
}

void own_process_destroy(struct own_process *process)
{
    for (struct own_area *area = process->areas; area->end; area++) {
        unwind_tables_destroy(area->code.tables);
        elf_end(area->elf);
        if (area->code.is_generated)
            munmap((void *)area->start, area->end - area->start);
    }
    free(process);
}

struct own_area *own_process_add_generated(struct own_process *process, size_t size)
{
    uint64_t start = (uint64_t)mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct own_area *area = area_at(process, 0);
    *area = (struct own_area){.start = start, .end = start + size, .code.is_generated = true};
    return area;
}

struct own_area *own_process_add_file(struct own_process *process, const char *path)
{
    int descriptor = open(path, O_RDONLY);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    close(descriptor);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        uint64_t start = (uint64_t)elf_rawfile(elf, NULL) + segment.p_offset;
        struct own_area *area = area_at(process, 0);
        *area = (struct own_area){
            .start = start,
            .end = start + segment.p_filesz,
            .code = {.tables = unwind_tables_create(elf, NULL, NULL),
                     .bias = start - segment.p_vaddr},
            .elf = elf,
        };
        return area;
    }
    elf_end(elf);
    return NULL;
}

#if defined(__x86_64__)

struct unwind_sample own_process_sample(const ucontext_t *context, const void *stack_end)
{
    static const int by_dwarf_number[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                          REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                          REG_R12, REG_R13, REG_R14, REG_R15};
    const greg_t *registers = context->uc_mcontext.gregs;
    struct unwind_sample sample = {
        .pc = registers[REG_RIP],
        .stack = (const void *)registers[REG_RSP],
        .stack_size = (uint64_t)stack_end - registers[REG_RSP],
    };
    for (size_t i = 0; i < sizeof by_dwarf_number / sizeof *by_dwarf_number; i++)
        sample.registers[i] = registers[by_dwarf_number[i]];
    return sample;
}

#endif
