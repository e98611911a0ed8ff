#include "elf/binary.h"

#include <sys/param.h>

static void copy_headers(struct binary *binary, struct elf_file *file)
{
    binary->stamp = file->stamp;
    binary->machine = file->machine;
    GElf_Phdr segment;
    for (size_t i = 0; elf_file_segment(file, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        vector_push(&binary->all_segments,
                    (struct binary_segment){segment.p_offset, segment.p_vaddr, segment.p_filesz});
        if (segment.p_flags & PF_X)
            vector_push(&binary->segments, vector_last(&binary->all_segments));
    }
    struct cursor build_id = elf_file_build_id(file);
    binary->build_id_size = build_id.left <= sizeof binary->build_id ? build_id.left : 0;
    memcpy(binary->build_id, build_id.next, binary->build_id_size);
}

struct binary *binary_create(int descriptor, const char *path, struct file_access *access,
                             const struct debug_search *debug_search)
{
    struct elf_file *file = elf_file_adopt(descriptor);
    if (!file || (file->type != ET_EXEC && file->type != ET_DYN)) {
        elf_file_destroy(file);
        return NULL;
    }
    struct binary *binary = must_allocate(1, sizeof *binary);
    binary->path = must_duplicate(path);
    binary->access = file_access_retain(access);
    binary->descriptor = descriptor;
    binary->debug_search = debug_search;
    binary->references = 1;
    binary->debug_descriptor = binary->shared_descriptor = -1;
    binary->file = file;
    copy_headers(binary, file);
    return binary;
}

struct binary *binary_retain(struct binary *binary)
{
    if (binary)
        binary->references++;
    return binary;
}

void binary_release(struct binary *binary)
{
    if (!binary || --binary->references)
        return;
    if (binary->symbols)
        binary->destroy_symbols(binary->symbols);
    unwind_tables_destroy(binary->tables);
    elf_file_destroy(binary->debug_file);
    elf_file_destroy(binary->file);
    close_indirect(&binary->debug_descriptor);
    close_indirect(&binary->shared_descriptor);
    file_access_release(binary->access);
    vector_deinit(&binary->segments);
    vector_deinit(&binary->all_segments);
    free(binary->path);
    free(binary);
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t size,
                       uint64_t *address)
{
    // Mappings are whole pages, so one can begin with the last bytes of the segment before.
    uint64_t most = 0;
    vector_for_each (segment, &binary->segments) {
        uint64_t from = MAX(offset, segment->offset);
        uint64_t to = MIN(offset + size, segment->offset + segment->size);
        if (to > from && to - from > most) {
            most = to - from;
            *address = segment->address + (offset - segment->offset);
        }
    }
    return most > 0;
}

size_t binary_read_code(const struct binary *binary, uint64_t address, void *bytes, size_t size)
{
    vector_for_each (segment, &binary->segments) {
        uint64_t within = address - segment->address;
        if (within < segment->size) {
            ssize_t got = pread(binary->descriptor, bytes, MIN(size, segment->size - within),
                                segment->offset + within);
            return MAX(got, 0);
        }
    }
    return 0;
}

char *binary_build_id_text(const struct binary *binary)
{
    struct buffer text = {0};
    for (size_t i = 0; i < binary->build_id_size; i++)
        buffer_append_format(&text, "%02x", binary->build_id[i]);
    return buffer_text(&text);
}
