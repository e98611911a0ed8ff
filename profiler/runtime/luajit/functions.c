#include "runtime/luajit/functions.h"

#include "base/clock.h"

enum {
    LONGEST_PATH = 1024,
};

void luajit_functions_deinit(struct luajit_functions *functions)
{
    map_for_each (entry, &functions->by_key) {
        struct luajit_function *function = entry->pointer;
        buffer_deinit(&function->bytes);
        free(function->name);
        free(function->chunk_name);
        free(function->shown);
        free(function);
    }
    map_deinit(&functions->by_key);
    map_deinit(&functions->by_address);
    functions->size = 0;
}

void luajit_functions_begin(struct luajit_functions *functions, struct remote *memory)
{
    functions->memory = memory;
    size_t size = functions->size + 2 * functions->by_address.count * sizeof(struct map_entry);
    if (cache_limit_is_passed(&functions->limit, size, clock_now()))
        luajit_functions_deinit(functions);
}

bool luajit_read_string(struct remote *memory, uint64_t address, char *text, size_t size)
{
    return luajit_has_type(memory, address, LUAJIT_TYPE_STRING) &&
           remote_text(memory, address + LUAJIT_STRING_TEXT, text, size);
}

// ---- A proto's contents ----

uint64_t luajit_function_field(const struct luajit_function *function, size_t offset, size_t size)
{
    struct cursor bytes = cursor_over(function->bytes.bytes, function->bytes.size);
    cursor_bytes(&bytes, offset);
    return cursor_number(&bytes, size);
}

struct cursor luajit_function_part(const struct luajit_function *function, size_t offset)
{
    if (!function->bytes.size)
        return (struct cursor){.failed = true};
    struct cursor bytes = cursor_over(function->bytes.bytes, function->bytes.size);
    cursor_bytes(&bytes, luajit_function_field(function, offset, 8) - function->identity.proto);
    return bytes;
}

// The index of the instruction before `pc`, or UINT64_MAX. Number 0 is the function's header.
static uint64_t index_of(const struct luajit_function *function, uint64_t pc)
{
    uint64_t index = (pc - function->identity.proto - LUAJIT_PROTO_HEADER_SIZE - 4) / 4;
    return pc % 4 == 0 && index < luajit_function_field(function, LUAJIT_PROTO_INSTRUCTION_COUNT, 4)
               ? index
               : UINT64_MAX;
}

uint32_t luajit_function_instruction(const struct luajit_function *function, uint64_t pc)
{
    return index_of(function, pc) == UINT64_MAX
               ? 0
               : luajit_function_field(function, pc - 4 - function->identity.proto, 4);
}

uint32_t luajit_function_line(const struct luajit_function *function, uint64_t pc)
{
    uint64_t index = index_of(function, pc);
    struct cursor lines = luajit_function_part(function, LUAJIT_PROTO_LINES);
    if (index == UINT64_MAX || lines.failed)
        return 0;
    uint32_t first = luajit_function_field(function, LUAJIT_PROTO_FIRST_LINE, 4);
    uint32_t count = luajit_function_field(function, LUAJIT_PROTO_LINE_COUNT, 4);
    if (!index)
        return first;
    size_t size = count <= UINT8_MAX ? 1 : count <= UINT16_MAX ? 2 : 4;
    cursor_bytes(&lines, (index - 1) * size);
    uint32_t line = first + cursor_number(&lines, size);
    return lines.failed ? 0 : line;
}

// A chunk's name is '@' and a path, '=' and a description, or else its source.
static struct script_function *describe(const struct luajit_function *function)
{
    uint32_t line = luajit_function_field(function, LUAJIT_PROTO_FIRST_LINE, 4);
    bool has_lines = !luajit_function_part(function, LUAJIT_PROTO_LINES).failed;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_append_text(&name, "lua::");
    if (function->name)
        buffer_append_text(&name, function->name);
    else if (has_lines && line)
        buffer_append_format(&name, "(anonymous:%u)", line);
    else
        buffer_append_text(&name, has_lines ? "(main)" : "(anonymous)");

    // Some of the standard library is bytecode, which is marked by its line.
    const char *chunk = function->chunk_name;
    if (!chunk || line == UINT32_MAX)
        return script_function_create(buffer_text(&name), "");
    buffer_append_format(&name, ":%s", *chunk == '@' || *chunk == '=' ? chunk + 1 : "[string]");
    return script_function_create(buffer_text(&name), *chunk == '@' ? chunk + 1 : "");
}

