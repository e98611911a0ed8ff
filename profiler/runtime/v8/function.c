#include "runtime/v8/function.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/hash.h"
#include "base/text.h"

enum {
    SCAN_STEP = 16 << 10,
    LONGEST_SCRIPT = 1 << 28,
    MOST_LINES = 1 << 21,
    DEBUG_INFO_SCRIPT = 3 * V8_WORD,

    // In a ScopeInfo.
    MOST_INLINE_NAMES = 74, // more locals than this have their names in one hash table
    MOST_LOCALS = 1 << 20,
    RANGE_SLOT = 3, // of the start and end, in versions that have them before the locals
    HAS_INFERRED_NAME = 1 << 14,
};

// ---- Scripts ----

static struct v8_script *find_script(struct v8_heap *heap, uint64_t address, uint64_t key)
{
    const struct v8_layout *layout = &heap->layout;
    struct v8_script *known = map_get_pointer(&heap->scripts, key);
    if (known)
        return known;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    uint64_t string = v8_field(heap, address, layout->script_name);
    struct v8_script script = {
        .line_offset = v8_integer(v8_field(heap, address, layout->script_line_offset)),
        .column_offset = v8_integer(v8_field(heap, address, layout->script_column_offset)),
    };
    // Code from `eval` has `undefined` for a name.
    if ((v8_is_object(string) && v8_type(heap, string) < 0) ||
        (v8_is_string(heap, string) && !v8_read_text(heap, string, &name)) || heap->memory->failed)
        return NULL;
    script.name = v8_heap_keep(heap, buffer_text(&name), name.size + 1);
    known = v8_heap_keep(heap, &script, sizeof script);
    map_put_pointer(&heap->scripts, key, known);
    return known;
}

static void add_lines(struct v8_script *script, const uint16_t *units, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint16_t unit = units[i];
        if (unit == '\n' && script->ends_in_return)
            vector_last(&script->line_starts)++;
        else if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
            vector_push(&script->line_starts, script->scanned + i + 1);
        script->ends_in_return = unit == '\r';
    }
    script->scanned += count;
}

// V8 itself finds a script's lines only when it needs them. A large script may take longer than a
// thread can be held, so a later call goes on where this one stopped.
static bool scan_lines(struct v8_heap *heap, struct v8_script *script, uint64_t address,
                       uint32_t end)
{
    if (script->scanned >= end)
        return true;
    uint64_t source = v8_field(heap, address, heap->layout.script_source);
    uint32_t length = v8_field_u32(heap, source, heap->layout.string_length);
    if (end > length || length > LONGEST_SCRIPT)
        return false;
    AUTO_FREE uint16_t *units = must_allocate(SCAN_STEP, sizeof *units);
    while (script->scanned < end) {
        uint32_t count = MIN(SCAN_STEP, length - script->scanned);
        size_t capacity = script->line_starts.capacity;
        if (script->line_starts.count > MOST_LINES ||
            !v8_read_units(heap, source, script->scanned, count, units))
            return false;
        add_lines(script, units, count);
        heap->script_size += (script->line_starts.capacity - capacity) * sizeof(uint32_t);
    }
    return true;
}

