#include "annotate/lines.h"

#include "base/map.h"
#include "view/calls.h"

static struct sampled_line *find_line(struct function_lines *lines, struct map *numbers,
                                      const struct profile_place *place)
{
    struct sampled_line line = {0};
    if (place->file && place->line)
        line = (struct sampled_line){.file = place->file, .line = place->line};
    uint64_t key = map_key_pair(line.file, line.line), number = map_get(numbers, key);
    if (!number) {
        vector_push(&lines->list, line);
        map_put(numbers, key, number = lines->list.count);
    }
    return &lines->list.items[number - 1];
}

static int compare_lines(const void *a, const void *b)
{
    const struct sampled_line *left = a, *right = b;
    return COMPARE(left->file, right->file) ?: COMPARE(left->line, right->line);
}

void function_lines_init(struct function_lines *lines, struct profile *profile, uint32_t name)
{
    CLEANUP(call_chains_deinit) struct call_chains chains;
    call_chains_init(&chains, profile, profile->samples.items, profile->samples.count, false);
    *lines = (struct function_lines){.whole = chains.weight};
    CLEANUP(map_deinit) struct map numbers = {0};
    for (uint32_t id = 1; id < chains.list.count; id++) {
        uint64_t weight = chains.list.items[id].weight;
        bool is_counted = false;
        struct call_cursor cursor = call_cursor_of(call_chains_visit(&chains, profile, id));
        for (uint64_t self = weight; call_cursor_next(profile, &cursor); self = 0) {
            if (!call_cursor_is_at(profile, &cursor, name))
                continue;
            struct sampled_line *line =
                find_line(lines, &numbers, &profile->places.items[cursor.place]);
            line->self += self;
            line->total += line->visit == id ? 0 : weight;
            line->visit = id;
            lines->self += self;
            lines->total += is_counted ? 0 : weight;
            is_counted = true;
        }
    }
    vector_sort(&lines->list, compare_lines);
}

void function_lines_deinit(struct function_lines *lines)
{
    vector_deinit(&lines->list);
}