const struct script_function *luajit_function_shown(struct luajit_function *function)
{
    if (!function->identity.proto && !function->name)
        return NULL;
    if (!function->shown || (function->name && !function->is_shown_named)) {
        free(function->shown);
        function->shown = describe(function);
        function->is_shown_named = function->name;
    }
    return function->shown;
}

// ---- Finding functions ----

static bool copy_proto(struct remote *memory, struct luajit_function *function)
{
    const struct luajit_identity *identity = &function->identity;
    char chunk_name[LONGEST_PATH];
    if (!remote_read(memory, identity->proto, buffer_reserve(&function->bytes, identity->size),
                     identity->size) ||
        !luajit_read_string(memory, remote_u64(memory, identity->proto + LUAJIT_PROTO_CHUNK_NAME),
                            chunk_name, sizeof chunk_name)) {
        buffer_deinit(&function->bytes);
        return false;
    }
    function->bytes.size = identity->size;
    function->chunk_name = must_duplicate(chunk_name);
    // A chunk's main function is known by its line, 0.
    function->is_settled = !luajit_function_part(function, LUAJIT_PROTO_LINES).failed &&
                           !luajit_function_field(function, LUAJIT_PROTO_FIRST_LINE, 4);
    return true;
}

// `identity` must be of what is in memory now.
static struct luajit_function *intern(struct luajit_functions *functions,
                                      struct luajit_identity identity)
{
    struct luajit_function *function = map_get_pointer(&functions->by_key, identity.key);
    if (function || functions->size > 2 * CACHE_LIMIT_MOST)
        return function;
    struct luajit_function copy = {.identity = identity};
    if (identity.proto && !copy_proto(functions->memory, &copy))
        return NULL;
    function = memcpy(must_allocate(1, sizeof copy), &copy, sizeof copy);
    map_put_pointer(&functions->by_key, identity.key, function);
    functions->size += sizeof copy + copy.bytes.capacity + LONGEST_PATH;
    return function;
}

static struct luajit_function *find(struct luajit_functions *functions, uint64_t address,
                                    struct luajit_identity identity)
{
    if (!identity.key)
        return map_get_pointer(&functions->by_address, address);
    struct luajit_function *function = intern(functions, identity);
    if (function)
        map_put_pointer(&functions->by_address, address, function);
    return function;
}

struct luajit_function *luajit_functions_of_proto(struct luajit_functions *functions,
                                                  uint64_t proto)
{
    return find(functions, proto, luajit_identify_proto(functions->memory, proto));
}

struct luajit_function *luajit_functions_of_closure(struct luajit_functions *functions,
                                                    uint64_t closure)
{
    return find(functions, closure, luajit_identify_closure(functions->memory, closure));
}

struct luajit_function *luajit_functions_of_identity(struct luajit_functions *functions,
                                                     const struct luajit_identity *identity,
                                                     bool is_certain)
{
    if (!identity->proto)
        return intern(functions, *identity);
    struct luajit_function *function =
        is_certain ? map_get_pointer(&functions->by_key, identity->key) : NULL;
    function = function ?: luajit_functions_of_proto(functions, identity->proto);
    return function && function->identity.key == identity->key ? function : NULL;
}

// Bytecode follows the header of its proto.
struct luajit_function *luajit_functions_of_pc(struct luajit_functions *functions, uint64_t pc)
{
    enum {
        LONGEST_SEARCH = 1 << 18
    };
    struct luajit_function *function = map_get_pointer(&functions->by_address, pc);
    if (function)
        function = luajit_functions_of_proto(functions, function->identity.proto);
    if (function && index_of(function, pc) != UINT64_MAX)
        return function;

    struct remote *memory = functions->memory;
    memory->failed = false;
    uint64_t proto = (pc - 4 - LUAJIT_PROTO_HEADER_SIZE) & ~UINT64_C(7);
    while (!luajit_identify_proto(memory, proto).key && !memory->failed &&
           pc - proto < LONGEST_SEARCH)
        proto -= 8;
    function = luajit_functions_of_proto(functions, proto);
    if (!function || index_of(function, pc) == UINT64_MAX)
        return NULL;
    map_put_pointer(&functions->by_address, pc, function);
    return function;
}
