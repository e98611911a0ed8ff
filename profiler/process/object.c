#include "process/object.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "process/debug_file.h"

static bool read_headers(struct object *object)
{
    GElf_Ehdr header;
    size_t count;
    if (!object->elf || !gelf_getehdr(object->elf, &header) ||
        (header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
        elf_getphdrnum(object->elf, &count) != 0)
        return false;
    object->machine = header.e_machine;

    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(object->elf, i, &segment) || segment.p_type != PT_LOAD)
            continue;
        vector_push(&object->all_segments,
                    (struct object_segment){segment.p_offset, segment.p_vaddr, segment.p_filesz});
        if (segment.p_flags & PF_X)
            vector_push(&object->segments, vector_last(&object->all_segments));
    }

    const void *build_id;
    ssize_t size = dwelf_elf_gnu_build_id(object->elf, &build_id);
    if (size > 0 && (size_t)size <= sizeof object->build_id) {
        memcpy(object->build_id, build_id, size);
        object->build_id_size = size;
    }
    return true;
}

struct object *object_create(int descriptor, const char *path, struct viewpoint *viewpoint,
                             const struct debug_search *debug_search)
{
    struct object *object = must_allocate(1, sizeof *object);
    object->path = must_duplicate(path);
    object->viewpoint = viewpoint_retain(viewpoint);
    object->descriptor = descriptor;
    object->debug_search = debug_search;
    object->references = 1;
    object->debug_descriptor = -1;

    // Read, not mapped: a mapped file that its owner truncates would kill us with SIGBUS.
    elf_version(EV_CURRENT);
    object->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (!stamp_take(descriptor, &object->stamp) || !read_headers(object)) {
        object_release(object);
        return NULL;
    }
    return object;
}

struct object *object_retain(struct object *object)
{
    if (object)
        object->references++;
    return object;
}

void object_release(struct object *object)
{
    if (!object || --object->references)
        return;
    if (object->symbols)
        object->destroy_symbols(object->symbols);
    if (object->tables)
        unwind_tables_destroy(object->tables);
    elf_end(object->debug_elf);
    elf_end(object->elf);
    close_indirect(&object->debug_descriptor);
    close(object->descriptor);
    viewpoint_release(object->viewpoint);
    vector_deinit(&object->segments);
    vector_deinit(&object->all_segments);
    free(object->path);
    free(object);
}

bool object_is_intact(const struct object *object)
{
    return stamp_holds(object->descriptor, &object->stamp);
}

bool object_address_of(const struct object *object, uint64_t offset, uint64_t size,
                       uint64_t *address)
{
    // Mappings are whole pages, so one can begin with the last bytes of the segment before.
    uint64_t most = 0;
    vector_for_each (segment, &object->segments) {
        uint64_t from = MAX(offset, segment->offset);
        uint64_t to = MIN(offset + size, segment->offset + segment->size);
        if (to > from && to - from > most) {
            most = to - from;
            *address = segment->address + (offset - segment->offset);
        }
    }
    return most > 0;
}

size_t object_read_code(const struct object *object, uint64_t address, void *bytes, size_t size)
{
    vector_for_each (segment, &object->segments) {
        uint64_t within = address - segment->address;
        if (within < segment->size) {
            ssize_t got = pread(object->descriptor, bytes, MIN(size, segment->size - within),
                                segment->offset + within);
            return MAX(got, 0);
        }
    }
    return 0;
}

char *object_build_id_text(const struct object *object)
{
    struct buffer text = {0};
    for (size_t i = 0; i < object->build_id_size; i++)
        buffer_append_format(&text, "%02x", object->build_id[i]);
    return buffer_text(&text);
}

static Elf *open_debug_file(void *context)
{
    struct object *object = context;
    object->debug_descriptor = debug_file_open(object);
    if (object->debug_descriptor >= 0)
        object->debug_elf = elf_begin(object->debug_descriptor, ELF_C_READ, NULL);
    return object->debug_elf;
}

struct unwind_tables *object_tables(struct object *object)
{
    if (!object->tables)
        object->tables = must_have(unwind_tables_create(object->elf, open_debug_file, object));
    return object->tables;
}
