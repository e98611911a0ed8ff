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

// A .dwo file, or a .dwp package of many.
struct split_file {
    struct elf_file *elf;
    struct dwarf_file dwarf;
};

struct dwarf_split {
    const struct binary *binary;
    struct split_file *package;
    VECTOR(struct split_file *) files;
};

struct dwarf_split *dwarf_split_create(const struct binary *binary)
{
    struct dwarf_split *split = must_allocate(1, sizeof *split);
    split->binary = binary;
    return split;
}

static void close_file(struct split_file *file)
{
    dwarf_file_deinit(&file->dwarf);
    elf_file_destroy(file->elf);
}

void dwarf_split_destroy(struct dwarf_split *split)
{
    vector_for_each (file, &split->files) {
        close_file(*file);
        free(*file);
    }
    vector_deinit(&split->files);
    free(split);
}

static uint64_t read_at(struct section *section, uint64_t offset, size_t size)
{
    struct cursor cursor = section_read(section, offset, size);
    return cursor_number(&cursor, size);
}

// The index is a header, a hash table of IDs, the row of each, and a table of offsets.
static struct dwarf_unit *find_packaged(struct split_file *file, struct section *index, uint64_t id)
{
    uint64_t columns = read_at(index, 4, 4), slots = read_at(index, 12, 4);
    uint64_t ids = 16, rows = ids + slots * 8, offsets = rows + slots * 4, row = 0;
    if (offsets > section_size(index) || columns >= COLUMN_COUNT)
        return NULL;
    for (uint64_t tries = 0; tries < slots; tries++) {
        uint64_t slot = (id + tries * (id >> 32 | 1)) & (slots - 1);
        row = read_at(index, rows + slot * 4, 4);
        if (!row || read_at(index, ids + slot * 8, 8) == id)
            break;
    }
    if (!row)
        return NULL;
    uint64_t starts[COLUMN_COUNT] = {0};
    for (uint64_t column = 0; column < columns; column++) {
        uint64_t kind = read_at(index, offsets + column * 4, 4);
        if (kind < COLUMN_COUNT)
            starts[kind] = read_at(index, offsets + (row * columns + column) * 4, 4);
    }
    struct dwarf_contribution contribution = {
        starts[COLUMN_ABBREVIATIONS], starts[COLUMN_STRING_OFFSETS], starts[COLUMN_RANGE_LISTS]};
    struct dwarf_unit *unit = dwarf_file_unit(&file->dwarf, starts[COLUMN_INFO], &contribution);
    return unit && unit->split_id == id ? unit : NULL;
}

static struct dwarf_unit *find_unit(struct split_file *file, uint64_t id)
{
    struct section *index = elf_file_section(file->elf, ".debug_cu_index");
    if (index)
        return find_packaged(file, index, id);
    uint64_t offset = 0;
    do {
        struct dwarf_unit *unit =
            dwarf_file_unit(&file->dwarf, offset, &(struct dwarf_contribution){0});
        if (unit && unit->split_id == id)
            return unit;
    } while ((offset = dwarf_file_next_unit(&file->dwarf, offset)));
    return NULL;
}

static bool has_unit(int descriptor, const void *id)
{
    CLEANUP(close_file) struct split_file file = {.elf = elf_file_create(descriptor, NULL)};
    dwarf_file_init(&file.dwarf, file.elf, ".dwo");
    return find_unit(&file, *(const uint64_t *)id);
}

// Takes `path`.
static struct split_file *open_file(struct dwarf_split *split, char *path, uint64_t id)
{
    struct elf_file *elf = elf_file_adopt(debug_file_open_path(split->binary, path, has_unit, &id));
    free(path);
    if (!elf)
        return NULL;
    struct split_file *file = must_allocate(1, sizeof *file);
    file->elf = elf;
    dwarf_file_init(&file->dwarf, elf, ".dwo");
    vector_push(&split->files, file);
    return file;
}

static struct dwarf_unit *find_loose(struct dwarf_split *split, const struct dwarf_unit *skeleton)
{
    const char *name = dwarf_text(skeleton, skeleton->root.values[ATTRIBUTE_SPLIT_NAME]);
    const char *directory = dwarf_text(skeleton, skeleton->root.values[ATTRIBUTE_DIRECTORY]);
    if (!name)
        return NULL;
    char *path =
        directory && name[0] != '/' ? must_format("%s/%s", directory, name) : must_duplicate(name);
    struct split_file *file = open_file(split, path, skeleton->split_id);
    if (!file)
        return NULL;
    struct dwarf_unit *unit = find_unit(file, skeleton->split_id);
    // A program can have thousands of these files, so none stays open.
    const struct dwarf_file *dwarf = &file->dwarf;
    struct section *needed[] = {dwarf->info, dwarf->abbreviations, dwarf->strings,
                                dwarf->string_offsets, dwarf->range_lists};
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
        unit = find_loose(split, skeleton);
    if (unit)
        unit->skeleton = skeleton;
    return unit;
}
