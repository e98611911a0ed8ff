#include "runtime/php/functions.h"

#include "base/clock.h"
#include "base/hash.h"

enum {
    LONGEST_TEXT = 1024,
    TYPE_MASK = 15,
};

// A restart of opcache reuses its memory, and cannot be seen from outside.
#define LONGEST_TRUST SECOND

static void free_function(struct php_function *function)
{
    if (!function)
        return;
    free(function->shown);
    map_deinit(&function->lines);
    free(function);
}

void php_functions_deinit(struct php_functions *functions)
{
    map_for_each (entry, &functions->by_identity)
        free_function(entry->pointer);
    map_deinit(&functions->by_identity);
    map_deinit(&functions->by_address);
    functions->size = 0;
}

void php_functions_begin(struct php_functions *functions, const struct php_layout *layout,
                         struct remote *memory, uint64_t time)
{
    if (cache_limit_is_passed(&functions->limit, functions->size, time))
        php_functions_deinit(functions);
    if (time >= functions->trusted_until) {
        map_deinit(&functions->by_address);
        functions->trusted_until = time + LONGEST_TRUST;
        char server[sizeof "cli-"];
        remote_text(memory, remote_u64(memory, layout->server), server, sizeof server);
        functions->has_one_request = !memory->failed && !strcmp(server, "cli");
        memory->failed = false;
    }
}

// A closure has a copy of its function, so a function is known by its contents, not its address.
static struct php_identity read_identity(const struct php_layout *layout, struct remote *memory,
                                         uint64_t address)
{
    struct php_identity identity = {.type =
                                        remote_number(memory, address + layout->function_type, 1)};
    // A trampoline stands for a missing method until `__call` takes its place.
    if (remote_u32(memory, address + layout->function_flags) & layout->flag_trampoline)
        return identity;
    identity.name = remote_u64(memory, address + layout->function_name);
    identity.class = remote_u64(memory, address + layout->function_class);
    if (identity.type != layout->type_internal) {
        identity.file = remote_u64(memory, address + layout->function_file);
        identity.oplines = remote_u64(memory, address + layout->function_oplines);
        identity.opline_count = remote_u32(memory, address + layout->function_opline_count);
        identity.first_line = remote_u32(memory, address + layout->function_first_line);
        identity.last_line = remote_u32(memory, address + layout->function_last_line);
    }
    return identity;
}

// Without opcache, each request compiles its scripts anew, at much the same addresses as the last.
static uint64_t read_text_hash(const struct php_layout *layout, struct remote *memory,
                               const struct php_identity *identity)
{
    uint64_t name = identity->name ? remote_u64(memory, identity->name + layout->string_hash) : 0;
    uint64_t file = identity->file ? remote_u64(memory, identity->file + layout->string_hash) : 0;
    return hash_number(name) ^ file;
}

// The name of an anonymous class has a NUL before its place of definition, and so ends there.
static bool read_string(const struct php_layout *layout, struct remote *memory, uint64_t address,
                        char text[LONGEST_TEXT], bool *is_permanent)
{
    uint32_t info = remote_u32(memory, address + layout->string_info);
    *is_permanent &= (info & layout->string_permanent) != 0;
    return (info & TYPE_MASK) == layout->type_string &&
           remote_text(memory, address + layout->string_text, text, LONGEST_TEXT);
}

static bool read_names(const struct php_layout *layout, struct remote *memory,
                       struct php_function *function)
{
    const struct php_identity *identity = &function->identity;
    if (!identity->name && !identity->file)
        return true;
    char name[LONGEST_TEXT] = "{main}", class[LONGEST_TEXT] = "", file[LONGEST_TEXT] = "";
    bool *is_permanent = &function->is_permanent;
    if ((identity->name && !read_string(layout, memory, identity->name, name, is_permanent)) ||
        (identity->file && !read_string(layout, memory, identity->file, file, is_permanent)))
        return false;
    // A file that a method includes has that method's class.
    if (identity->name && identity->class &&
        !read_string(layout, memory, remote_u64(memory, identity->class + layout->class_name),
                     class, is_permanent))
        return false;

    // Up to 8.3 all closures have one name, and from 8.4 each has a long one of its own.
    if (strstr(name, "{closure"))
        snprintf(name, sizeof name, "{closure:%u}", identity->first_line);
    AUTO_FREE char *whole =
        must_format("php::%s%s%s%s%s", class, *class ? "::" : "", name, *file ? ":" : "", file);
    function->shown = script_function_create(whole, file);
    return true;
}

static struct php_function *find_by_identity(struct php_functions *functions,
                                             const struct php_layout *layout, struct remote *memory,
                                             uint64_t address)
{
    struct php_identity identity = read_identity(layout, memory, address);
    bool is_user = identity.type == layout->type_user || identity.type == layout->type_eval;
    if (memory->failed || (!is_user && identity.type != layout->type_internal))
        return NULL;

    uint64_t key = hash_bytes(&identity, sizeof identity);
    struct php_function *function = map_get_pointer(&functions->by_identity, key);
    if (function && !memcmp(&function->identity, &identity, sizeof identity) &&
        (function->is_permanent ||
         function->text_hash == read_text_hash(layout, memory, &identity)))
        return function;
    if (function)
        map_deinit(&functions->by_address);
    map_remove(&functions->by_identity, key);
    free_function(function);

    function = must_allocate(1, sizeof *function);
    *function = (struct php_function){.is_user = is_user,
                                      .identity = identity,
                                      .is_permanent = true,
                                      .text_hash = read_text_hash(layout, memory, &identity)};
    if (!read_names(layout, memory, function) || memory->failed) {
        free_function(function);
        return NULL;
    }
    functions->size += sizeof *function + (function->shown ? 2 * strlen(function->shown->name) : 0);
    map_put_pointer(&functions->by_identity, key, function);
    return function;
}

static bool has_opline(const struct php_layout *layout, const struct php_function *function,
                       uint64_t opline)
{
    uint64_t offset = opline - function->identity.oplines;
    return offset % layout->opline_size == 0 &&
           offset / layout->opline_size < function->identity.opline_count;
}

// Closures and the code of files come and go. A declared function lasts to the end of its request,
// or longer if it is built in or in opcache's shared memory.
static bool stays(const struct php_functions *functions, const struct php_layout *layout,
                  const struct php_function *function, uint32_t flags)
{
    if (!function->identity.name || flags & layout->flag_closure)
        return false;
    return functions->has_one_request ||
           (function->is_user ? flags & layout->flag_immutable : !function->identity.class);
}

struct php_function *php_functions_find(struct php_functions *functions,
                                        const struct php_layout *layout, struct remote *memory,
                                        uint64_t address, uint64_t opline)
{
    struct php_function *function = map_get_pointer(&functions->by_address, address);
    if (function && (!function->is_user || has_opline(layout, function, opline)))
        return function;
    function = find_by_identity(functions, layout, memory, address);
    if (function &&
        stays(functions, layout, function, remote_u32(memory, address + layout->function_flags)))
        map_put_pointer(&functions->by_address, address, function);
    return function;
}

uint32_t php_functions_line(struct php_functions *functions, const struct php_layout *layout,
                            struct remote *memory, struct php_function *function, uint64_t opline)
{
    if (!has_opline(layout, function, opline))
        return 0;
    uint64_t known = map_get(&function->lines, opline);
    if (known)
        return known - 1;
    uint32_t line = remote_u32(memory, opline + layout->opline_line);
    if (!memory->failed) {
        map_put(&function->lines, opline, line + UINT64_C(1));
        functions->size += 2 * sizeof(struct map_entry);
    }
    return line;
}
