#include "process/moved_text.h"

#include <sys/param.h>

enum {
    PROBES = 5,
    PROBE_SIZE = 256,

    // Segments are aligned to this at most, so the next one is no further away.
    HUGE_PAGE_SIZE = 2 << 20,
};

// Most probes must match. A debugger's breakpoints can spoil the others.
static bool is_same_code(struct target_memory *memory, const struct binary *binary, uint64_t bias,
                         uint64_t start, uint64_t end)
{
    size_t size = MIN(end - start, PROBE_SIZE), matches = 0;
    for (size_t i = 0; i < PROBES; i++) {
        uint8_t in_file[PROBE_SIZE], in_memory[PROBE_SIZE];
        uint64_t address = start + (end - start - size) / (PROBES - 1) * i;
        matches += binary_read_code(binary, address - bias, in_file, size) == size &&
                   target_memory_read(memory, address, in_memory, size) == size &&
                   !memcmp(in_file, in_memory, size);
    }
    return matches > PROBES / 2;
}

bool moved_text_matches(const struct region *region, struct target_memory *memory,
                        const struct binary *binary, uint64_t bias)
{
    vector_for_each (segment, &binary->segments) {
        uint64_t start = MAX(region->start, segment->address + bias);
        uint64_t end = MIN(region->end, segment->address + segment->size + bias);
        if (start < end && is_same_code(memory, binary, bias, start, end))
            return true;
    }
    return false;
}

bool moved_text_adopt(struct region *region, struct objects *objects, const struct mapper *mapper,
                      const struct mapping *neighbour)
{
    if (neighbour->is_shared || neighbour->start > region->end + HUGE_PAGE_SIZE ||
        neighbour->end + HUGE_PAGE_SIZE < region->start)
        return false;
    struct object *object = objects_find_binary(objects, mapper, neighbour);
    if (!object)
        return false;
    // Two segments can share a page of the file, so each that has this offset is tried.
    vector_for_each (segment, &object->binary->all_segments) {
        uint64_t bias = neighbour->start - neighbour->offset + segment->offset - segment->address;
        if (neighbour->offset + getpagesize() > segment->offset &&
            neighbour->offset < segment->offset + segment->size &&
            moved_text_matches(region, mapper->memory, object->binary, bias)) {
            region->object = object;
            region->bias = bias;
            return true;
        }
    }
    return false;
}