// From 0. It is known to be from `low` to `high`.
static uint32_t find_line_index(const struct v8_script *script, uint32_t position, size_t low,
                                size_t high)
{
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (script->line_starts.items[middle] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t line_of(const struct v8_script *script, uint32_t index)
{
    return MAX((int64_t)index + script->line_offset + 1, 0);
}

static uint32_t column_of(const struct v8_script *script, uint32_t index, uint32_t position)
{
    return position + 1 +
           (index ? -script->line_starts.items[index - 1] : (uint32_t)script->column_offset);
}

uint32_t v8_function_line(const struct v8_function *function, int32_t position)
{
    if (position < 0 || (uint32_t)position > function->end)
        return 0;
    // The keyword and the name come before a function's start.
    size_t low = (uint32_t)position >= function->start ? function->first_line : 0;
    return line_of(function->script,
                   find_line_index(function->script, position, low, function->last_line));
}

// ---- Functions ----

static uint64_t scope_slot(struct v8_heap *heap, uint64_t scope, int64_t index)
{
    return v8_field(heap, scope, (index + 1) * V8_WORD);
}

// After its locals, a function's scope has its name, a slot number, and the name that the parser
// inferred. The outermost scope of a script or module has no names.
static bool read_scope(struct v8_heap *heap, uint64_t scope, struct v8_function *function,
                       struct buffer *name)
{
    const struct v8_layout *layout = &heap->layout;
    uint32_t locals = v8_integer(scope_slot(heap, scope, layout->scope_local_count));
    if (v8_type(heap, scope) != layout->type_scope || locals > MOST_LOCALS)
        return false;
    int64_t names = layout->scope_first_local + locals + (locals > MOST_INLINE_NAMES ? 1 : locals);
    uint64_t flags = scope_slot(heap, scope, 0);
    bool has_inferred = (v8_is_integer(flags) ? flags >> 32 : flags) & HAS_INFERRED_NAME;
    int64_t range = layout->scope_first_local > RANGE_SLOT ? RANGE_SLOT : names + 2 + has_inferred;
    uint64_t start = scope_slot(heap, scope, range), end = scope_slot(heap, scope, range + 1);
    function->start = v8_integer(start);
    function->end = v8_integer(end);
    for (int i = 0; has_inferred && i <= 2 && !name->size; i += 2) {
        uint64_t string = scope_slot(heap, scope, names + i);
        if (v8_is_object(string) && v8_type(heap, string) < 0)
            return false;
        if (v8_is_string(heap, string) && !v8_read_text(heap, string, name))
            return false;
    }
    return v8_is_integer(start) && v8_is_integer(end) && function->start <= function->end &&
           !heap->memory->failed;
}

static struct v8_function *read_function(struct v8_heap *heap, uint64_t shared,
                                         uint64_t script_address, struct v8_script *script)
{
    struct v8_function function = {.script = script};
    CLEANUP(buffer_deinit) struct buffer title = {0};
    if (!script ||
        !read_scope(heap, v8_field(heap, shared, heap->layout.shared_name), &function, &title) ||
        !scan_lines(heap, script, script_address, function.end))
        return NULL;
    function.last_line = find_line_index(script, function.end, 0, script->line_starts.count);
    function.first_line = find_line_index(script, function.start, 0, function.last_line);
    buffer_append_format(&title, " %s:%u:%u", script->name, line_of(script, function.first_line),
                         column_of(script, function.first_line, function.start));
    function.title = v8_heap_keep(heap, buffer_text(&title), title.size + 1);
    function.key = hash_bytes(function.title, title.size);
    return v8_heap_keep(heap, &function, sizeof function);
}

// Addresses are used again, but a script's id and a function's number within it are not.
struct v8_function *v8_function_find(struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = &heap->layout;
    if (v8_type(heap, shared) != layout->type_shared)
        return NULL;
    uint64_t script = v8_field(heap, shared, layout->shared_script);
    if (v8_type(heap, script) == layout->type_debug_info)
        script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
    if (v8_type(heap, script) != layout->type_script)
        return NULL;
    uint64_t identity[] = {script, v8_field(heap, script, layout->script_id),
                           v8_field_u32(heap, shared, layout->shared_literal_id)};
    if (heap->memory->failed)
        return NULL;
    uint64_t key = hash_bytes(identity, sizeof identity);
    struct v8_function *function = map_get_pointer(&heap->known, key);
    if (function)
        return function;
    uint64_t script_key = hash_bytes(identity, 2 * sizeof *identity);
    if ((function = read_function(heap, shared, script, find_script(heap, script, script_key))))
        map_put_pointer(&heap->known, key, function);
    return function;
}

uint64_t v8_find_bytecode(struct v8_heap *heap, uint64_t object, uint64_t expected)
{
    const struct v8_layout *layout = &heap->layout;
    if (v8_type(heap, object) == layout->type_shared)
        object = v8_field(heap, object, layout->shared_data);
    if (object != expected && v8_type(heap, object) == layout->type_code)
        object = v8_field(heap, object, layout->code_data);
    if (object != expected && v8_type(heap, object) == layout->type_interpreter_data)
        object = v8_field(heap, object, V8_WORD);
    return object == expected || v8_type(heap, object) == layout->type_bytecode ? object : 0;
}

struct script_function *v8_keep_name(struct v8_heap *heap, const char *name, const char *file)
{
    AUTO_FREE struct script_function *made = script_function_create(name, file);
    struct script_function kept = {made->key, v8_heap_keep(heap, name, strlen(name) + 1),
                                   v8_heap_keep(heap, file, strlen(file) + 1)};
    return v8_heap_keep(heap, &kept, sizeof kept);
}

// A module's name is a URL.
static char *path_of(const char *name)
{
    if (!text_starts_with(name, "file:///"))
        return must_duplicate(name);
    char *path = must_duplicate(name + strlen("file://")), *out = path;
    for (const char *in = path; *in; in++) {
        bool is_escape = *in == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2]);
        *out++ = is_escape ? (char)strtol((char[]){in[1], in[2], 0}, NULL, 16) : *in;
        in += is_escape ? 2 : 0;
    }
    *out = '\0';
    return path;
}

const struct script_function *v8_function_at_tier(struct v8_heap *heap,
                                                  struct v8_function *function, enum v8_tier tier)
{
    if (!function->by_tier[tier]) {
        static const char marks[] = "~^+*";
        AUTO_FREE char *name = must_format("JS:%c%s", marks[tier], function->title);
        AUTO_FREE char *file = path_of(function->script->name);
        function->by_tier[tier] = v8_keep_name(heap, name, file);
    }
    return function->by_tier[tier];
}
