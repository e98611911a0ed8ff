#include "runtime/cpython/layout.h"

#include "elf/symbol_lookup.h"

// The start of the table in `_PyRuntime`.
enum {
    COOKIE_SIZE = 8,
    TABLE_SIZE = 1024,
};

static const struct cpython_layout layouts[] = {
#include "runtime/cpython/layouts.inc"
};

const struct cpython_layout *cpython_layout_of(unsigned minor, bool is_free_threaded)
{
    array_for_each (layout, layouts)
        if (layout->minor == minor && layout->is_free_threaded == is_free_threaded)
            return layout;
    return NULL;
}

static void take_offset(struct cursor table, uint32_t place, uint32_t *offset)
{
    cursor_bytes(&table, place);
    *offset = cursor_u64(&table);
}

static void take_described(struct cpython_layout *layout, struct cursor table)
{
    uint32_t serial = layout->interpreter_thread_serial - layout->interpreter_threads;
    take_offset(table, layout->described.runtime_interpreters, &layout->runtime_interpreters);
    take_offset(table, layout->described.interpreter_next, &layout->interpreter_next);
    take_offset(table, layout->described.interpreter_threads, &layout->interpreter_threads);
    take_offset(table, layout->described.thread_next, &layout->thread_next);
    take_offset(table, layout->described.thread_interpreter, &layout->thread_interpreter);
    take_offset(table, layout->described.thread_descriptor, &layout->thread_descriptor);
    take_offset(table, layout->described.thread_tid, &layout->thread_tid);
    take_offset(table, layout->described.thread_frame, &layout->thread_frame);
    layout->interpreter_thread_serial = layout->interpreter_threads + serial;
}

// As in PY_VERSION_HEX, or 0. `Py_Version` came with 3.11, and `Py_NewRef` with 3.10.
static uint32_t find_version(struct elf_file *binary)
{
    uint64_t address = symbol_lookup(binary, "Py_Version");
    struct cursor version = symbol_lookup_bytes(binary, address, sizeof(uint32_t));
    return address ? cursor_u32(&version) : symbol_lookup(binary, "Py_NewRef") ? 0x030a0000 : 0;
}

struct cpython_layout *cpython_layout_find(struct elf_file *binary, struct error *error)
{
    // Even a stripped program that has CPython linked in has the section.
    struct section *section = elf_file_section(binary, ".PyRuntime");
    uint64_t runtime =
        section ? section->header.sh_addr : symbol_lookup_exported(binary, "_PyRuntime");
    if (!runtime || !(section || symbol_lookup_exported(binary, "Py_Initialize")))
        return NULL;

    struct cursor table = symbol_lookup_bytes(binary, runtime, TABLE_SIZE), head = table;
    const void *cookie = cursor_bytes(&head, COOKIE_SIZE);
    bool has_table = cookie && !memcmp(cookie, "xdebugpy", COOKIE_SIZE);
    uint32_t version = has_table ? cursor_u64(&head) : find_version(binary),
             minor = version >> 16 & 0xff;
    const struct cpython_layout *known =
        version >> 24 == 3 ? cpython_layout_of(minor, has_table && cursor_u64(&head)) : NULL;
    if (!known) {
        AUTO_FREE char *name = version ? must_format("CPython %u.%u", version >> 24, minor)
                                       : must_duplicate("This CPython");
        error_set(
            error,
            "%s cannot be read, so only its native frames are shown. flamewalk knows 3.%u to 3.%u.",
            name, layouts[0].minor, layouts[ARRAY_LENGTH(layouts) - 1].minor);
        return NULL;
    }
    struct cpython_layout *layout = memcpy(must_allocate(1, sizeof *layout), known, sizeof *layout);
    layout->runtime = runtime;
    if (has_table)
        take_described(layout, table);
    return layout;
}
