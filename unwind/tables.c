#include "tables.h"

#include <gelf.h>
#include <stdlib.h>

#include "containers.h"
#include "rows.h"

// Where call-frame information can be, cheapest first. Each is opened when those before it fail.
enum {
    EH_FRAME,
    DEBUG_FRAME,
    SEPARATE_DEBUG_FRAME,
    SOURCE_COUNT
};

struct source {
    bool is_open;
    struct unwind_cfi cfi;
    struct unwind_extents functions;
};

struct unwind_tables {
    Elf *elf;
    const struct unwind_arch *arch; // may be null
    uint64_t entry;
    bool has_go;
    unwind_debug_file_fn *debug_file;
    void *context;

    struct source sources[SOURCE_COUNT];
    struct unwind_extents symbols;
    struct unwind_rows rows;
    struct unwind_pool pool;
};

struct unwind_tables *unwind_tables_create(Elf *elf, unwind_debug_file_fn *debug_file,
                                           void *context)
{
    struct unwind_tables *tables = malloc(sizeof *tables);
    if (!tables)
        return NULL;
    *tables = (struct unwind_tables){.elf = elf, .debug_file = debug_file, .context = context};
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header)) {
        tables->arch = unwind_arch_find(header.e_machine);
        tables->entry = header.e_entry;
        tables->has_go = unwind_find_section(elf, ".go.buildinfo");
    }
    return tables;
}

void unwind_tables_destroy(struct unwind_tables *tables)
{
    if (!tables)
        return;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        unwind_cfi_close(&tables->sources[i].cfi);
        unwind_extents_clear(&tables->sources[i].functions);
    }
    unwind_extents_clear(&tables->symbols);
    unwind_rows_clear(&tables->rows);
    unwind_pool_clear(&tables->pool);
    free(tables);
}

static struct source *open_source(struct unwind_tables *tables, size_t which)
{
    struct source *source = &tables->sources[which];
    if (source->is_open || !tables->arch)
        return source;
    source->is_open = true;
    Elf *elf = tables->elf;
    if (which == SEPARATE_DEBUG_FRAME)
        elf = tables->debug_file ? tables->debug_file(tables->context) : NULL;
    if (which == EH_FRAME)
        unwind_cfi_open_eh_frame(&source->cfi, elf);
    else if (elf)
        unwind_cfi_open_debug_frame(&source->cfi, elf, tables->arch);
    return source;
}

bool unwind_tables_retry_debug_file(struct unwind_tables *tables)
{
    struct source *source = &tables->sources[SEPARATE_DEBUG_FRAME];
    if (!source->is_open || source->cfi.table)
        return false;
    unwind_cfi_close(&source->cfi);
    unwind_extents_clear(&source->functions);
    *source = (struct source){0};
    return open_source(tables, SEPARATE_DEBUG_FRAME)->cfi.table;
}

static struct unwind_row find_row(struct unwind_tables *tables, uint64_t address)
{
    struct unwind_row row = unwind_rows_find(&tables->rows, address);
    for (size_t i = 0; !row.rule && i < SOURCE_COUNT; i++) {
        struct unwind_rule rule;
        row.start = address;
        row.end = unwind_cfi_find_rule(&open_source(tables, i)->cfi, tables->arch, address, &rule);
        if (row.end && (row.rule = unwind_pool_keep(&tables->pool, &rule)))
            unwind_rows_add(&tables->rows, row);
    }
    return row;
}

const struct unwind_rule *unwind_tables_find_rule(struct unwind_tables *tables, uint64_t address)
{
    return find_row(tables, address).rule;
}

static bool is_as_at_entry(const struct unwind_tables *tables, const struct unwind_rule *rule)
{
    const struct unwind_rule *entry = tables->arch->entry_rule;
    return !entry || (rule && memcmp(&rule->cfa, &entry->cfa, sizeof entry->cfa) == 0);
}

bool unwind_tables_is_amid_frame(struct unwind_tables *tables, uint64_t address)
{
    struct unwind_row before = find_row(tables, address - 1);
    return before.rule && address < before.end && !is_as_at_entry(tables, before.rule);
}

// Returns the call-frame information that has it, or null.
static const struct unwind_cfi *find_function(struct unwind_tables *tables, uint64_t address,
                                              struct unwind_extent *function)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        struct source *source = open_source(tables, i);
        if (unwind_extents_find_in_cfi(&source->functions, &source->cfi, address, function))
            return &source->cfi;
    }
    return NULL;
}

bool unwind_tables_find_function(struct unwind_tables *tables, uint64_t address, uint64_t *start,
                                 uint64_t *end)
{
    struct unwind_extent function;
    if (!find_function(tables, address, &function))
        return false;
    *start = function.start;
    *end = function.end;
    return true;
}

const struct unwind_extent *unwind_tables_find_symbol(struct unwind_tables *tables,
                                                      uint64_t address)
{
    if (!tables->symbols.is_loaded)
        unwind_extents_load_symbols(&tables->symbols, tables->elf);
    return unwind_extents_find(&tables->symbols, address);
}

bool unwind_tables_never_returns(struct unwind_tables *tables, uint64_t address)
{
    struct unwind_extent function;
    const struct unwind_cfi *cfi = find_function(tables, address, &function);
    if (!cfi || !unwind_cfi_lacks_epilogue(cfi, function.start, function.end))
        return false;
    // A function's cold part starts with the frame in place, so its epilogue looks like a prologue.
    return is_as_at_entry(tables, unwind_tables_find_rule(tables, function.start));
}

bool unwind_tables_is_go(struct unwind_tables *tables, uint64_t address)
{
    // What a C compiler added to the program has `.eh_frame`, which Go does not write.
    struct unwind_rule rule;
    return tables->has_go &&
           !unwind_cfi_find_rule(&open_source(tables, EH_FRAME)->cfi, tables->arch, address, &rule);
}

bool unwind_tables_is_entry(struct unwind_tables *tables, uint64_t address)
{
    // The longest entry code, that of glibc's dynamic loader, has neither a size nor a table entry.
    enum {
        LONGEST_ENTRY = 80
    };
    if (!tables->entry || address - tables->entry >= LONGEST_ENTRY)
        return false;
    struct unwind_extent described;
    const struct unwind_extent *function = find_function(tables, address, &described)
                                               ? &described
                                               : unwind_tables_find_symbol(tables, address);
    return !function || function->start == tables->entry;
}
