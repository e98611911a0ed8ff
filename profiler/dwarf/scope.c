#include "dwarf/scope.h"

#include "dwarf/value.h"

enum {
    REFERENCE_LIMIT = 16, // in a row, since damaged ones can loop
    QUALIFIER_LIMIT = 32,
};

// The scope that encloses an entry's children.
struct level {
    uint32_t scope;
    bool has_code;
};

static bool is_type(uint32_t tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static struct level add_scope(struct dwarf_unit *unit, const struct dwarf_entry *entry,
                              uint32_t offset, struct level outer)
{
    bool is_function = entry->tag == DW_TAG_subprogram;
    bool is_call = entry->tag == DW_TAG_inlined_subroutine && outer.has_code;
    bool is_container =
        entry->has_children && (is_type(entry->tag) || entry->tag == DW_TAG_namespace);
    if (!is_function && !is_call && !is_container)
        return outer;
    uint32_t id = unit->scopes.count;
    vector_push(&unit->scopes, (struct dwarf_scope){offset, outer.scope,
                                                    unit->scopes.items[outer.scope].depth + 1});
    bool has_code = !is_container && dwarf_add_ranges(unit, entry, &unit->code, id);
    return (struct level){id, has_code || is_call};
}

static void index_unit(struct dwarf_unit *unit)
{
    if (unit->scopes.count)
        return;
    vector_push(&unit->scopes, (struct dwarf_scope){0});
    VECTOR(struct level) outer = {0};
    struct level level = {0};
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct cursor cursor = section_skim(unit->file->info, unit->offset, unit->size, &scratch);
    cursor_bytes(&cursor, unit->header_size);
    while (cursor.left) {
        uint32_t offset = unit->size - cursor.left;
        struct dwarf_entry entry;
        if (!dwarf_unit_read(unit, &cursor, &entry))
            break;
        if (!entry.tag && outer.count)
            level = outer.items[--outer.count];
        struct level inner = add_scope(unit, &entry, offset, level);
        if (entry.has_children) {
            vector_push(&outer, level);
            level = inner;
        }
    }
    vector_deinit(&outer);
    ranges_sort(&unit->code);
}

const struct range *dwarf_scope_find(struct dwarf_unit *unit, uint64_t address)
{
    index_unit(unit);
    const struct dwarf_scope *scopes = unit->scopes.items;
    const struct range *innermost = NULL;
    for (const struct range *range = NULL; (range = ranges_find(&unit->code, address, range));)
        if (!innermost || scopes[range->id].depth >= scopes[innermost->id].depth)
            innermost = range;
    return innermost;
}

// The names found along an entry's chain of origins, and the tag and place of the last entry.
struct declaration {
    const char *name, *mangled;
    uint32_t tag;
    struct dwarf_unit *unit;
    uint64_t offset;
};

static struct declaration find_declaration(struct dwarf_unit *unit, uint64_t offset,
                                           bool takes_mangled)
{
    struct declaration found = {0};
    struct dwarf_entry entry;
    for (int i = 0; i < REFERENCE_LIMIT && unit && dwarf_unit_read_at(unit, offset, &entry); i++) {
        found.tag = entry.tag;
        found.unit = unit;
        found.offset = offset;
        // In C a linkage name is only an assembler label, such as __GI_strlen.
        const char *linked = dwarf_text(unit, entry.values[ATTRIBUTE_LINKAGE_NAME]);
        if (takes_mangled && linked && entry.tag == DW_TAG_subprogram && is_mangled(linked)) {
            found.mangled = linked;
            break;
        }
        if (!found.name)
            found.name = dwarf_text(unit, entry.values[ATTRIBUTE_NAME]);
        unit = dwarf_unit_follow(unit, entry.values[ATTRIBUTE_ORIGIN], &offset);
    }
    return found;
}

static int compare_offset(const void *offset, const void *scope)
{
    return COMPARE(*(const uint64_t *)offset, ((const struct dwarf_scope *)scope)->offset);
}

// The offset of the scope around a declaration, or 0.
static uint64_t enclosing_offset(const struct declaration *declaration)
{
    struct dwarf_unit *unit = declaration->unit;
    index_unit(unit);
    const struct dwarf_scope *scope = bsearch(&declaration->offset, unit->scopes.items,
                                              unit->scopes.count, sizeof *scope, compare_offset);
    return scope ? unit->scopes.items[scope->parent].offset : 0;
}

// Compilers give no mangled name to some functions that are local to a file, or to lambdas.
static void append_qualifiers(const struct declaration *inner, name_demangler *demangle,
                              struct buffer *out, int depth)
{
    uint64_t offset = inner->unit && depth < QUALIFIER_LIMIT ? enclosing_offset(inner) : 0;
    struct declaration outer = find_declaration(inner->unit, offset, true);
    if (!outer.unit)
        return;
    if (!outer.mangled || !demangle(out, outer.mangled)) {
        outer = find_declaration(inner->unit, offset, false);
        append_qualifiers(&outer, demangle, out, depth + 1);
        bool is_lambda = inner->name && !strncmp(inner->name, "operator()", strlen("operator()"));
        buffer_append_text(out, outer.name                      ? outer.name
                                : outer.tag == DW_TAG_namespace ? "(anonymous namespace)"
                                : is_lambda                     ? "{lambda}"
                                                                : "{unnamed type}");
    }
    buffer_append_text(out, "::");
}

enum name_kind dwarf_scope_name(struct dwarf_unit *unit, uint64_t offset, bool takes_mangled,
                                name_demangler *demangle, struct buffer *out)
{
    struct declaration declaration = find_declaration(unit, offset, takes_mangled);
    if (declaration.mangled) {
        buffer_append_text(out, declaration.mangled);
        return NAME_LINKED;
    }
    if (!declaration.name)
        return NAME_SOURCE;
    uint64_t language = unit->root.values[ATTRIBUTE_LANGUAGE].number;
    bool is_flat = language == DW_LANG_Go || language == DW_LANG_C89 || language == DW_LANG_C ||
                   language == DW_LANG_C99 || language == DW_LANG_C11;
    if (!is_flat)
        append_qualifiers(&declaration, demangle, out, 0);
    buffer_append_text(out, declaration.name);
    return language == DW_LANG_Go ? NAME_GO : NAME_SOURCE;
}
