#include "runtime/cpython/code.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/hash.h"

#define FLAG_OPTIMIZED 1 // which only functions have

// After this many checks, each further one makes a function trusted for one more sample.
#define CHECKS_FOR_TRUST 8
#define MOST_TRUSTED_SAMPLES 50

// The kinds of entry in a table of lines from 3.11 on. Those below ONE_LINE stay on their line.
enum {
    ONE_LINE = 10,
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    NO_LOCATION = 15,
};

static void free_code(struct cpython_code *code)
{
    if (!code)
        return;
    free(code->function);
    buffer_deinit(&code->lines);
    free(code);
}

static void forget_all(struct cpython_codes *codes)
{
    map_for_each (entry, &codes->by_address)
        free_code(entry->pointer);
    map_deinit(&codes->by_address);
    codes->size = 0;
}

void cpython_codes_deinit(struct cpython_codes *codes)
{
    forget_all(codes);
    map_deinit(&codes->later_identities);
}

static uint64_t hash_string(struct cpython_heap *heap, uint64_t string)
{
    uint64_t hash = remote_u64(heap->memory, string + heap->layout.string_hash);
    if (hash != UINT64_MAX) // which says that it has not been worked out
        return hash;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    cpython_read_string(heap, string, &text);
    return hash_bytes(buffer_text(&text), text.size);
}

// A freed code object's successor often has its strings at the same addresses too. From 3.12 each
// has a number of its own, and before that the strings' contents must tell. 0 for no code object.
static uint64_t read_identity(struct cpython_heap *heap, uint64_t address)
{
    const struct cpython_layout *layout = &heap->layout;
    if (!cpython_has_type(heap, address, CPYTHON_CODE))
        return 0;
    uint64_t name = remote_u64(heap->memory, address + layout->code_name),
             file = remote_u64(heap->memory, address + layout->code_file),
             version = layout->code_version
                           ? remote_u32(heap->memory, address + layout->code_version)
                           : 0;
    uint64_t parts[] = {
        name,
        file,
        remote_u64(heap->memory, address + layout->code_lines),
        remote_u32(heap->memory, address + layout->code_first_line),
        version ?: hash_string(heap, name),
        version ?: hash_string(heap, file),
    };
    return heap->memory->failed ? 0 : hash_bytes(parts, sizeof parts) | 1;
}

static uint64_t find_qualified_name(struct cpython_heap *heap, uint64_t address, uint64_t name,
                                    uint64_t frame)
{
    const struct cpython_layout *layout = &heap->layout;
    if (!layout->function_name || !remote_u32(heap->memory, address + layout->code_argument_count))
        return name;
    uint64_t self = remote_u64(heap->memory, frame + layout->frame_locals);
    uint64_t qualified = self ? cpython_find_method_name(heap, self, name, address) : 0;
    heap->memory->failed = false; // the search follows pointers on trial
    return qualified ?: name;
}

static struct cpython_code *read_code(struct cpython_heap *heap, uint64_t address, uint64_t frame)
{
    const struct cpython_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    struct cpython_code *code = must_allocate(1, sizeof *code);
    code->first_line = remote_u32(memory, address + layout->code_first_line);
    code->last_instruction = UINT32_MAX;
    if (heap->layout.code_first_traceable)
        code->first_traceable =
            remote_u32(heap->memory, address + heap->layout.code_first_traceable);
    CLEANUP(buffer_deinit) struct buffer name = {0}, file = {0};
    buffer_append_text(&name, "py::");
    if (!cpython_read_string(heap,
                             find_qualified_name(heap, address,
                                                 remote_u64(memory, address + layout->code_name),
                                                 frame),
                             &name) ||
        !cpython_read_string(heap, remote_u64(memory, address + layout->code_file), &file) ||
        !cpython_read_bytes(heap, remote_u64(memory, address + layout->code_lines), &code->lines)) {
        free_code(code);
        return NULL;
    }
    code->is_lasting = remote_u32(memory, address + layout->code_flags) & FLAG_OPTIMIZED &&
                       *buffer_text(&file) != '<';
    buffer_append_format(&name, ":%s", buffer_text(&file));
    code->function = script_function_create(buffer_text(&name), buffer_text(&file));
    return code;
}

