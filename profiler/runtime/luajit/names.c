#include "runtime/luajit/names.h"

enum {
    MOST_OBJECTS = 4000,
    MOST_NODES = 4096, // a larger table is taken to hold data
    MOST_NESTING = 16,
};

static void set_name(struct luajit_function *function, const char *table, const char *key)
{
    if (!function || function->is_settled)
        return;
    function->is_settled = true;
    if (*key)
        function->name = must_format("%s%s%s", table, *table ? "." : "", key);
}

// ---- By definition ----

struct instruction {
    uint8_t operation, a, c, b; // `b` and `c` together are `d`
    uint16_t d;
};

static struct instruction instruction_at(const struct luajit_function *function, uint64_t index)
{
    uint32_t word = luajit_function_instruction(
        function, function->identity.proto + LUAJIT_PROTO_HEADER_SIZE + 4 * (index + 1));
    return (struct instruction){word, word >> 8, word >> 16, word >> 24, word >> 16};
}

// The constants that are objects lie before the pointer, last first.
static uint64_t constant(const struct luajit_function *function, uint64_t index)
{
    uint64_t end =
        luajit_function_field(function, LUAJIT_PROTO_CONSTANTS, 8) - function->identity.proto;
    return luajit_function_field(function, end - 8 * (index + 1), 8);
}

static const char *constant_text(struct luajit_functions *functions,
                                 const struct luajit_function *function, uint64_t index,
                                 char text[LUAJIT_LONGEST_NAME])
{
    return luajit_read_string(functions->memory, constant(function, index), text,
                              LUAJIT_LONGEST_NAME)
               ? text
               : "";
}

static const char *upvalue_name(const struct luajit_function *function, unsigned index)
{
    struct cursor names = luajit_function_part(function, LUAJIT_PROTO_UPVALUE_NAMES);
    while (index-- && !names.failed)
        cursor_text(&names);
    return cursor_text(&names);
}

// Each variable has a name, the distance of its start from the last one's, and its length. Those
// that are live at an instruction fill the slots in order.
static const char *variable_name(const struct luajit_function *function, uint64_t index,
                                 unsigned slot)
{
    struct cursor variables = luajit_function_part(function, LUAJIT_PROTO_VARIABLES);
    for (uint64_t start = 0; variables.left && *variables.next;) {
        const char *name = "";
        if (*variables.next < LUAJIT_HIDDEN_VARIABLE_KINDS)
            cursor_bytes(&variables, 1);
        else
            name = cursor_text(&variables);
        start += cursor_varint(&variables);
        if (start > index)
            break;
        if (index < start + cursor_varint(&variables) && slot-- == 0)
            return name;
    }
    return "";
}

// The name of the table in `slot`, in which the closure that is made at `index` is stored.
static const char *table_name(struct luajit_functions *functions,
                              const struct luajit_function *function, uint64_t index, unsigned slot,
                              char text[LUAJIT_LONGEST_NAME])
{
    const char *variable = variable_name(function, index, slot);
    struct instruction load = instruction_at(function, index - 1);
    if (*variable || load.a != slot)
        return variable;
    switch (load.operation) {
    case LUAJIT_OP_GGET:
        return constant_text(functions, function, load.d, text);
    case LUAJIT_OP_TGETS:
        return constant_text(functions, function, load.c, text);
    case LUAJIT_OP_UGET:
        return upvalue_name(function, load.d);
    default:
        return "";
    }
}

static void name_by_store(struct luajit_functions *functions, const struct luajit_function *parent,
                          uint64_t index, struct luajit_function *child)
{
    char key[LUAJIT_LONGEST_NAME], table[LUAJIT_LONGEST_NAME];
    unsigned slot = instruction_at(parent, index).a;
    struct instruction store = instruction_at(parent, index + 1);
    const char *variable = variable_name(parent, index + 1, slot);
    if (*variable)
        set_name(child, "", variable);
    else if (store.operation == LUAJIT_OP_GSET && store.a == slot)
        set_name(child, "", constant_text(functions, parent, store.d, key));
    else if (store.operation == LUAJIT_OP_USETV && store.d == slot)
        set_name(child, "", upvalue_name(parent, store.a));
    else if (store.operation == LUAJIT_OP_TSETS && store.a == slot)
        set_name(child, table_name(functions, parent, index, store.b, table),
                 constant_text(functions, parent, store.c, key));
    else if (!luajit_function_part(parent, LUAJIT_PROTO_VARIABLES).failed)
        set_name(child, "", "");
}

// A constant leads to some other function if the parent has been freed since it was copied.
static bool is_defined_in(const struct luajit_function *child, const struct luajit_function *parent)
{
    return child != parent && child->identity.chunk == parent->identity.chunk &&
           luajit_function_field(child, LUAJIT_PROTO_FIRST_LINE, 4) -
                   luajit_function_field(parent, LUAJIT_PROTO_FIRST_LINE, 4) <=
               luajit_function_field(parent, LUAJIT_PROTO_LINE_COUNT, 4);
}

