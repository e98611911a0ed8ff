// Where a NativeModule has its members depends on how V8 was built. So each is looked for by its
// shape, and a WasmCode counts only if it points back at the module.
#include "runtime/v8/wasm.h"

#include <sys/param.h>

#include "base/hash.h"

enum {
    MODULE_WORDS = 96,

    // In a WasmCode.
    CODE_MODULE = 0,
    CODE_START = 8,

    // In a node of libstdc++'s std::map.
    NODE_LEFT = 16,
    NODE_RIGHT = 24,
    NODE_KEY = 32,
    NODE_VALUE = 40,

    MOST_TREE_DEPTH = 64,
    MOST_LISTED = 1 << 20,
    MOST_UNORDERED = 256,
    LARGEST_CODE = 64 << 20,

    MAGIC = 0x6d736100, // "\0asm", which the version follows
    MODULE_HEADER_SIZE = 8,
    FUNCTION_NAMES = 1,
    MOST_SECTIONS = 256,
    LARGEST_NAMES = 4 << 20,
    LONGEST_NAME = 1024,
};

// A word that may not be there, without a system call for what is plainly no pointer.
static uint64_t peek(struct v8_heap *heap, uint64_t pointer, int64_t offset)
{
    bool had_failed = heap->memory->failed;
    uint64_t word = pointer >> 16 && !(pointer >> 48) && pointer % V8_WORD == 0
                        ? remote_u64(heap->memory, pointer + offset)
                        : 0;
    heap->memory->failed = had_failed;
    return word;
}

static bool holds(struct v8_heap *heap, uint64_t code, uint64_t module, uint64_t address)
{
    return peek(heap, code, CODE_MODULE) == module &&
           address - peek(heap, code, CODE_START) <
               (uint32_t)peek(heap, code, heap->layout.wasm_size);
}

// Most code is in a map, by its start.
static uint64_t search_map(struct v8_heap *heap, uint64_t node, uint64_t module, uint64_t address)
{
    uint64_t found = 0;
    if (peek(heap, peek(heap, node, NODE_VALUE), CODE_MODULE) != module)
        return 0;
    for (int depth = 0; node && depth < MOST_TREE_DEPTH; depth++) {
        bool is_before = peek(heap, node, NODE_KEY) <= address;
        found = is_before ? peek(heap, node, NODE_VALUE) : found;
        node = peek(heap, node, is_before ? NODE_RIGHT : NODE_LEFT);
    }
    return holds(heap, found, module, address) ? found : 0;
}

// The newest is in a vector, nearly in order.
static uint64_t search_vector(struct v8_heap *heap, uint64_t begin, uint64_t end, uint64_t module,
                              uint64_t address)
{
    int64_t count = (int64_t)((end - begin) / V8_WORD), low = 0;
    if (!count || count > MOST_LISTED || peek(heap, peek(heap, begin, 0), CODE_MODULE) != module)
        return 0;
    for (int64_t high = count; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        if (peek(heap, peek(heap, begin, middle * V8_WORD), CODE_START) <= address)
            low = middle;
        else
            high = middle;
    }
    for (int64_t step = 0; step < MOST_UNORDERED && step < 2 * count; step++) {
        int64_t index = low + (step % 2 ? -(step + 1) / 2 : step / 2);
        uint64_t code = index >= 0 && index < count ? peek(heap, begin, index * V8_WORD) : 0;
        if (holds(heap, code, module, address))
            return code;
    }
    return 0;
}

uint64_t v8_find_wasm(struct v8_heap *heap, uint64_t instance, uint64_t address)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t module = instance, words[MODULE_WORDS], found = 0;
    for (int i = 0; i < layout->wasm_path_length; i++)
        module = peek(heap, module - v8_is_object(module), layout->wasm_path[i]);
    if (!module || !remote_read(heap->memory, module, words, sizeof words))
        return 0;
    for (size_t i = 0; i + 1 < MODULE_WORDS && !found; i++)
        found = search_map(heap, words[i], module, address)
                    ?: search_vector(heap, words[i], words[i + 1], module, address);
    return found;
}

// ---- Names ----

