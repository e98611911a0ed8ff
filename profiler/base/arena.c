#include "base/arena.h"

#include <sys/param.h>

enum {
    BLOCK_SIZE = 256 << 10,
    ALIGNMENT = 8,
};

void arena_deinit(struct arena *arena)
{
    vector_for_each (block, &arena->blocks)
        free(*block);
    vector_deinit(&arena->blocks);
}

const void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    if (!size)
        return NULL;
    size_t room = roundup(size, ALIGNMENT);
    if (room > arena->left) {
        arena->left = MAX(room, BLOCK_SIZE);
        arena->next = must_have(malloc(arena->left));
        vector_push(&arena->blocks, arena->next);
    }
    arena->size += room;
    arena->left -= room;
    arena->next += room;
    return memcpy(arena->next - room, bytes, size);
}
