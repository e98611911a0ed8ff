#include "runtime/gdb_jit/object.h"

#include <ctype.h>

#include "base/map.h"
#include "base/text.h"
#include "elf/relocate.h"
#include "symbol/symbols.h"

// What is at one address.
struct place {
    uint64_t start, size; // of the function
    size_t count;         // 0 if it has no name
    struct {
        struct script_function *function;
        uint32_t line;
    } calls[]; // innermost first
};

struct jit_object {
    uint8_t *image;
    size_t size;
    bool is_parsed;
    struct symbols *symbols; // null if it could not be
    struct section *eh_frame;
    struct map places; // by address
};

struct jit_object *jit_object_create(uint8_t *image, size_t size)
{
    struct jit_object *object = must_allocate(1, sizeof *object);
    object->image = image;
    object->size = size;
    return object;
}

void jit_object_destroy(struct jit_object *object)
{
    map_for_each (entry, &object->places) {
        struct place *place = entry->pointer;
        for (size_t i = 0; i < place->count; i++)
            free(place->calls[i].function);
        free(place);
    }
    map_deinit(&object->places);
    if (object->symbols)
        symbols_destroy(object->symbols);
    free(object->image);
    free(object);
}

static bool is_loaded_code(const Elf64_Shdr *section)
{
    return section->sh_flags & SHF_EXECINSTR && section->sh_addr && section->sh_size;
}

void jit_object_add_ranges(const struct jit_object *object, struct ranges *ranges, uint32_t id)
{
    Elf64_Shdr section;
    for (size_t i = 0; relocate_get_section(object->image, object->size, i, &section); i++)
        if (is_loaded_code(&section))
            ranges_add(ranges, section.sh_addr, section.sh_size, id);
}

// .eh_frame may have 32-bit distances to the code, so it needs some address nearby.
static void place_data_near_code(struct jit_object *object)
{
    Elf64_Shdr section;
    uint64_t code = 0;
    for (size_t i = 0; relocate_get_section(object->image, object->size, i, &section); i++)
        code = is_loaded_code(&section) ? section.sh_addr : code;
    for (size_t i = 0; relocate_get_section(object->image, object->size, i, &section); i++)
        if ((section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC && !section.sh_addr)
            relocate_place_section(object->image, object->size, i, code);
}

static void parse(struct jit_object *object)
{
    object->is_parsed = true;
    place_data_near_code(object);
    relocate(object->image, object->size);
    struct elf_file *file = elf_file_over(object->image, object->size);
    if (!file)
        return;
    object->eh_frame = elf_file_section(file, ".eh_frame");
    object->symbols = symbols_create_from(file);
}

// Julia calls a function `julia_NAME_123`, with a number that differs from run to run, and an
// inlined one `NAME;`. Its other prefixes mark adapters, and stay.
static char *without_julia_marks(const char *name)
{
    static const struct {
        const char *prefix;
        bool stays;
    } kinds[] = {{"julia_", false},
                 {"japi1_", false},
                 {"japi3_", false},
                 {"jfptr_", true},
                 {"jlcapi_", true}};
    size_t length = strlen(name), stem = length;
    while (stem && isdigit((unsigned char)name[stem - 1]))
        stem--;
    array_for_each (kind, kinds) {
        size_t prefix = strlen(kind->prefix), skipped = kind->stays ? 0 : prefix;
        if (text_starts_with(name, kind->prefix) && stem > prefix + 1 && stem < length &&
            name[stem - 1] == '_')
            return must_have(strndup(name + skipped, stem - 1 - skipped));
    }
    return must_have(strndup(name, length - (length > 1 && name[length - 1] == ';')));
}

static const struct place *find_place(struct jit_object *object, uint64_t address)
{
    struct place *place = map_get_pointer(&object->places, address);
    if (place)
        return place;
    if (!object->is_parsed)
        parse(object);
    struct symbol symbol;
    if (!object->symbols || !symbols_find(object->symbols, address, &symbol))
        symbol = (struct symbol){0};
    place = must_allocate(1, sizeof *place + symbol.count * sizeof *place->calls);
    *place = (struct place){symbol.start, symbol.size, symbol.count};
    for (size_t i = 0; i < symbol.count; i++) {
        AUTO_FREE char *name = without_julia_marks(symbol.calls[i].name);
        place->calls[i].function = script_function_create(name, symbol.calls[i].file ?: "");
        place->calls[i].line = symbol.calls[i].line;
    }
    map_put_pointer(&object->places, address, place);
    return place;
}

bool jit_object_find_code(struct jit_object *object, uint64_t address, struct unwind_code *code)
{
    const struct place *place = find_place(object, address);
    if (!place->count)
        return false;
    code->function_start = place->start;
    code->function_end = place->start + place->size;
    if (object->eh_frame) {
        struct cursor bytes = section_read_all(object->eh_frame);
        code->eh_frame = bytes.next;
        code->eh_frame_size = bytes.left;
        code->eh_frame_address = object->eh_frame->header.sh_addr;
    }
    return true;
}

void jit_object_add_frames(struct jit_object *object, const struct runtime_walk *walk, size_t host,
                           bool is_loaded, struct script_stack *stack)
{
    const struct place *place = find_place(object, unwind_frame_address(&walk->frames[host]));
    if (stack->frames.count + place->count > SCRIPT_STACK_MAX_DEPTH)
        return;
    for (size_t i = 0; i < place->count; i++) {
        bool is_outermost = i + 1 == place->count, keeps_code = is_outermost && is_loaded;
        script_stack_add(stack, place->calls[i].function,
                         (struct script_frame){
                             .line = place->calls[i].line,
                             .is_inlined = !is_outermost,
                             .is_host = is_outermost,
                             .is_placed = true,
                             .host = host,
                             .code_start = keeps_code ? place->start : 0,
                             .code_size = keeps_code ? place->size : 0,
                         });
    }
}