static atomic_bool *was_replaced(struct cpython_codes *codes, uint64_t address)
{
    return &codes->was_replaced[hash_number(address) % ARRAY_LENGTH(codes->was_replaced)];
}

static bool is_trusted(struct cpython_codes *codes, const struct cpython_code *code,
                       uint64_t address)
{
    return code->is_lasting && code->checks > CHECKS_FOR_TRUST && !*was_replaced(codes, address) &&
           codes->sample - code->checked <=
               MIN(code->checks - CHECKS_FOR_TRUST, MOST_TRUSTED_SAMPLES);
}

struct cpython_code *cpython_codes_find(struct cpython_codes *codes, struct cpython_heap *heap,
                                        uint64_t address, uint64_t frame)
{
    struct cpython_code *code = map_get_pointer(&codes->by_address, address);
    if (code && (code->checked == codes->sample || is_trusted(codes, code, address)))
        return code;
    uint64_t identity = read_identity(heap, address);
    if (!identity)
        return NULL;
    if (!code || code->identity != identity) {
        if (code && code->is_lasting)
            *was_replaced(codes, address) = true;
        map_remove(&codes->by_address, address);
        free_code(code);
        if (cache_limit_is_passed(&codes->limit, codes->size, clock_now()))
            forget_all(codes);
        if (!(code = read_code(heap, address, frame)))
            return NULL;
        code->identity = identity;
        codes->size += sizeof *code + code->lines.capacity + 2 * strlen(code->function->name);
        map_put_pointer(&codes->by_address, address, code);
    }
    code->checked = codes->sample;
    code->checks++;
    return code;
}

// Once the process has gone, trust is all that there is.
bool cpython_codes_confirm(struct cpython_codes *codes, struct cpython_heap *heap, uint64_t address,
                           uint64_t identity, uint64_t time)
{
    if (time >= codes->later_time) {
        codes->later_time = clock_now();
        map_deinit(&codes->later_identities);
    }
    uint64_t found = map_get(&codes->later_identities, address);
    if (!found) {
        heap->memory->failed = false;
        found = read_identity(heap, address);
        if (!found && !remote_read(heap->memory, heap->layout.runtime, &(char){0}, 1))
            return true;
        map_put(&codes->later_identities, address, found);
    }
    if (found != identity)
        *was_replaced(codes, address) = true;
    return found == identity;
}

// Pairs of bytes: how many bytes of code, and the change of line. -128 means that they have none.
static uint32_t find_line_in_pairs(struct cursor table, uint32_t line, uint32_t instruction)
{
    for (uint64_t end = 0; table.left >= 2;) {
        end += cursor_number(&table, 1);
        int8_t change = cursor_number(&table, 1);
        line += change == INT8_MIN ? 0 : change;
        if (end > 2 * (uint64_t)instruction)
            return change == INT8_MIN ? 0 : line;
    }
    return 0;
}

// Six bits in each byte, least significant first; then the lowest bit is the sign.
static uint32_t read_change(struct cursor table)
{
    uint32_t value = 0, byte = 0x40;
    for (unsigned shift = 0; shift < 32 && byte & 0x40; shift += 6) {
        byte = cursor_number(&table, 1);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

// Only an entry's first byte has the top bit set. It gives the kind, and up to 8 instructions.
static uint32_t find_line_in_entries(struct cursor table, uint32_t line, uint32_t instruction)
{
    for (uint64_t end = 0; table.left;) {
        uint8_t first = cursor_number(&table, 1), kind = first >> 3 & 15;
        if (!(first & 0x80))
            continue;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += read_change(table);
        else if (kind >= ONE_LINE && kind < NO_COLUMNS)
            line += kind - ONE_LINE;
        end += (first & 7) + 1;
        if (end > instruction)
            return kind == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t cpython_code_line(struct cpython_code *code, unsigned minor, uint32_t instruction)
{
    if (instruction != code->last_instruction) {
        struct cursor table = cursor_over(code->lines.bytes, code->lines.size);
        code->last_instruction = instruction;
        code->last_line = minor == 10 ? find_line_in_pairs(table, code->first_line, instruction)
                                      : find_line_in_entries(table, code->first_line, instruction);
    }
    return code->last_line;
}
