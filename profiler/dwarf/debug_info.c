#include "dwarf/debug_info.h"

#include <sys/param.h>

#include "base/text.h"
#include "dwarf/lines.h"
#include "dwarf/scope.h"
#include "dwarf/split.h"
#include "dwarf/value.h"

// A unit that has code.
struct compilation {
    uint64_t offset;
    bool is_open;
    struct dwarf_unit *unit; // the split one, if it was found
    struct dwarf_lines *lines;
};

struct debug_info {
    struct dwarf_file dwarf, shared;
    struct dwarf_split split;
    VECTOR(struct compilation) compilations;
    struct ranges code; // of compilations
    bool has_unlisted;  // whether `code` has the units that .debug_aranges leaves out
    struct buffer name, path;
};

static void add_listed_units(struct debug_info *info, struct section *index)
{
    uint8_t offset_size;
    for (uint64_t at = 0, size; (size = dwarf_measure(index, at, &offset_size)); at += size) {
        struct cursor set = section_read(index, at, size);
        cursor_bytes(&set, dwarf_length_size(offset_size) + 2); // and the version
        uint64_t unit = cursor_number(&set, offset_size);
        size_t address_size = cursor_number(&set, 1), before = info->code.count;
        if (address_size != 4 && address_size != 8)
            continue;
        size_t used = size - set.left; // a byte for the segment size is left, and then padding
        cursor_bytes(&set, roundup(used + 1, 2 * address_size) - used);
        while (set.left) {
            uint64_t start = cursor_number(&set, address_size);
            uint64_t length = cursor_number(&set, address_size);
            if (dwarf_is_live(start, address_size))
                ranges_add(&info->code, start, length, info->compilations.count);
        }
        if (info->code.count > before)
            vector_push(&info->compilations, (struct compilation){.offset = unit});
    }
    ranges_sort(&info->code);
}

// Clang and Go write no .debug_aranges, so the ranges come from each unit's root entry.
static void add_unlisted_units(struct debug_info *info)
{
    CLEANUP(map_deinit) struct map listed = {0};
    vector_for_each (compilation, &info->compilations)
        map_put(&listed, compilation->offset, true);
    for (uint64_t offset = 0, next; (next = dwarf_file_next_unit(&info->dwarf, offset));
         offset = next) {
        if (map_get(&listed, offset))
            continue;
        struct dwarf_unit unit;
        if (dwarf_unit_init(&unit, &info->dwarf, offset, NULL) &&
            dwarf_add_ranges(&unit, &unit.root, &info->code, info->compilations.count))
            vector_push(&info->compilations, (struct compilation){.offset = offset});
        dwarf_unit_deinit(&unit);
    }
    ranges_sort(&info->code);
    info->has_unlisted = true;
}

struct debug_info *debug_info_create(const struct binary *binary, struct elf_file *file, int shared)
{
    if (!elf_file_section(file, ".debug_info"))
        return NULL;
    struct debug_info *info = must_allocate(1, sizeof *info);
    info->split.binary = binary;
    dwarf_file_init(&info->dwarf, file, "");
    dwarf_file_init(&info->shared, elf_file_create(shared, NULL), "");
    info->dwarf.shared = &info->shared;
    add_listed_units(info, elf_file_section(file, ".debug_aranges"));
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    vector_for_each (compilation, &info->compilations)
        dwarf_lines_destroy(compilation->lines);
    dwarf_split_deinit(&info->split);
    dwarf_file_deinit(&info->dwarf);
    dwarf_file_deinit(&info->shared);
    elf_file_destroy(info->shared.elf);
    vector_deinit(&info->compilations);
    vector_deinit(&info->code);
    buffer_deinit(&info->name);
    buffer_deinit(&info->path);
    free(info);
}

static void open_compilation(struct debug_info *info, struct compilation *compilation)
{
    compilation->is_open = true;
    struct dwarf_unit *unit = dwarf_file_unit(&info->dwarf, compilation->offset, NULL);
    if (!unit)
        return;
    struct dwarf_unit *split =
        unit->split_id && info->split.binary ? dwarf_split_find(&info->split, unit) : NULL;
    compilation->unit = split ? split : unit;
    compilation->lines = dwarf_lines_create(unit);
}

static struct compilation *find_compilation(struct debug_info *info, uint64_t address)
{
    if (!info->has_unlisted && !ranges_find(&info->code, address, NULL))
        add_unlisted_units(info);
    const struct range *range = ranges_find(&info->code, address, NULL);
    if (!range)
        return NULL;
    struct compilation *compilation = &info->compilations.items[range->id];
    if (!compilation->is_open)
        open_compilation(info, compilation);
    return compilation->unit ? compilation : NULL;
}

static void find_extent(const struct dwarf_unit *unit, uint32_t scope, uint64_t address,
                        struct debug_function *function)
{
    for (const struct range *range = NULL; (range = ranges_find(&unit->code, address, range));) {
        if (range->id == scope) {
            function->start = range->start;
            function->size = range->size;
        }
    }
}

static const char *read_name(struct debug_info *info, struct dwarf_unit *unit, uint64_t offset,
                             struct call_sink *calls, enum name_kind *kind)
{
    info->name.size = 0;
    *kind = dwarf_scope_name(unit, offset, true, calls->demangle, &info->name);
    if (calls->stays_mangled(calls, buffer_text(&info->name))) {
        info->name.size = 0;
        *kind = dwarf_scope_name(unit, offset, false, calls->demangle, &info->name);
    }
    return info->name.size ? buffer_text(&info->name) : NULL;
}

struct debug_function debug_info_find(struct debug_info *info, uint64_t address,
                                      struct call_sink *calls)
{
    struct debug_function function = {0};
    struct compilation *compilation = find_compilation(info, address);
    if (!compilation)
        return function;
    struct dwarf_unit *unit = compilation->unit;
    const struct range *innermost = dwarf_scope_find(unit, address);
    struct source_position position;
    if (dwarf_lines_find(compilation->lines, address, &position)) {
        function.file = dwarf_lines_path(compilation->lines, position.file, &info->path);
        function.line = position.line;
    }

    for (uint32_t scope = innermost ? innermost->id : 0; scope;
         scope = unit->scopes.items[scope].parent) {
        uint64_t offset = unit->scopes.items[scope].offset;
        struct dwarf_entry entry;
        if (!dwarf_unit_read_at(unit, offset, &entry))
            break;
        function.name = read_name(info, unit, offset, calls, &function.kind);
        if (entry.tag != DW_TAG_inlined_subroutine) {
            find_extent(unit, scope, address, &function);
            break;
        }
        // A call whose name is in a file that is missing counts as part of its caller.
        if (function.name)
            calls->add(calls, &function);
        struct dwarf_value file = entry.values[ATTRIBUTE_CALL_FILE];
        function.file =
            file.form ? dwarf_lines_path(compilation->lines, file.number, &info->path) : NULL;
        function.line = entry.values[ATTRIBUTE_CALL_LINE].number;
    }
    function.name = function.size ? function.name : NULL;
    return function;
}