bool v8_wasm_name(struct cursor names, uint32_t index, struct buffer *name)
{
    while (names.left) {
        uint64_t id = cursor_number(&names, 1), size = cursor_varint(&names);
        const void *bytes = cursor_bytes(&names, size);
        if (!bytes || id != FUNCTION_NAMES)
            continue;
        struct cursor list = cursor_over(bytes, size);
        for (cursor_varint(&list); list.left;) {
            uint64_t listed = cursor_varint(&list), length = cursor_varint(&list);
            const void *text = cursor_bytes(&list, length);
            if (text && length && listed == index) {
                buffer_append(name, text, MIN(length, LONGEST_NAME));
                return true;
            }
        }
    }
    return false;
}

// The module's bytes are behind a pointer to their address and size.
static uint64_t find_wire_bytes(struct v8_heap *heap, uint64_t module, uint64_t *size)
{
    for (int64_t i = 0; i < MODULE_WORDS; i++) {
        uint64_t vector = peek(heap, module, i * V8_WORD), bytes = peek(heap, vector, 0);
        *size = peek(heap, vector, V8_WORD);
        if (*size >= MODULE_HEADER_SIZE && *size <= INT32_MAX &&
            (uint32_t)peek(heap, bytes, 0) == MAGIC)
            return bytes;
    }
    return 0;
}

// The custom section "name", or nothing.
static void read_names(struct v8_heap *heap, uint64_t module, struct buffer *names)
{
    static const char title[] = {4, 'n', 'a', 'm', 'e'};
    uint64_t size, bytes = find_wire_bytes(heap, module, &size), offset = MODULE_HEADER_SIZE;
    for (int i = 0; bytes && offset < size && i < MOST_SECTIONS; i++) {
        uint8_t start[16];
        size_t start_size = MIN(sizeof start, size - offset);
        remote_read(heap->memory, bytes + offset, start, start_size);
        struct cursor header = cursor_over(start, start_size);
        uint64_t id = cursor_number(&header, 1), length = (uint32_t)cursor_varint(&header);
        offset += start_size - header.left;
        const void *text = cursor_bytes(&header, sizeof title);
        if (!id && text && !memcmp(text, title, sizeof title) && length >= sizeof title &&
            length <= MIN(LARGEST_NAMES, size - offset)) {
            length -= sizeof title;
            if (remote_read(heap->memory, bytes + offset + sizeof title,
                            buffer_reserve(names, length + 1), length))
                names->size = length;
            return;
        }
        offset += length;
    }
}

// A freed module's successor may have all the same addresses, so its names are read again for each
// function, and its instructions are part of a function's identity.
struct v8_code *v8_read_wasm(struct v8_heap *heap, uint64_t wasm_code)
{
    static const char *const tiers[] = {NULL, "Liftoff", "TurboFan", NULL};
    static const char *const suffixes[] = {"", "-liftoff", "-turbofan", ""};
    const struct v8_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    uint64_t module = remote_u64(memory, wasm_code + CODE_MODULE);
    int32_t index = (int32_t)remote_u32(memory, wasm_code + layout->wasm_index);
    uint64_t tier = remote_number(memory, wasm_code + layout->wasm_tier_bit / 8, 1) >>
                        layout->wasm_tier_bit % 8 &
                    3;
    struct v8_code code = {V8_CODE_WASM, .start = remote_u64(memory, wasm_code + CODE_START),
                           .size = remote_u32(memory, wasm_code + layout->wasm_size),
                           .wasm_tier = index >= 0 ? tiers[tier] : NULL};
    uint64_t identity[16] = {module, code.start, code.size, index, tier};
    if (code.size > LARGEST_CODE || module % V8_WORD ||
        !remote_read(memory, code.start, identity + 8, code.wasm_tier ? MIN(code.size, 64) : 1) ||
        memory->failed)
        return NULL;
    uint64_t key = hash_bytes(identity, sizeof identity);
    struct v8_code *known = map_get_pointer(&heap->known, key);
    if (known)
        return known;

    CLEANUP(buffer_deinit) struct buffer names = {0}, name = {0};
    buffer_append_text(&name, "JS:");
    if (code.wasm_tier) {
        read_names(heap, module, &names);
        if (!v8_wasm_name(cursor_over(names.bytes, names.size), index, &name))
            buffer_append_format(&name, "wasm-function[%d]", index);
        buffer_append_format(&name, "-%d%s", index, suffixes[tier]);
    } else {
        buffer_append_text(&name, "wasm-stub");
    }
    if (memory->failed || memory->timed_out)
        return NULL;
    code.name = v8_keep_name(heap, buffer_text(&name), "");
    known = v8_heap_keep(heap, &code, sizeof code);
    map_put_pointer(&heap->known, key, known);
    return known;
}
