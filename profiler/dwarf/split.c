#include "dwarf/split.h"

#include "dwarf/value.h"
#include "elf/debug_file.h"

// The columns of a package's index.
enum {
    COLUMN_INFO = 1,
    COLUMN_ABBREVIATIONS = 3,
    COLUMN_STRING_OFFSETS = 6,
    COLUMN_RANGE_LISTS = 8,
    COLUMN_COUNT,
};

void dwarf_split_deinit(struct dwarf_split *split)
{
    vector_for_each (file, &split->files) {
        dwarf_file_deinit(*file);
        elf_file_destroy((*file)->elf);
        free(*file);
    }
    vector_deinit(&split->files);
}

// The index is a header, a hash table of IDs, the row of each, and a table of offsets.
static struct dwarf_unit *find_packaged(struct dwarf_file *file, struct section *index, uint64_t id)
{
    uint64_t columns = section_number(index, 4, 4), slots = section_number(index, 12, 4);
    uint64_t ids = 16, rows = ids + slots * 8, offsets = rows + slots * 4, row = 0;
    if (offsets > section_size(index) || columns >= COLUMN_COUNT)
        return NULL;
    for (uint64_t tries = 0; tries < slots; tries++) {
        uint64_t slot = (id + tries * (id >> 32 | 1)) & (slots - 1);
        row = section_number(index, rows + slot * 4, 4);
        if (!row || section_number(index, ids + slot * 8, 8) == id)
            break;
    }
    if (!row)
        return NULL;
    uint64_t starts[COLUMN_COUNT] = {0};
    for (uint64_t column = 0; column < columns; column++) {
        uint64_t kind = section_number(index, offsets + column * 4, 4);
        if (kind < COLUMN_COUNT)
            starts[kind] = section_number(index, offsets + (row * columns + column) * 4, 4);
    }
    struct dwarf_contribution contribution = {
        starts[COLUMN_ABBREVIATIONS], starts[COLUMN_STRING_OFFSETS], starts[COLUMN_RANGE_LISTS]};
    struct dwarf_unit *unit = dwarf_file_unit(file, starts[COLUMN_INFO], &contribution);
    return unit && unit->split_id == id ? unit : NULL;
}

static struct dwarf_unit *find_unit(struct dwarf_file *file, uint64_t id)
{
    struct section *index = elf_file_section(file->elf, ".debug_cu_index");
    if (index)
        return find_packaged(file, index, id);
    uint64_t offset = 0;
    do {
        struct dwarf_unit *unit = dwarf_file_unit(file, offset, &(struct dwarf_contribution){0});
        if (unit && unit->split_id == id)
            return unit;
    } while ((offset = dwarf_file_next_unit(file, offset)));
    return NULL;
}

static bool has_unit(struct elf_file *elf, const void *id)
{
    CLEANUP(dwarf_file_deinit) struct dwarf_file file;
    dwarf_file_init(&file, elf, ".dwo");
    return find_unit(&file, *(const uint64_t *)id);
}

// Takes `path`.
static struct dwarf_file *open_file(struct dwarf_split *split, char *path, uint64_t id)
{
    struct elf_file *elf = elf_file_adopt(debug_file_open_path(split->binary, path, has_unit, &id));
    free(path);
    if (!elf)
        return NULL;
    struct dwarf_file *file = must_allocate(1, sizeof *file);
    dwarf_file_init(file, elf, ".dwo");
    vector_push(&split->files, file);
    return file;
}

static struct dwarf_unit *find_in_dwo(struct dwarf_split *split, const struct dwarf_unit *skeleton)
{
    const char *name = dwarf_text(skeleton, skeleton->root.values[ATTRIBUTE_SPLIT_NAME]);
    const char *directory = dwarf_text(skeleton, skeleton->root.values[ATTRIBUTE_DIRECTORY]);
    if (!name)
        return NULL;
    char *path =
        directory && name[0] != '/' ? must_format("%s/%s", directory, name) : must_duplicate(name);
    struct dwarf_file *file = open_file(split, path, skeleton->split_id);
    if (!file)
        return NULL;
    struct dwarf_unit *unit = find_unit(file, skeleton->split_id);
    // A program can have thousands of these files, so none stays open.
    struct section *needed[] = {file->info, file->abbreviations, file->strings,
                                file->string_offsets, file->range_lists};
    array_for_each (section, needed)
        section_read_all(*section);
    elf_file_detach(file->elf);
    return unit;
}

struct dwarf_unit *dwarf_split_find(struct dwarf_split *split, struct dwarf_unit *skeleton)
{
    uint64_t id = skeleton->split_id;
    if (!split->package)
        split->package = open_file(split, must_format("%s.dwp", split->binary->path), id);
    struct dwarf_unit *unit = split->package ? find_unit(split->package, id) : NULL;
    if (!unit)
        unit = find_in_dwo(split, skeleton);
    if (unit)
        unit->skeleton = skeleton;
    return unit;
}
