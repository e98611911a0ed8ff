#include "base/clock.h"
#include "symbol/kallsyms.h"
#include "symbol/kernel_query.h"
#include "symbol/symbols.h"

struct kernel_symbols {
    struct kallsyms *list;
    bool has_tried_query;
    struct kernel_query *query; // null if this user or kernel cannot
    struct call_list result;
    struct symbol last; // the last answer, which is in `result`
};

struct kernel_symbols *kernel_symbols_create(void)
{
    struct kernel_symbols *symbols = must_allocate(1, sizeof *symbols);
    symbols->list = kallsyms_create("/proc/kallsyms");
    return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    kernel_query_destroy(symbols->query);
    kallsyms_destroy(symbols->list);
    call_list_deinit(&symbols->result);
    free(symbols);
}

static bool find_function(struct kernel_symbols *symbols, uint64_t address,
                          struct kernel_function *function)
{
    if (kernel_symbols_are_hidden(symbols))
        return false;
    if (!symbols->has_tried_query)
        symbols->query = kernel_query_create();
    symbols->has_tried_query = true;
    return symbols->query ? kernel_query_find(symbols->query, address, function)
                          : kallsyms_find(symbols->list, address, clock_now(), function);
}

bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address, struct symbol *symbol)
{
    // The kernel's own image never changes.
    *symbol = symbols->last;
    if (!symbol->module && address - symbol->start < symbol->size)
        return true;
    struct kernel_function function;
    if (!find_function(symbols, address, &function))
        return false;
    call_list_clear(&symbols->result);
    call_list_add(&symbols->result, function.name, NAME_LINKED, "", NULL, 0);
    *symbol = symbols->last =
        (struct symbol){symbols->result.calls.items, 1, function.start, function.size,
                        call_list_keep(&symbols->result, function.module)};
    return true;
}

bool kernel_symbols_are_hidden(const struct kernel_symbols *symbols)
{
    return kallsyms_is_hidden(symbols->list);
}
