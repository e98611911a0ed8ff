#include "symbol/symbols.h"

#include "process/debug_file.h"
#include "symbol/call_list.h"
#include "symbol/plt.h"

struct symbols {
    const struct object *object;
    bool is_loaded;
    struct elf_file *binary, *debug;
    struct symbol_table *table;
    struct plt *plt;
    struct call_list result;
};

struct symbols *symbols_create(const struct object *object)
{
    struct symbols *symbols = must_allocate(1, sizeof *symbols);
    symbols->object = object;
    return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (symbols->binary) {
        plt_destroy(symbols->plt);
        symbol_table_destroy(symbols->table);
    }
    elf_file_destroy(symbols->debug);
    elf_file_destroy(symbols->binary);
    call_list_deinit(&symbols->result);
    free(symbols);
}

static void load(struct symbols *symbols)
{
    symbols->is_loaded = true;
    symbols->binary = elf_file_create(symbols->object->descriptor, &symbols->object->file);
    if (!symbols->binary)
        return;
    symbols->debug = elf_file_adopt(debug_file_open(symbols->object));
    struct elf_file *files[] = {symbols->binary, symbols->debug};
    symbols->table = symbol_table_create(files, ARRAY_LENGTH(files));
    symbols->plt = plt_create(symbols->binary, symbols->table);
}

bool symbols_find(struct symbols *symbols, uint64_t address, struct symbol *symbol)
{
    if (!symbols->is_loaded)
        load(symbols);
    if (!symbols->binary)
        return false;
    struct function function;
    bool is_stub = plt_find(symbols->plt, address, &function);
    if (!is_stub && !symbol_table_find(symbols->table, address, &function))
        return false;
    call_list_clear(&symbols->result);
    call_list_add(&symbols->result, function.name, NAME_LINKED, is_stub ? "@plt" : "", NULL, 0);
    *symbol = (struct symbol){symbols->result.calls.items, 1, function.start, function.size, NULL};
    return true;
}
