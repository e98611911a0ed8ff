#include "runtime/v8/maglev.h"

#include <sys/param.h>

#include "base/hash.h"

// The formats are those of V8 13.6: translation-opcode.h, maglev-safepoint-table.h and
// deoptimization-data.h.
static const uint8_t operand_counts[] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
                                         3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                         1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};

enum {
    LAST_INTERPRETED_FRAME = 1,
    BEGIN_WITHOUT_FEEDBACK = 14,
    BEGIN_WITH_FEEDBACK = 15,
    MATCH_PREVIOUS = 44, // has a count; each opcode past the last stands for it with one of its own
    OPCODE_COUNT = sizeof operand_counts,

    DATA_TRANSLATIONS = V8_ARRAY_DATA,
    DATA_FIRST_ENTRY = V8_ARRAY_DATA + 12 * V8_WORD,
    ENTRY_SIZE = 3 * V8_WORD,
    ENTRY_TRANSLATION = V8_WORD,
    ENTRY_EXIT = 2 * V8_WORD,

    JUMP_SIZE = 6,
    JUMP_BACK_SIZE = 5,
    LONGEST_DETOUR = 192,
    LONGEST_SEARCH = 1 << 20,

    MOST_FRAMES = 64,
    MOST_CALLS = 1 << 14,
    MOST_INSTRUCTIONS = 1 << 14,
};

static const struct v8_position nowhere = {0, -1, -1};

// It follows the instructions.
struct safepoint_header {
    uint32_t stack_slots, count;
    uint32_t has_deoptimization : 1, registers_size : 3, pc_size : 3, index_size : 3;
    uint32_t tagged_slots;
};

struct instruction {
    uint32_t opcode;
    uint32_t operands[3]; // the first few
};

struct reading {
    struct v8_heap *heap;
    uint64_t data;
    struct buffer translations;
    struct map bytecodes; // by literal
    struct map returns;   // by offset: the index of a point, plus one
    struct map calls;     // by hash: the index of an inlining, plus one
    v8_positions points;  // each is of one byte of the code
    VECTOR(struct v8_inlining) inlinings;
};

static struct instruction decode(struct cursor *cursor)
{
    struct instruction instruction = {.opcode = cursor_number(cursor, 1)};
    if (instruction.opcode >= OPCODE_COUNT)
        return (struct instruction){MATCH_PREVIOUS, {instruction.opcode - OPCODE_COUNT}};
    for (size_t i = 0; i < operand_counts[instruction.opcode]; i++) {
        uint32_t operand = cursor_varint(cursor);
        if (i < ARRAY_LENGTH(instruction.operands))
            instruction.operands[i] = operand;
    }
    return instruction;
}

