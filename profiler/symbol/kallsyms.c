#include "symbol/kallsyms.h"

#include <sys/param.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/ranges.h"

// The kernel formats every line on each reading, which is nearly all of the cost. Its image comes
// first and in order of address; modules and BPF programs follow in any order.

enum {
    // The list has no sizes. Outside the image, the next symbol may be far away.
    LOADED_SIZE_LIMIT = 64 << 10,
    HIDDEN_LINES = 16, // per-CPU symbols can have address 0, but never so many
};

// After a burst, the list is read again at most once an interval.
#define REFRESH_INTERVAL SECOND
#define REFRESH_BURST (4 * REFRESH_INTERVAL)

// An id is an offset in `text` of: the type letter, the name, NUL, the module, NUL.
struct part {
    struct ranges symbols;
    struct buffer text;
};

struct kallsyms {
    const char *path;
    FILE *stream; // null once it has ended
    char *line;
    size_t line_capacity;
    bool is_hidden;
    uint64_t limited_until; // each reading moves this on by one interval
    struct part image, loaded;
};

static bool is_code(char type)
{
    return type && strchr("tTwW", type);
}

static void add_symbol(struct part *part, uint64_t address, char type, const char *name,
                       const char *module)
{
    ranges_add(&part->symbols, address, 0, part->text.size);
    buffer_append_byte(&part->text, type);
    buffer_append(&part->text, name, strlen(name) + 1);
    buffer_append(&part->text, module, strlen(module) + 1);
}

// Takes one line, "ADDRESS TYPE NAME\t[MODULE]". Returns false at the end.
static bool read_line(struct kallsyms *list, bool wants_image)
{
    if (!list->stream)
        return false;
    if (getline(&list->line, &list->line_capacity, list->stream) < 0) {
        fclose(list->stream);
        list->stream = NULL;
        ranges_sort(&list->loaded.symbols);
        return false;
    }
    char *rest;
    uint64_t address = strtoull(list->line, &rest, 16);
    if (!address || strnlen(rest, 4) < 4)
        return true;
    char type = rest[1], *name = rest + 3, *module = strchr(name, '[');
    name[strcspn(name, "\t\n ")] = '\0';
    if (module) {
        module[strcspn(module, "]")] = '\0';
        add_symbol(&list->loaded, address, type, name, module + 1);
    } else if (wants_image && strncmp(name, "__pfx_", strlen("__pfx_")) != 0) {
        add_symbol(&list->image, address, type, name, "");
    }
    return true;
}

struct kallsyms *kallsyms_create(const char *path)
{
    struct kallsyms *list = must_allocate(1, sizeof *list);
    list->path = path;
    list->stream = fopen(path, "re");
    for (int i = 0; i < HIDDEN_LINES; i++)
        read_line(list, true);
    list->is_hidden = !list->image.symbols.count;
    return list;
}

void kallsyms_destroy(struct kallsyms *list)
{
    fclose_indirect(&list->stream);
    vector_deinit(&list->image.symbols);
    vector_deinit(&list->loaded.symbols);
    buffer_deinit(&list->image.text);
    buffer_deinit(&list->loaded.text);
    free(list->line);
    free(list);
}

bool kallsyms_is_hidden(const struct kallsyms *list)
{
    return list->is_hidden;
}

static bool marks_end_of_code(const char *name)
{
    return !strcmp(name, "_etext") || !strcmp(name, "_einittext");
}

static bool find_in(const struct part *part, uint64_t address, uint64_t size_limit,
                    struct kernel_function *function)
{
    const struct range *symbols = part->symbols.items;
    size_t count = ranges_count_up_to(&part->symbols, address);
    if (!count)
        return false;
    uint64_t start = symbols[count - 1].start;
    uint64_t size = count < part->symbols.count ? symbols[count].start - start : UINT64_MAX;
    // The kernel puts the alias that it prefers first.
    while (count > 1 && symbols[count - 2].start == start)
        count--;
    const char *text = (const char *)part->text.bytes + symbols[count - 1].id;
    const char *name = text + 1, *module = name + strlen(name) + 1;
    *function =
        (struct kernel_function){name, *module ? module : NULL, start, MIN(size, size_limit)};
    return is_code(text[0]) && !marks_end_of_code(name) && address - start < function->size;
}

static void refresh(struct kallsyms *list, uint64_t now)
{
    if (list->limited_until > now + REFRESH_BURST || !(list->stream = fopen(list->path, "re")))
        return;
    list->limited_until = MAX(list->limited_until, now) + REFRESH_INTERVAL;
    list->loaded.symbols.count = list->loaded.text.size = 0;
    while (read_line(list, false))
        continue;
}

static bool is_in_image(const struct kallsyms *list, uint64_t address)
{
    const struct ranges *image = &list->image.symbols;
    return address >= image->items[0].start && address < vector_last(image).start;
}

bool kallsyms_find(struct kallsyms *list, uint64_t address, uint64_t now,
                   struct kernel_function *function)
{
    if (list->is_hidden)
        return false;
    bool is_fresh = list->stream;
    while (!is_in_image(list, address) && read_line(list, true))
        continue;
    if (is_in_image(list, address))
        return find_in(&list->image, address, UINT64_MAX, function);

    if (!is_fresh)
        refresh(list, now);
    return find_in(&list->loaded, address, LOADED_SIZE_LIMIT, function);
}
