#include "runtime/ruby/names.h"

#include "base/hash.h"

enum {
    DEFINITION_TYPE_MASK = 15,
    DEFINITION_ISEQ = 0,
    DEFINITION_C = 1,
    DEFINITION_BLOCK = 4,
};

// 0 unless the method has a definition of that type.
static uint64_t find_definition(struct ruby_heap *heap, uint64_t method, uint32_t type)
{
    uint64_t definition =
        method ? remote_u64(heap->memory, method + heap->layout.method_definition) : 0;
    return definition && (remote_u32(heap->memory, definition) & DEFINITION_TYPE_MASK) == type
               ? definition
               : 0;
}

static uint64_t body_of(struct ruby_heap *heap, uint64_t iseq)
{
    return remote_u64(heap->memory, iseq + heap->layout.iseq_body);
}

// It is a string, or an array of the path as given and the real one.
static bool read_path(struct ruby_heap *heap, uint64_t body, struct buffer *text)
{
    uint64_t path = remote_u64(heap->memory, body + heap->layout.body_path);
    return ruby_read_string(heap, ruby_array_item(heap, path, 0) ?: path, text);
}

static void read_owner(struct ruby_heap *heap, uint64_t method, struct buffer *name)
{
    ruby_read_owner(heap, remote_u64(heap->memory, method + heap->layout.method_owner), name);
}

static void read_method_name(struct ruby_heap *heap, uint64_t method, struct buffer *name)
{
    uint64_t definition = remote_u64(heap->memory, method + heap->layout.method_definition);
    uint64_t id = remote_u64(heap->memory, definition + heap->layout.definition_id);
    read_owner(heap, method, name);
    if (!ruby_read_string(heap, ruby_id_string(heap, id), name))
        buffer_append_text(name, "[unknown]");
}

// A label ends in its base, as "block in each" does in "each". The class goes between the two, if
// the code was written within the method.
static bool read_label(struct ruby_heap *heap, uint64_t body, uint64_t method, struct buffer *name)
{
    const struct ruby_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    if (!ruby_read_string(heap, remote_u64(memory, body + layout->body_label), name))
        return false;
    uint64_t definition = find_definition(heap, method, DEFINITION_ISEQ);
    if (!definition || remote_u64(memory, definition + layout->definition_iseq) !=
                           remote_u64(memory, body + layout->body_local_iseq))
        return true;
    CLEANUP(buffer_deinit) struct buffer base = {0};
    if (!ruby_read_string(heap, remote_u64(memory, body + layout->body_base_label), &base))
        return false;
    if (base.size && base.size <= name->size &&
        !memcmp(name->bytes + name->size - base.size, base.bytes, base.size)) {
        name->size -= base.size;
        read_owner(heap, method, name);
        buffer_append(name, base.bytes, base.size);
    }
    return true;
}

struct script_function *ruby_read_name(struct ruby_heap *heap, struct ruby_callee callee,
                                       bool is_method_body)
{
    CLEANUP(buffer_deinit) struct buffer name = {0}, file = {0};
    uint64_t body = callee.iseq ? body_of(heap, callee.iseq) : 0;
    if (callee.iseq ? !read_path(heap, body, &file) : !callee.method)
        return NULL;
    if (!callee.iseq || (is_method_body && find_definition(heap, callee.method, DEFINITION_BLOCK)))
        read_method_name(heap, callee.method, &name);
    else if (!read_label(heap, body, callee.method, &name))
        return NULL;
    AUTO_FREE char *whole =
        must_format("rb::%s%s%s", buffer_text(&name), file.size ? ":" : "", buffer_text(&file));
    return heap->memory->failed ? NULL : script_function_create(whole, buffer_text(&file));
}

static void mix(uint64_t *hash, uint64_t value)
{
    *hash = hash_number(*hash ^ value);
}

// A freed iseq's successor often has its strings at the same addresses too. The ID of a method
// tells two of those apart; for other code, the strings' contents must.
static void mix_iseq(uint64_t *hash, struct ruby_heap *heap, struct ruby_callee callee)
{
    const struct ruby_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    uint64_t body = body_of(heap, callee.iseq),
             label = remote_u64(memory, body + layout->body_label);
    mix(hash, remote_u64(memory, body + layout->body_code));
    mix(hash, remote_u32(memory, body + layout->body_size));
    mix(hash, remote_u32(memory, body + layout->body_first_line));
    mix(hash, remote_u64(memory, body + layout->body_lines));
    if (callee.method && remote_u64(memory, body + layout->body_local_iseq) == callee.iseq) {
        mix(hash, remote_u64(memory, body + layout->body_path));
        return;
    }
    CLEANUP(buffer_deinit) struct buffer text = {0};
    ruby_read_string(heap, label, &text);
    read_path(heap, body, &text);
    mix(hash, hash_bytes(buffer_text(&text), text.size));
}

uint32_t ruby_read_identity(struct ruby_heap *heap, struct ruby_callee callee)
{
    const struct ruby_layout *layout = &heap->layout;
    uint64_t hash = 0;
    if (callee.method) {
        if (ruby_kind(heap, callee.method) != layout->kind_method)
            return 0;
        mix(&hash, remote_u64(heap->memory, callee.method + layout->method_definition));
        mix(&hash, remote_u64(heap->memory, callee.method + layout->method_called_id));
        mix(&hash, remote_u64(heap->memory, callee.method + layout->method_owner));
    }
    if (callee.iseq) {
        if (ruby_kind(heap, callee.iseq) != layout->kind_iseq)
            return 0;
        mix_iseq(&hash, heap, callee);
    }
    return heap->memory->failed ? 0 : (uint32_t)hash | 1;
}

uint64_t ruby_read_machine_code(struct ruby_heap *heap, struct ruby_callee callee)
{
    // Bytecode is threaded: each instruction is the address of the interpreter's code for it.
    if (callee.iseq)
        return remote_u64(heap->memory, remote_u64(heap->memory, body_of(heap, callee.iseq) +
                                                                     heap->layout.body_code));
    uint64_t definition = find_definition(heap, callee.method, DEFINITION_C);
    return definition ? remote_u64(heap->memory, definition + heap->layout.definition_function) : 0;
}

bool ruby_is_lasting(struct ruby_heap *heap, struct ruby_callee callee)
{
    if (!callee.iseq || !callee.method)
        return callee.method;
    uint64_t path = remote_u64(heap->memory, body_of(heap, callee.iseq) + heap->layout.body_path);
    return ruby_kind(heap, ruby_array_item(heap, path, 1) ?: path) == RUBY_STRING;
}
