#include "runtime/ruby/lines.h"

// From iseq.c. A position's rank is the number of entries that start at or before it. The index has
// the ranks of the first positions, and then blocks with a bit for each position that starts one.
enum {
    DIRECT_POSITIONS = 54,
    RANKS_PER_WORD = 9,
    RANK_BITS = 7,
    BLOCK_POSITIONS = 512,

    MOST_POSITIONS = 1 << 18,
};

struct block {
    uint32_t rank_before, padding;
    uint64_t word_ranks, words[BLOCK_POSITIONS / 64];
};

static size_t word_offset(uint64_t position)
{
    return position / RANKS_PER_WORD * sizeof(uint64_t);
}

static size_t block_offset(uint64_t position)
{
    return word_offset(DIRECT_POSITIONS) +
           (position - DIRECT_POSITIONS) / BLOCK_POSITIONS * sizeof(struct block);
}

static void copy(struct remote *memory, uint64_t address, size_t size, struct buffer *to)
{
    if (remote_read(memory, address, buffer_reserve(to, size), size))
        to->size = size;
}

void ruby_lines_read(struct ruby_lines *lines, struct ruby_heap *heap, uint64_t body)
{
    const struct ruby_layout *layout = &heap->layout;
    struct remote *memory = heap->memory;
    uint64_t last = remote_u32(memory, body + layout->body_size) - UINT64_C(1),
             count = remote_u32(memory, body + layout->body_line_count),
             index = remote_u64(memory, body + layout->body_line_index);
    if (last >= MOST_POSITIONS || !count || count > MOST_POSITIONS)
        return;
    copy(memory, remote_u64(memory, body + layout->body_lines), count * layout->line_size,
         &lines->entries);
    if (count > 1 && index)
        copy(memory, index,
             last < DIRECT_POSITIONS ? word_offset(last) + sizeof(uint64_t)
                                     : block_offset(last) + sizeof(struct block),
             &lines->index);
}

void ruby_lines_deinit(struct ruby_lines *lines)
{
    buffer_deinit(&lines->index);
    buffer_deinit(&lines->entries);
}

static bool take(const struct buffer *from, size_t offset, void *to, size_t size)
{
    return offset < from->size && from->size - offset >= size &&
           memcpy(to, from->bytes + offset, size);
}

static uint64_t find_rank(const struct buffer *index, uint64_t position)
{
    uint64_t ranks;
    if (position < DIRECT_POSITIONS)
        return take(index, word_offset(position), &ranks, sizeof ranks)
                   ? ranks >> (position % RANKS_PER_WORD * RANK_BITS) & ((1 << RANK_BITS) - 1)
                   : 0;
    struct block block;
    if (!take(index, block_offset(position), &block, sizeof block))
        return 0;
    uint64_t rank = block.rank_before, bit = (position - DIRECT_POSITIONS) % BLOCK_POSITIONS;
    for (uint64_t word = 0; word < bit / 64; word++)
        rank += __builtin_popcountll(block.words[word]);
    return rank + __builtin_popcountll(block.words[bit / 64] << (63 - bit % 64));
}

uint32_t ruby_lines_find(const struct ruby_lines *lines, const struct ruby_layout *layout,
                         uint64_t position)
{
    uint64_t rank =
        lines->entries.size == layout->line_size ? 1 : find_rank(&lines->index, position);
    int32_t line; // `eval` can make it negative
    return rank && take(&lines->entries, (rank - 1) * layout->line_size, &line, sizeof line) &&
                   line > 0
               ? line
               : 0;
}