static int32_t to_signed(uint32_t operand)
{
    return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

static bool begins(const struct instruction *instruction)
{
    return instruction->opcode == BEGIN_WITHOUT_FEEDBACK ||
           instruction->opcode == BEGIN_WITH_FEEDBACK;
}

// A translation may say that its next instructions are those at the same index in an earlier one.
size_t v8_maglev_translate(struct cursor translations, uint32_t start,
                           struct v8_translated_frame *frames, size_t capacity)
{
    struct cursor own = translations, earlier = translations;
    cursor_bytes(&own, start);
    struct instruction first = decode(&own);
    cursor_bytes(&earlier, (uint64_t)start - first.operands[0]);
    size_t count = 0, earlier_index = 0, matching = 0;
    if (!begins(&first))
        return 0;
    for (size_t index = 1; index < MOST_INSTRUCTIONS && (matching || own.left); index++) {
        struct instruction instruction = matching ? first : decode(&own);
        if (!matching && begins(&instruction))
            break;
        if (instruction.opcode == MATCH_PREVIOUS)
            matching = instruction.operands[0];
        if (matching) {
            for (matching--; earlier_index <= index; earlier_index++)
                instruction = decode(&earlier);
        }
        if (own.failed || earlier.failed ||
            (instruction.opcode <= LAST_INTERPRETED_FRAME && count == capacity))
            return 0;
        if (instruction.opcode <= LAST_INTERPRETED_FRAME)
            frames[count++] = (struct v8_translated_frame){to_signed(instruction.operands[1]),
                                                           to_signed(instruction.operands[0])};
    }
    return count;
}

static const struct v8_code *find_bytecode(struct reading *reading, int32_t literal)
{
    struct v8_code *code = map_get_pointer(&reading->bytecodes, literal);
    if (!code && (code = v8_read_function(reading->heap,
                                          v8_read_literal(reading->heap, reading->data, literal))))
        map_put_pointer(&reading->bytecodes, literal, code);
    return code;
}

static int32_t intern(struct reading *reading, struct v8_inlining inlining)
{
    uint64_t key = hash_number(inlining.function->key ^
                               map_key_pair(inlining.call.inlining, inlining.call.position));
    if (!map_get(&reading->calls, key)) {
        vector_push(&reading->inlinings, inlining);
        map_put(&reading->calls, key, reading->inlinings.count);
    }
    return (int32_t)map_get(&reading->calls, key) - 1;
}

// The place in the script of an entry in the deoptimization data.
static struct v8_position locate(struct reading *reading, uint32_t entry)
{
    struct v8_translated_frame frames[MOST_FRAMES];
    uint64_t start = v8_field(reading->heap, reading->data,
                              DATA_FIRST_ENTRY + (int64_t)entry * ENTRY_SIZE + ENTRY_TRANSLATION);
    size_t count =
        v8_maglev_translate(cursor_over(reading->translations.bytes, reading->translations.size),
                            v8_integer(start), frames, MOST_FRAMES);
    struct v8_position at = nowhere;
    for (size_t i = 0; i < count; i++) {
        const struct v8_code *bytecode = find_bytecode(reading, frames[i].literal);
        if (!bytecode)
            return nowhere;
        if (i)
            at.inlining = intern(reading, (struct v8_inlining){bytecode->function, at});
        const struct v8_position *found = v8_positions_find(
            bytecode->positions, bytecode->position_count, frames[i].bytecode_offset);
        at.position = found ? found->position : -1;
    }
    return at;
}

// For the instruction that ends at `end`.
static void add_point(struct reading *reading, struct v8_position at, uint32_t end)
{
    at.offset = (int32_t)(end - 1);
    vector_push(&reading->points, at);
}

static int compare_offsets(const void *a, const void *b)
{
    return COMPARE(((const struct v8_position *)a)->offset,
                   ((const struct v8_position *)b)->offset);
}

// An entry has the return address, its entry in the deoptimization data and the address that
// replaces the first on deoptimization. The last two are one too high, so that 0 means none.
static void read_safepoints(struct reading *reading, uint64_t table)
{
    struct remote *memory = reading->heap->memory;
    struct safepoint_header header;
    remote_read(memory, table, &header, sizeof header);
    uint64_t entry = table + sizeof header, pc_size = header.pc_size;
    for (uint32_t i = 0;
         header.has_deoptimization && i < header.count && i < MOST_CALLS && !memory->failed; i++) {
        uint32_t pc = remote_number(memory, entry, pc_size),
                 index = remote_number(memory, entry + pc_size, header.index_size),
                 trampoline = remote_number(memory, entry + pc_size + header.index_size, pc_size);
        entry += 2 * pc_size + header.index_size + 1 + header.registers_size;
        if (!index)
            continue;
        struct v8_position at = locate(reading, index - 1);
        add_point(reading, at, pc);
        map_put(&reading->returns, pc, reading->points.count);
        add_point(reading, at, trampoline - 1);
    }
}

// Rare work, such as a loop's interrupt, lies apart and ends in a jump back. If the code at `start`
// is that for the branch that ends at `next`, a call in it tells where the branch is.
static void follow_detour(struct reading *reading, struct cursor code, uint32_t start,
                          uint32_t next)
{
    for (uint64_t end = (uint64_t)start + JUMP_BACK_SIZE;
         end <= code.left && end - start < LONGEST_DETOUR; end++) {
        struct cursor jump = cursor_over(code.next + end - JUMP_BACK_SIZE, JUMP_BACK_SIZE);
        if (cursor_number(&jump, 1) != 0xe9 || (uint32_t)(end + cursor_u32(&jump)) != next)
            continue;
        uint64_t point = 0;
        for (uint64_t offset = start + 1; offset < end && !point; offset++)
            point = map_get(&reading->returns, offset);
        if (point)
            add_point(reading, reading->points.items[point - 1], next);
        return;
    }
}

// On x86-64, a check is a conditional jump of six bytes to the exit that its entry gives.
static void read_checks(struct reading *reading, const struct v8_code *code)
{
    struct v8_heap *heap = reading->heap;
    int64_t end = V8_ARRAY_DATA +
                  V8_WORD * (int64_t)v8_integer(v8_field(heap, reading->data, V8_ARRAY_LENGTH));
    CLEANUP(map_deinit) struct map exits = {0};
    for (int64_t i = 0, entry = DATA_FIRST_ENTRY; entry < end && i < MOST_CALLS;
         entry += ENTRY_SIZE)
        map_put(&exits, v8_integer(v8_field(heap, reading->data, entry + ENTRY_EXIT)), ++i);
    uint32_t size = MIN(code->size, LONGEST_SEARCH);
    AUTO_FREE uint8_t *bytes = must_allocate(size + 1, 1);
    remote_read(heap->memory, code->start, bytes, size);
    for (uint32_t next = JUMP_SIZE, distance; next <= size && !heap->memory->failed; next++) {
        const uint8_t *jump = bytes + next - JUMP_SIZE;
        if (jump[0] != 0x0f || (jump[1] & 0xf0) != 0x80)
            continue;
        memcpy(&distance, jump + 2, sizeof distance);
        uint64_t entry = map_get(&exits, next + distance);
        if (entry)
            add_point(reading, locate(reading, entry - 1), next);
        else
            follow_detour(reading, cursor_over(bytes, size), next + distance, next);
    }
}

// The code between two points is in each inlined call that both are in.
static struct v8_position between(const struct reading *reading, struct v8_position a,
                                  struct v8_position b)
{
    int32_t offset = (int32_t)((uint32_t)a.offset + 1);
    while (a.inlining != b.inlining) {
        struct v8_position *deeper = a.inlining > b.inlining ? &a : &b;
        *deeper = reading->inlinings.items[deeper->inlining].call;
    }
    return (struct v8_position){offset, a.position == b.position ? a.position : -1, a.inlining};
}

bool v8_maglev_read_places(struct v8_heap *heap, uint64_t data, struct v8_code *code)
{
    struct reading reading = {heap, .data = data};
    if (v8_read_bytes(heap, v8_field(heap, data, DATA_TRANSLATIONS), V8_ARRAY_DATA,
                      &reading.translations))
        read_safepoints(&reading, code->start + code->size);
    if (heap->layout.machine == EM_X86_64)
        read_checks(&reading, code);
    vector_sort(&reading.points, compare_offsets);
    v8_positions positions = {0};
    vector_push(&positions, nowhere);
    vector_for_each (point, &reading.points) {
        vector_push(&positions, *point);
        vector_push(
            &positions,
            between(&reading, *point, point == &vector_last(&reading.points) ? nowhere : point[1]));
    }
    code->position_count = positions.count;
    code->positions =
        v8_heap_keep(heap, positions.items, positions.count * sizeof *code->positions);
    code->inlining_count = reading.inlinings.count;
    code->inlinings = v8_heap_keep(heap, reading.inlinings.items,
                                   reading.inlinings.count * sizeof *code->inlinings);
    vector_deinit(&positions);
    buffer_deinit(&reading.translations);
    map_deinit(&reading.bytecodes);
    map_deinit(&reading.calls);
    map_deinit(&reading.returns);
    vector_deinit(&reading.points);
    vector_deinit(&reading.inlinings);
    return !heap->memory->failed;
}
