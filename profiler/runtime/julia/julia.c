// Julia lists its code for GDB only when told to, but always keeps the same objects in a std::map
// from the address of each section of code. It never unloads any.
#include "runtime/julia/julia.h"

#include "elf/inflater.h"
#include "elf/relocate.h"
#include "elf/symbol_lookup.h"
#include "runtime/gdb_jit/object.h"

#define REGISTRY_NAME "_ZL13DebugRegistry"

enum {
    MAP_ROOT = 16, // in libstdc++'s std::map, which is the registry's first member
    TALLEST_TREE = 64,
    MOST_BYTES = 512 << 20,
    OBJECT_OVERHEAD = 4096,
};

// A node of that map. Its keys are in falling order.
struct node {
    uint64_t colour, parent, higher, lower;
    uint64_t start, holder, size;
};

// What a node points at. A version that matches neither form yields no ELF file with a section of
// the node's size, and so no names.
union holder {
    struct {
        uint64_t bytes, size, capacity;
        uint64_t inflated_size; // 0 once Julia has decompressed it
    } lazy;
    struct {
        uint64_t vtable, type, bytes, size;
    } object_file; // LLVM's, in older versions
};

struct julia {
    struct julia_layout layout; // with the bias added
    VECTOR(struct jit_object *) objects;
    struct ranges code; // of objects
    size_t total_size;
};

static void note_registry(void *layout, const char *name, const GElf_Sym *symbol)
{
    if (!strcmp(name, REGISTRY_NAME))
        *(struct julia_layout *)layout =
            (struct julia_layout){symbol->st_value, symbol->st_size == sizeof(uint64_t)};
}

static void *recognize(struct elf_file *binary, struct error *error)
{
    if (!symbol_lookup_exported(binary, "jl_init_codegen_impl"))
        return NULL;
    struct julia_layout layout = {0};
    symbol_lookup_each(binary, REGISTRY_NAME, note_registry, &layout);
    if (layout.registry)
        return memcpy(must_allocate(1, sizeof layout), &layout, sizeof layout);
    error_set(error, "This Julia's libjulia-codegen has no symbol for its registry of compiled "
                     "code. Start it with ENABLE_GDBLISTENER=1 to name that code.");
    return NULL;
}

static void *attach(const void *layout, uint64_t bias)
{
    struct julia *julia = must_allocate(1, sizeof *julia);
    julia->layout = *(const struct julia_layout *)layout;
    julia->layout.registry += bias;
    return julia;
}

static void detach(void *state)
{
    struct julia *julia = state;
    vector_for_each (object, &julia->objects)
        jit_object_destroy(*object);
    vector_deinit(&julia->objects);
    vector_deinit(&julia->code);
    free(julia);
}

static bool find_node(const struct julia *julia, struct remote *memory, uint64_t address,
                      struct node *node)
{
    uint64_t registry = julia->layout.registry;
    uint64_t next = remote_u64(
        memory, (julia->layout.is_pointer ? remote_u64(memory, registry) : registry) + MAP_ROOT);
    for (int i = 0; next && i < TALLEST_TREE && remote_read(memory, next, node, sizeof *node);
         i++) {
        if (address - node->start < node->size)
            return true;
        next = address > node->start ? node->higher : node->lower;
    }
    return false;
}

static uint8_t *copy_bytes(struct remote *memory, uint64_t address, uint64_t size)
{
    if (size < SELFMAG || size > JIT_OBJECT_MAX_SIZE)
        return NULL;
    uint8_t *bytes = must_allocate(size, 1);
    if (remote_read(memory, address, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}

static bool copy_for_inflater(void *packed, uint64_t offset, void *bytes, size_t size)
{
    return memcpy(bytes, (uint8_t *)packed + offset, size);
}

// Julia uses zstd if its LLVM has it, and else zlib.
static uint8_t *inflate_image(uint8_t *packed, size_t packed_size, size_t size)
{
    if (!packed || size > JIT_OBJECT_MAX_SIZE)
        return NULL;
    struct inflater *inflater =
        inflater_create(memcmp(packed, "\x28\xb5\x2f\xfd", 4) ? INFLATE_ZLIB : INFLATE_ZSTD,
                        copy_for_inflater, packed, 0, packed_size);
    uint8_t *image = must_allocate(size, 1);
    bool is_whole = inflater_read(inflater, image, size) == size;
    inflater_destroy(inflater);
    if (is_whole)
        return image;
    free(image);
    return NULL;
}

static uint8_t *copy_image(struct remote *memory, uint64_t address, size_t *size)
{
    union holder holder;
    remote_read(memory, address, &holder, sizeof holder);
    char magic[SELFMAG];
    if (remote_read(memory, holder.object_file.bytes, magic, SELFMAG) &&
        !memcmp(magic, ELFMAG, SELFMAG))
        return copy_bytes(memory, holder.object_file.bytes, *size = holder.object_file.size);
    if (!holder.lazy.inflated_size)
        return copy_bytes(memory, holder.lazy.bytes, *size = holder.lazy.size);
    AUTO_FREE uint8_t *packed = copy_bytes(memory, holder.lazy.bytes, holder.lazy.size);
    return inflate_image(packed, holder.lazy.size, *size = holder.lazy.inflated_size);
}

// The file has no addresses. Fails unless just one section can be the node's.
static bool place_code(uint8_t *image, size_t size, const struct node *node)
{
    Elf64_Shdr section;
    size_t matches = 0;
    for (size_t i = 0; relocate_get_section(image, size, i, &section); i++) {
        bool is_match = section.sh_flags & SHF_EXECINSTR && section.sh_size == node->size;
        relocate_place_section(image, size, i, is_match ? node->start : 0);
        matches += is_match;
    }
    return matches == 1;
}

static struct jit_object *find_object(struct julia *julia, struct remote *memory, uint64_t address)
{
    const struct range *range = ranges_find(&julia->code, address, NULL);
    if (range)
        return julia->objects.items[range->id];
    struct node node;
    if (julia->total_size > MOST_BYTES || !find_node(julia, memory, address, &node) ||
        node.size > JIT_OBJECT_MAX_SIZE)
        return NULL;
    size_t size = 0;
    uint8_t *image = copy_image(memory, node.holder, &size);
    if (!image || !place_code(image, size, &node)) {
        // An empty object stands for it, so that it is not copied again for each sample.
        free(image);
        image = NULL;
        size = 0;
    }
    julia->total_size += size + OBJECT_OVERHEAD;
    ranges_add(&julia->code, node.start, node.size, julia->objects.count);
    ranges_sort(&julia->code);
    vector_push(&julia->objects, jit_object_create(image, size));
    return vector_last(&julia->objects);
}

static bool find_code(void *state, struct remote *memory, uint64_t address,
                      struct unwind_code *code)
{
    struct jit_object *object = find_object(state, memory, address);
    return object && jit_object_find_code(object, address, code);
}

static bool name_frames(void *state, struct remote *memory, const struct runtime_thread *thread,
                        const struct runtime_walk *walk, struct script_stack *stack)
{
    (void)thread;
    for (size_t i = 0; i < walk->depth; i++) {
        struct jit_object *object =
            runtime_is_unnamed(walk, i)
                ? find_object(state, memory, unwind_frame_address(&walk->frames[i]))
                : NULL;
        if (object)
            jit_object_add_frames(object, walk, i, true, stack);
    }
    return true;
}

const struct runtime julia_runtime = {
    .name = "Julia",
    .recognize = recognize,
    .attach = attach,
    .detach = detach,
    .complete = name_frames,
    .find_code = find_code,
    .only_names = true,
};
