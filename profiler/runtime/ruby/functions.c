#include "runtime/ruby/functions.h"

#include "base/clock.h"
#include "base/hash.h"

// Code that may not last is trusted once two checks this far apart have agreed.
#define TRUSTED_AGE (20 * MILLISECOND)

static void free_function(struct ruby_function *function)
{
    if (!function)
        return;
    free(function->script);
    ruby_lines_deinit(&function->lines);
    free(function);
}

static void forget_all(struct ruby_functions *functions)
{
    map_for_each (entry, &functions->by_addresses)
        free_function(entry->pointer);
    map_deinit(&functions->by_addresses);
    functions->size = 0;
}

void ruby_functions_deinit(struct ruby_functions *functions)
{
    forget_all(functions);
    map_deinit(&functions->later_identities);
}

static uint64_t key_of(struct ruby_callee callee)
{
    return hash_number(hash_number(callee.iseq) ^ callee.method);
}

static atomic_uint *doubts_of(struct ruby_functions *functions, uint64_t key)
{
    return &functions->doubts[key % ARRAY_LENGTH(functions->doubts)];
}

struct ruby_function *ruby_functions_recall(struct ruby_functions *functions,
                                            struct ruby_callee callee, uint64_t time)
{
    uint64_t key = key_of(callee);
    struct ruby_function *function = map_get_pointer(&functions->by_addresses, key);
    if (!function || function->last_checked == time)
        return function;
    bool is_trusted = function->last_checked >= function->trusted_from &&
                      function->doubts == *doubts_of(functions, key);
    return is_trusted ? function : NULL;
}

static struct ruby_function *read_function(struct ruby_heap *heap, struct ruby_callee callee,
                                           bool is_method_body)
{
    struct ruby_function *function = must_allocate(1, sizeof *function);
    function->callee = callee;
    function->script = ruby_read_name(heap, callee, is_method_body);
    function->machine_code = ruby_read_machine_code(heap, callee);
    if (callee.iseq) {
        uint64_t body = remote_u64(heap->memory, callee.iseq + heap->layout.iseq_body);
        function->code = remote_u64(heap->memory, body + heap->layout.body_code);
        function->code_size = remote_u32(heap->memory, body + heap->layout.body_size);
        ruby_lines_read(&function->lines, heap, body);
    }
    if (function->script && !heap->memory->failed)
        return function;
    free_function(function);
    return NULL;
}

// Where code has been replaced once it will be again, perhaps by the first, which a later check
// would not notice. One that keeps its name has mostly only had its class or strings moved.
static uint64_t time_of_trust(struct ruby_functions *functions, struct ruby_heap *heap,
                              const struct ruby_function *function, const struct ruby_function *old,
                              uint64_t time)
{
    bool *was_replaced =
        &functions->was_replaced[key_of(function->callee) % ARRAY_LENGTH(functions->was_replaced)];
    if (old && old->script->key == function->script->key)
        return old->trusted_from;
    *was_replaced |= old != NULL;
    if (!old && ruby_is_lasting(heap, function->callee))
        return time;
    return *was_replaced ? UINT64_MAX : time + TRUSTED_AGE;
}

struct ruby_function *ruby_functions_find(struct ruby_functions *functions, struct ruby_heap *heap,
                                          struct ruby_callee callee, bool is_method_body,
                                          uint64_t time)
{
    uint32_t identity = ruby_read_identity(heap, callee);
    if (!identity)
        return NULL;
    if (cache_limit_is_passed(&functions->limit, functions->size, time))
        forget_all(functions);
    uint64_t key = key_of(callee);
    struct ruby_function *function = map_get_pointer(&functions->by_addresses, key);
    if (!function || function->identity != identity) {
        struct ruby_function *old = function;
        if (!(function = read_function(heap, callee, is_method_body)))
            return NULL;
        function->identity = identity;
        function->trusted_from = time_of_trust(functions, heap, function, old, time);
        free_function(old);
        functions->size += sizeof *function + 2 * strlen(function->script->name) +
                           function->lines.index.capacity + function->lines.entries.capacity;
        map_put_pointer(&functions->by_addresses, key, function);
    }
    function->last_checked = time;
    function->doubts = *doubts_of(functions, key);
    return function;
}

// One look serves all the samples before it. Where there is no code any more, as when the program
// has ended, nothing speaks against what was cached.
bool ruby_functions_confirm(struct ruby_functions *functions, struct ruby_heap *heap,
                            struct ruby_callee callee, uint32_t identity, uint64_t time)
{
    if (time >= functions->later_time) {
        functions->later_time = clock_now();
        map_deinit(&functions->later_identities);
    }
    uint64_t key = key_of(callee), found = map_get(&functions->later_identities, key);
    if (!found) {
        heap->memory->failed = false;
        found = ruby_read_identity(heap, callee) + UINT64_C(1);
        map_put(&functions->later_identities, key, found);
    }
    if (--found != identity)
        ++*doubts_of(functions, key);
    return !found || found == identity;
}

bool ruby_function_holds(const struct ruby_function *function, uint64_t pc)
{
    return pc % sizeof pc == 0 && (pc - function->code) / sizeof pc <= function->code_size;
}

uint32_t ruby_function_line(struct ruby_function *function, const struct ruby_layout *layout,
                            uint64_t pc)
{
    uint64_t position = (pc - function->code) / sizeof pc;
    if (pc != function->last_pc)
        function->last_line =
            ruby_function_holds(function, pc)
                ? ruby_lines_find(&function->lines, layout, position - (position > 0))
                : 0;
    function->last_pc = pc;
    return function->last_line;
}
