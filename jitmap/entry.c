#include "entry.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Shared by all maps, since a child's answers mix its own functions with its parent's.
static atomic_uint_fast64_t last_id;

static const void *place(char **room, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    void *copy = memcpy(*room, bytes, size);
    *room += size;
    return copy;
}

struct jitmap_entry *jitmap_entry_create(const struct jitmap_entry *model, size_t name_length)
{
    const struct jitmap_function *function = &model->function;
    size_t lines_size = model->line_count * sizeof *model->lines;
    size_t code_size = function->code ? function->size : 0;
    size_t size = sizeof *model + lines_size + function->eh_frame_size + code_size +
                  model->files_size + name_length + 1;
    struct jitmap_entry *entry = malloc(size);
    if (!entry)
        return NULL;
    *entry = *model;
    entry->allocated = size;
    entry->function.id = ++last_id;

    char *room = (char *)(entry + 1);
    entry->lines = place(&room, model->lines, lines_size);
    entry->function.eh_frame = place(&room, function->eh_frame, function->eh_frame_size);
    entry->function.code = place(&room, function->code, code_size);
    entry->files = place(&room, model->files, model->files_size);
    entry->function.name = place(&room, function->name, name_length);
    *room = '\0';
    return entry;
}

bool jitmap_find_line(const struct jitmap_function *function, uint64_t address, const char **file,
                      uint32_t *line)
{
    const struct jitmap_entry *entry = (const struct jitmap_entry *)function;
    uint64_t offset = address - function->start;
    size_t low = 0, high = offset < function->size ? entry->line_count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry->lines[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || !entry->lines[low - 1].number)
        return false;
    *file = entry->files + entry->lines[low - 1].file;
    *line = entry->lines[low - 1].number;
    return true;
}
