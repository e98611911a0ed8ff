#include "symbol/symbols.h"

#include "dwarf/debug_info.h"
#include "elf/debug_search.h"
#include "elf/plt.h"
#include "symbol/go_table.h"

struct symbols {
    struct binary *binary;
    bool is_loaded, is_provisional;
    struct symbols *earlier; // what was loaded before a download ended; its text may be in use
    struct elf_file *file;   // null if it cannot be read, and then so are the rest
    struct elf_file *debug, *mini_debug;
    struct symbol_table *table;
    struct plt *plt;
    bool is_go;
    struct go_module go_module; // zeroed if there is none
    struct debug_info *info;
    struct call_list result;
};

struct symbols *symbols_create(struct binary *binary)
{
    struct symbols *symbols = must_allocate(1, sizeof *symbols);
    symbols->binary = binary;
    return symbols;
}

struct symbols *symbols_create_from(struct elf_file *file)
{
    struct symbols *symbols = must_allocate(1, sizeof *symbols);
    symbols->is_loaded = true;
    symbols->file = file;
    symbols->info = debug_info_create(NULL, file, -1);
    symbols->table = symbol_table_create(&file, 1);
    symbols->plt = plt_create(file, symbols->table);
    return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (symbols->file) {
        debug_info_destroy(symbols->info);
        plt_destroy(symbols->plt);
        symbol_table_destroy(symbols->table);
    }
    elf_file_destroy(symbols->mini_debug);
    elf_file_destroy(symbols->debug);
    elf_file_destroy(symbols->file);
    call_list_deinit(&symbols->result);
    if (symbols->earlier)
        symbols_destroy(symbols->earlier);
    free(symbols);
}

static void load(struct symbols *symbols)
{
    struct binary *binary = symbols->binary;
    symbols->is_loaded = true;
    symbols->file = elf_file_create(binary->descriptor, &binary->stamp);
    if (!symbols->file)
        return;
    symbols->is_provisional = debug_search_run(binary, SEARCH_FOR_EVER) != SEARCH_DONE;
    if (!symbols->is_provisional) {
        symbols->debug = elf_file_create(binary->debug_descriptor, NULL);
        symbols->info =
            debug_info_create(binary, symbols->debug ?: symbols->file, binary->shared_descriptor);
    }
    if (!elf_file_section(symbols->debug, ".symtab"))
        symbols->mini_debug = elf_file_open_mini_debug(symbols->file);
    struct elf_file *files[] = {symbols->file, symbols->debug, symbols->mini_debug};
    symbols->table = symbol_table_create(files, ARRAY_LENGTH(files));
    if (!strcmp(binary->path, "[vdso]"))
        symbol_table_follow_jumps(symbols->table);
    symbols->plt = plt_create(symbols->file, symbols->table);
    symbols->is_go = go_module_find(symbols->file, &symbols->go_module) ||
                     elf_file_section(symbols->file, ".go.buildinfo");
}

// The symbol table names the function even where DWARF could, so that a profile reads the same with
// and without debug files: `malloc`, and not `__libc_malloc`.
static bool find_function(struct symbols *symbols, uint64_t address, struct function *function)
{
    struct call_sink *calls = &symbols->result.sink;
    struct debug_function described = {0};
    if (symbols->info)
        described = debug_info_find(symbols->info, address, calls);
    if (symbols->is_go && !described.name && !symbols->result.calls.count) {
        struct debug_function listed = go_table_find(&symbols->go_module, address, calls);
        described = listed.name ? listed : described;
    }
    enum name_kind kind = symbols->is_go ? NAME_GO : NAME_LINKED;
    if (!symbol_table_find(symbols->table, address, function)) {
        *function = (struct function){described.name, described.start, described.size};
        kind = described.kind;
    } else if (described.name && calls->stays_mangled(calls, function->name)) {
        function->name = described.name;
        kind = described.kind;
    }
    if (function->name)
        call_list_add(&symbols->result, function->name, kind, "", described.file, described.line);
    return function->name;
}

bool symbols_find(struct symbols *symbols, uint64_t address, struct symbol *symbol)
{
    if (symbols->is_provisional && symbols->binary->search_state == SEARCH_DONE) {
        struct symbols *earlier =
            memcpy(must_allocate(1, sizeof *earlier), symbols, sizeof *earlier);
        *symbols = (struct symbols){earlier->binary, .earlier = earlier};
    }
    if (!symbols->is_loaded)
        load(symbols);
    if (!symbols->file)
        return false;
    struct call_list *result = &symbols->result;
    call_list_clear(result);
    struct function function;
    if (plt_find(symbols->plt, address, &function))
        call_list_add(result, function.name, NAME_LINKED, "@plt", NULL, 0);
    else if (!find_function(symbols, address, &function))
        return false;
    *symbol = (struct symbol){result->calls.items, result->calls.count, function.start,
                              function.size, NULL};
    return true;
}

bool symbols_are_provisional(const struct symbols *symbols)
{
    return symbols->is_provisional;
}
