#include "runtime/hotspot/method.h"

#include <sys/param.h>

enum {
    HAS_LINES = 1, // among a ConstMethod's flags
    MAX_LINES_SIZE = 1 << 18,
    REREADS_TO_SETTLE = 16,
};

// ---- Names ----

// The JVM joins a hidden class's name and address with '+', and shows that as '/'.
static void spell_class(struct buffer *out, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        bool is_joint = length - i > 3 && !memcmp(name + i, "+0x", 3);
        buffer_append_byte(out, is_joint ? '/' : name[i] == '/' ? '.' : name[i]);
    }
}

// Returns what follows the type, or null.
static const char *spell_type(struct buffer *out, const char *type)
{
    static const char codes[] = "BCDFIJSVZ";
    static const char *const names[] = {"byte", "char",  "double", "float",  "int",
                                        "long", "short", "void",   "boolean"};
    size_t dimensions = strspn(type, "[");
    type += dimensions;
    const char *code = *type ? strchr(codes, *type) : NULL;
    const char *last = code ? type : *type == 'L' ? strchr(type, ';') : NULL;
    if (!last)
        return NULL;
    if (code)
        buffer_append_text(out, names[code - codes]);
    else
        spell_class(out, type + 1, last - type - 1);
    while (dimensions--)
        buffer_append_text(out, "[]");
    return last + 1;
}

bool hotspot_spell_method(struct buffer *out, const char *class, const char *name,
                          const char *descriptor)
{
    CLEANUP(buffer_deinit) struct buffer parameters = {0};
    const char *next = *descriptor == '(' ? descriptor + 1 : NULL;
    while (next && *next != ')') {
        if (parameters.size)
            buffer_append_text(&parameters, ", ");
        next = spell_type(&parameters, next);
    }
    if (!next || !(next = spell_type(out, next + 1)) || *next)
        return false;
    buffer_append_byte(out, ' ');
    spell_class(out, class, strlen(class));
    buffer_append_format(out, ".%s(%s)", name, buffer_text(&parameters));
    return true;
}

// The JVM writes a character above U+FFFF as its two surrogates, of three bytes each.
static void join_surrogates(char *text)
{
    uint8_t *out = (uint8_t *)text;
    for (const uint8_t *in = out; *in;) {
        if (in[0] != 0xed || (in[1] & 0xf0) != 0xa0 || !in[2] || in[3] != 0xed ||
            (in[4] & 0xf0) != 0xb0 || !in[5]) {
            *out++ = *in++;
            continue;
        }
        uint32_t character = 0x10000 + ((in[1] & 0xf) << 16 | (in[2] & 0x3f) << 10 |
                                        (in[4] & 0xf) << 6 | (in[5] & 0x3f));
        in += 6;
        *out++ = 0xf0 | character >> 18;
        for (int shift = 12; shift >= 0; shift -= 6)
            *out++ = 0x80 | (character >> shift & 0x3f);
    }
    *out = 0;
}

static char *read_symbol(struct hotspot_jvm *jvm, uint64_t symbol)
{
    size_t length = remote_number(jvm->memory, symbol + jvm->layout.symbol_length, 2);
    char *text = must_allocate(length + 1, 1);
    remote_read(jvm->memory, symbol + jvm->layout.symbol_text, text, length);
    jvm->memory->failed |= strlen(text) != length;
    join_surrogates(text);
    return text;
}

// The text in a constant pool whose index is at `place`; empty for index 0.
static char *read_pool_text(struct hotspot_jvm *jvm, uint64_t pool, uint64_t place)
{
    struct remote *memory = jvm->memory;
    uint64_t index = remote_number(memory, place, 2);
    memory->failed |= index >= remote_u32(memory, pool + jvm->layout.pool_length);
    if (!index || memory->failed)
        return must_duplicate("");
    return read_symbol(
        jvm, remote_u64(memory, pool + jvm->layout.pool_header_size + index * sizeof(uint64_t)));
}

static struct script_function *read_function(struct hotspot_jvm *jvm, uint64_t constant,
                                             uint64_t pool)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t holder = remote_u64(jvm->memory, pool + layout->pool_class);
    AUTO_FREE char *class = read_symbol(jvm, remote_u64(jvm->memory, holder + layout->class_name));
    AUTO_FREE char *name = read_pool_text(jvm, pool, constant + layout->constant_name);
    AUTO_FREE char *descriptor = read_pool_text(jvm, pool, constant + layout->constant_signature);
    // A method handle's intrinsic has a pool of its own, with only its name and descriptor.
    uint64_t class_pool = remote_u64(jvm->memory, holder + layout->class_pool);
    AUTO_FREE char *source =
        read_pool_text(jvm, class_pool,
                       jvm->binary.version >= 17 ? class_pool + layout->pool_source
                                                 : holder + layout->class_source);
    CLEANUP(buffer_deinit) struct buffer spelling = {0};
    if (jvm->memory->failed || !*class || !*name ||
        !hotspot_spell_method(&spelling, class, name, descriptor))
        return NULL;

    // A class names its source without a directory. By convention that is its package's.
    const char *slash = *source && !strchr(source, '/') ? strrchr(class, '/') : NULL;
    AUTO_FREE char *file =
        must_format("%.*s%s", slash ? (int)(slash + 1 - class) : 0, class, source);
    return script_function_create(buffer_text(&spelling), file);
}

// ---- The cache ----

static size_t size_of(const struct hotspot_method *method)
{
    return sizeof *method + method->lines_size + strlen(method->function->name) +
           strlen(method->function->file);
}

static void destroy(struct hotspot_jvm *jvm, struct hotspot_method *method)
{
    if (!method)
        return;
    jvm->cached_size -= size_of(method);
    free(method->function);
    free(method);
}

