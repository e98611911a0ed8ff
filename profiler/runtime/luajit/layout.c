#include "runtime/luajit/layout.h"

#include "elf/symbol_lookup.h"
#include "unwind/unwind.h"

// In a pattern, '?' stands for any byte.
#define FIND(code, pattern) find(code, pattern, sizeof(pattern) - 1)

// The bytes from the first match on. The pattern must start with three that are given.
static struct cursor find(struct cursor code, const char *pattern, size_t size)
{
    for (const uint8_t *at; code.left && (at = memmem(code.next, code.left, pattern, 3));) {
        cursor_bytes(&code, at - code.next);
        size_t i = 0;
        while (i < size && i < code.left && (pattern[i] == '?' || (uint8_t)pattern[i] == at[i]))
            i++;
        if (i == size)
            return code;
        cursor_bytes(&code, 1);
    }
    return (struct cursor){.failed = true};
}

static uint32_t operand(struct cursor code, size_t offset)
{
    cursor_bytes(&code, offset);
    return cursor_u32(&code);
}

// Distributions strip LuaJIT, and one version string has covered years of changes.
static bool read_interpreter(struct elf_file *binary, struct luajit_layout *layout)
{
    struct section *section = elf_file_section(binary, ".text");
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct cursor text = section_skim(section, 0, UINT64_MAX, &scratch);
    // mov %rbp, cur_L(%r14); movl $INTERPRETING, vmstate(%r14)
    struct cursor entry = FIND(text, "\x49\x89\xae????\x41\xc7\x86????\xff\xff\xff\xff");
    if (entry.failed)
        return false;

    uint64_t text_start = section->header.sh_addr, end;
    struct unwind_tables *tables = must_have(unwind_tables_create(binary->elf, NULL, NULL));
    bool has_extent = unwind_tables_find_function(tables, text_start + (entry.next - text.next),
                                                  &layout->vm, &end);
    unwind_tables_destroy(tables);
    if (!has_extent || layout->vm < text_start || end - text_start > text.left)
        return false;
    layout->vm_size = end - layout->vm;
    struct cursor vm = cursor_over(text.next + (layout->vm - text_start), layout->vm_size);

    // mov glref(%rbp), %r14; add $DISPATCH, %r14
    layout->dispatch = operand(FIND(vm, "\x4c\x8b\x75\x10\x49\x81\xc6"), 7);
    layout->current_thread = layout->dispatch + operand(entry, 3);
    layout->trace_base = layout->current_thread + sizeof(uint64_t);

    // mov trace(%r14), %rcx; mov (%rcx,%rax,8), %rax; mov mcode(%rax), %rax;
    // mov SAVE_L(%rsp), %rbp; mov %rdx, jit_base(%r14)
    struct cursor loop = FIND(
        vm, "\x49\x8b\x8e????\x48\x8b\x04\xc1\x48\x8b\x40?\x48\x8b\x6c\x24\x10\x49\x89\x96????");
    if (!loop.failed) {
        layout->traces = layout->dispatch + operand(loop, 3);
        if (loop.next[14] != LUAJIT_TRACE_CODE ||
            layout->dispatch + operand(loop, 23) != layout->trace_base)
            return false;
    }
    return layout->dispatch && layout->dispatch + operand(entry, 10) == LUAJIT_GLOBAL_VM_STATE;
}

struct luajit_layout *luajit_layout_find(struct elf_file *binary, struct error *error)
{
    if (!symbol_lookup_exported(binary, "luaJIT_setmode"))
        return NULL;
    struct luajit_layout layout = {0};
    if (binary->machine == EM_X86_64 && read_interpreter(binary, &layout))
        return memcpy(must_allocate(1, sizeof layout), &layout, sizeof layout);
    error_set(error, "This LuaJIT cannot be read, so only its native frames are shown. flamewalk "
                     "knows 2.1 from 2021 on, for x86-64 with 64-bit references (GC64).");
    return NULL;
}
