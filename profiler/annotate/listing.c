#include "annotate/listing.h"

// What is known of each byte.
enum {
    STARTS = 1, // an instruction starts here
    INSIDE = 2, // a later byte of one
    TARGET = 4,
    SAMPLED = 8,
};

bool listing_decode(const struct listing *listing, uint64_t address,
                    struct instruction *instruction)
{
    const struct excerpt *excerpt = listing->excerpt;
    uint64_t offset = address - excerpt->address;
    return offset < excerpt->bytes.size &&
           listing->disassembler->decode(excerpt->bytes.bytes + offset,
                                         excerpt->bytes.size - offset, address, instruction);
}

// Takes the bytes at `offset` for an instruction, unless that contradicts what is known.
static bool claim(const struct listing *listing, uint8_t *marks, uint64_t offset,
                  struct instruction *instruction)
{
    const struct excerpt *excerpt = listing->excerpt;
    if (!listing_decode(listing, excerpt->address + offset, instruction) ||
        (marks[offset] & (STARTS | INSIDE)))
        return false;
    for (size_t i = 1; i < instruction->size; i++)
        if (marks[offset + i] & (STARTS | INSIDE | SAMPLED))
            return false;
    marks[offset] |= STARTS;
    for (size_t i = 1; i < instruction->size; i++)
        marks[offset + i] |= INSIDE;
    return true;
}

// Marks the code that can be reached from `start` without a return or an indirect jump.
static void follow(const struct listing *listing, uint8_t *marks, uint64_t start)
{
    const struct excerpt *excerpt = listing->excerpt;
    VECTOR(uint64_t) pending = {0};
    vector_push(&pending, start);
    while (pending.count) {
        uint64_t offset = pending.items[--pending.count];
        struct instruction instruction;
        if (!claim(listing, marks, offset, &instruction))
            continue;
        uint64_t target = instruction.target - excerpt->address;
        if (instruction.target && target < excerpt->bytes.size) {
            marks[target] |= TARGET;
            vector_push(&pending, target);
        }
        if (instruction.falls_through)
            vector_push(&pending, offset + instruction.size);
    }
    vector_deinit(&pending);
}

static void find_instructions(const struct listing *listing, uint8_t *marks)
{
    const struct excerpt *excerpt = listing->excerpt;
    size_t size = excerpt->bytes.size;
    vector_for_each (hit, &excerpt->hits)
        if (hit->self && hit->address - excerpt->address < size)
            marks[hit->address - excerpt->address] |= SAMPLED;
    for (size_t offset = 0; offset < size; offset++)
        if (marks[offset] & SAMPLED)
            follow(listing, marks, offset);
    if (!excerpt->is_whole)
        return;

    // Within a function, what follows an instruction is one too: padding, or a case of a switch.
    follow(listing, marks, 0);
    for (size_t offset = 1; offset < size; offset++)
        if (marks[offset - 1] & (STARTS | INSIDE))
            follow(listing, marks, offset);
}

void listing_init(struct listing *listing, const struct excerpt *excerpt,
                  const struct disassembler *disassembler)
{
    *listing = (struct listing){.excerpt = excerpt, .disassembler = disassembler};
    AUTO_FREE uint8_t *marks = must_allocate(excerpt->bytes.size, sizeof *marks);
    find_instructions(listing, marks);

    size_t hit = 0;
    for (size_t offset = 0; offset < excerpt->bytes.size; offset++) {
        uint8_t mark = marks[offset];
        if (!offset || (mark & (STARTS | SAMPLED)) ||
            (!(mark & INSIDE) && vector_last(&listing->rows).is_decoded))
            vector_push(&listing->rows, (struct listing_row){.address = excerpt->address + offset,
                                                             .is_decoded = mark & STARTS,
                                                             .is_target = mark & TARGET});
        struct listing_row *row = &vector_last(&listing->rows);
        row->size++;
        for (; hit < excerpt->hits.count &&
               excerpt->hits.items[hit].address <= excerpt->address + offset;
             hit++) {
            row->self += excerpt->hits.items[hit].self;
            row->calls += excerpt->hits.items[hit].calls;
            row->place = excerpt->hits.items[hit].place;
        }
    }
}

void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->rows);
}