static void examine(struct luajit_functions *functions, struct luajit_function *function,
                    unsigned nesting)
{
    if (function->is_examined || nesting == MOST_NESTING)
        return;
    function->is_examined = true;
    uint64_t count = luajit_function_field(function, LUAJIT_PROTO_INSTRUCTION_COUNT, 4);
    for (uint64_t i = 1; i < count && i < function->bytes.size && !functions->memory->timed_out;
         i++) {
        struct instruction made = instruction_at(function, i);
        struct luajit_function *child =
            made.operation == LUAJIT_OP_FNEW
                ? luajit_functions_of_proto(functions, constant(function, made.d))
                : NULL;
        if (child && is_defined_in(child, function)) {
            name_by_store(functions, function, i, child);
            examine(functions, child, nesting + 1);
        }
    }
}

void luajit_names_examine(struct luajit_functions *functions, struct luajit_function *function)
{
    examine(functions, function, 0);
}

// ---- By what holds it ----

// A table or a closure, and its name there.
struct holding {
    uint64_t object;
    bool is_table;
    char name[LUAJIT_LONGEST_NAME];
};

struct search {
    struct luajit_functions *functions;
    VECTOR(struct holding) queue;
    struct map seen;
    struct buffer nodes;
    size_t reads;
};

static void enqueue(struct search *search, uint64_t object, bool is_table, const char *name)
{
    if (!object || search->queue.count == MOST_OBJECTS || map_get(&search->seen, object))
        return;
    map_put(&search->seen, object, true);
    struct holding holding = {object, is_table, ""};
    snprintf(holding.name, sizeof holding.name, "%s", name);
    vector_push(&search->queue, holding);
}

static void meet(struct search *search, uint64_t value, const char *table, const char *key)
{
    uint64_t closure = luajit_object(value, LUAJIT_TYPE_CLOSURE);
    if (closure && *key)
        set_name(luajit_functions_of_closure(search->functions, closure), table, key);
    enqueue(search, closure, false, "");
    if (!strcmp(key, "_G"))
        key = "";
    // A class is often reached as its own `__index`, which is no name for it.
    enqueue(search, luajit_object(value, LUAJIT_TYPE_TABLE), true,
            strcmp(key, "__index") != 0 ? key : table);
    search->reads++;
}

static void visit_closure(struct search *search, uint64_t closure)
{
    struct remote *memory = search->functions->memory;
    struct luajit_function *function = luajit_functions_of_closure(search->functions, closure);
    if (!function)
        return;
    enqueue(search, remote_u64(memory, closure + LUAJIT_CLOSURE_ENVIRONMENT), true, "");
    luajit_names_examine(search->functions, function);
    uint64_t count = luajit_function_field(function, LUAJIT_PROTO_UPVALUE_COUNT, 1);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t upvalue = remote_u64(memory, closure + LUAJIT_CLOSURE_UPVALUES + 8 * i);
        meet(search, remote_u64(memory, remote_u64(memory, upvalue + LUAJIT_UPVALUE_VALUE)), "",
             upvalue_name(function, i));
    }
}

static void visit_table(struct search *search, const struct holding *table)
{
    struct remote *memory = search->functions->memory;
    uint64_t count = remote_u32(memory, table->object + LUAJIT_TABLE_NODE_MASK) + UINT64_C(1);
    if (!luajit_has_type(memory, table->object, LUAJIT_TYPE_TABLE) || count > MOST_NODES)
        return;
    enqueue(search, remote_u64(memory, table->object + LUAJIT_TABLE_METATABLE), true, "");
    uint8_t *nodes = buffer_reserve(&search->nodes, count * LUAJIT_NODE_SIZE);
    remote_read(memory, remote_u64(memory, table->object + LUAJIT_TABLE_NODES), nodes,
                count * LUAJIT_NODE_SIZE);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t value, key;
        memcpy(&value, nodes + i * LUAJIT_NODE_SIZE, sizeof value);
        memcpy(&key, nodes + i * LUAJIT_NODE_SIZE + LUAJIT_NODE_KEY, sizeof key);
        char text[LUAJIT_LONGEST_NAME];
        if ((luajit_object(value, LUAJIT_TYPE_CLOSURE) ||
             luajit_object(value, LUAJIT_TYPE_TABLE)) &&
            (key = luajit_object(key, LUAJIT_TYPE_STRING)) &&
            luajit_read_string(memory, key, text, sizeof text))
            meet(search, value, table->name, text);
    }
}

size_t luajit_names_search(struct luajit_functions *functions, const uint64_t *closures,
                           size_t count, struct luajit_function *wanted)
{
    struct search search = {.functions = functions};
    // The globals go first, so that the standard library is not named by a local alias.
    if (count)
        visit_table(&search, &(struct holding){
                                 .object = remote_u64(functions->memory,
                                                      *closures + LUAJIT_CLOSURE_ENVIRONMENT)});
    for (size_t i = 0; i < count; i++)
        enqueue(&search, closures[i], false, "");
    for (size_t next = 0; next < search.queue.count && !wanted->is_settled &&
                          search.reads++ < MOST_OBJECTS && !functions->memory->timed_out;) {
        struct holding holding = search.queue.items[next++];
        if (holding.is_table)
            visit_table(&search, &holding);
        else
            visit_closure(&search, holding.object);
    }
    wanted->is_settled = true;
    vector_deinit(&search.queue);
    map_deinit(&search.seen);
    buffer_deinit(&search.nodes);
    return search.reads;
}