// The bytecode follows the ConstMethod, and the table of lines follows that.
static struct hotspot_method *read_method(struct hotspot_jvm *jvm, uint64_t address)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote *memory = jvm->memory;
    memory->failed = false;
    uint64_t constant = remote_u64(memory, address + layout->method_constant);
    uint64_t pool = remote_u64(memory, constant + layout->constant_pool);
    uint64_t size = remote_u32(memory, constant + layout->constant_words) * sizeof(uint64_t);
    uint32_t bytecode_size = remote_number(memory, constant + layout->constant_code_size, 2);
    uint64_t lines = layout->constant_header_size + bytecode_size;
    bool has_lines = remote_number(memory, constant + layout->constant_flags, 1) & HAS_LINES;
    if (memory->failed || lines > size)
        return NULL;

    uint32_t lines_size = has_lines ? MIN(size - lines, MAX_LINES_SIZE) : 0;
    struct hotspot_method *method = must_allocate(1, sizeof *method + lines_size);
    method->bytecode = constant + layout->constant_header_size;
    method->bytecode_size = bytecode_size;
    method->pool = pool;
    method->pool_cache = remote_u64(memory, pool + layout->pool_cache);
    method->lines_size = lines_size;
    remote_read(memory, constant + lines, method->lines, lines_size);
    method->function = read_function(jvm, constant, pool);
    if (!method->function) {
        free(method);
        return NULL;
    }
    jvm->cached_size += size_of(method);
    return method;
}

// Redefining a class gives it a new constant pool.
static bool has_same_pool(struct hotspot_jvm *jvm, uint64_t address, struct hotspot_method *method)
{
    jvm->memory->failed = false;
    uint64_t constant = remote_u64(jvm->memory, address + jvm->layout.method_constant);
    if (constant + jvm->layout.constant_header_size != method->bytecode ||
        remote_u64(jvm->memory, constant + jvm->layout.constant_pool) != method->pool)
        return false;
    // Another class could have the same addresses, so this holds only as far as the count does.
    method->life.checked = jvm->unloading.checked;
    return true;
}

static bool needs_reading(struct hotspot_jvm *jvm, uint64_t address, struct hotspot_method *method,
                          uint64_t since)
{
    uint64_t checked = method->life.checked;
    if (checked >= jvm->time)
        return false;
    // An unloaded class stays in memory until that is reused, so only a sample shows that it lives.
    if (!jvm->unloading.address || jvm->unloading.changed > method->read_for)
        return true;
    return checked < since && !has_same_pool(jvm, address, method);
}

// What looks the same after an unloading may have been replaced twice. That is ruled out if it
// lived until just one class was unloaded, and taken to be if it has come through many at its
// address.
static void begin_life(struct hotspot_jvm *jvm, struct hotspot_method *fresh,
                       const struct hotspot_method *known)
{
    bool is_same =
        known && known->function->key == fresh->function->key && known->bytecode == fresh->bytecode;
    fresh->used = fresh->read_for = jvm->time;
    fresh->life = hotspot_life_begin(jvm, known && !is_same ? &known->life : NULL);
    fresh->has_changed_hands = known && (!is_same || known->has_changed_hands);
    if (!is_same)
        return;
    fresh->rereads = known->rereads + (jvm->unloading.changed > known->life.checked);
    bool has_stayed = (jvm->unloading.is_lone && known->read_for >= jvm->unloading.earlier) ||
                      (fresh->rereads >= REREADS_TO_SETTLE && !fresh->has_changed_hands);
    fresh->life.start = has_stayed ? known->life.start : MAX(fresh->life.start, known->life.start);
}

const struct hotspot_method *hotspot_method_at(struct hotspot_jvm *jvm, uint64_t address,
                                               uint64_t since)
{
    struct hotspot_method *method = map_get_pointer(&jvm->methods, address);
    if (method)
        method->used = jvm->time;
    if (method && since && MAX(since, method->life.start) <= MIN(method->life.checked, jvm->time))
        return method;
    if (!method || needs_reading(jvm, address, method, since)) {
        struct hotspot_method *fresh = read_method(jvm, address);
        if (!fresh)
            return NULL;
        begin_life(jvm, fresh, method);
        destroy(jvm, method);
        map_put_pointer(&jvm->methods, address, method = fresh);
    }
    return hotspot_life_covers_sample(jvm, &method->life) ? method : NULL;
}

void hotspot_methods_forget(struct hotspot_jvm *jvm, uint64_t time)
{
    struct map kept = {0};
    map_for_each (entry, &jvm->methods) {
        struct hotspot_method *method = entry->pointer;
        if (method->used < time)
            destroy(jvm, method);
        else
            map_put_pointer(&kept, entry->key, method);
    }
    map_deinit(&jvm->methods);
    jvm->methods = kept;
}

// ---- Lines ----

static uint32_t read_difference(struct cursor *cursor, unsigned version)
{
    uint32_t zigzag = hotspot_read_number(cursor, version);
    return zigzag >> 1 ^ -(zigzag & 1);
}

// Each row is a byte that holds both differences, or 0xff and then two numbers. Rows are in no
// order.
uint32_t hotspot_method_line(const struct hotspot_method *method, uint32_t index, unsigned version)
{
    struct cursor rows = cursor_over(method->lines, method->lines_size);
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (uint8_t byte; (byte = cursor_number(&rows, 1));) {
        start += byte == 0xff ? read_difference(&rows, version) : byte >> 3u;
        line += byte == 0xff ? read_difference(&rows, version) : byte & 7u;
        if (rows.failed)
            break;
        if (start == index)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}
