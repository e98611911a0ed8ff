#include "elf/binary.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/param.h>

#include "base/buffer.h"

static bool read_headers(struct binary *binary)
{
    GElf_Ehdr header;
    size_t count;
    if (!binary->elf || !gelf_getehdr(binary->elf, &header) ||
        (header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
        elf_getphdrnum(binary->elf, &count) != 0)
        return false;
    binary->machine = header.e_machine;

    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(binary->elf, i, &segment) || segment.p_type != PT_LOAD)
            continue;
        vector_push(&binary->all_segments,
                    (struct binary_segment){segment.p_offset, segment.p_vaddr, segment.p_filesz});
        if (segment.p_flags & PF_X)
            vector_push(&binary->segments, vector_last(&binary->all_segments));
    }

    const void *build_id;
    ssize_t size = dwelf_elf_gnu_build_id(binary->elf, &build_id);
    if (size > 0 && (size_t)size <= sizeof binary->build_id) {
        memcpy(binary->build_id, build_id, size);
        binary->build_id_size = size;
    }
    return true;
}

struct binary *binary_create(int descriptor, const char *path, struct file_access *access,
                             const struct debug_search *debug_search)
{
    struct binary *binary = must_allocate(1, sizeof *binary);
    binary->path = must_duplicate(path);
    binary->access = file_access_retain(access);
    binary->descriptor = descriptor;
    binary->debug_search = debug_search;
    binary->references = 1;
    binary->debug_descriptor = binary->shared_descriptor = -1;

    // Read, not mapped: a mapped file that its owner truncates would kill us with SIGBUS.
    elf_version(EV_CURRENT);
    binary->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (!stamp_take(descriptor, &binary->stamp) || !read_headers(binary)) {
        binary_release(binary);
        return NULL;
    }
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
    if (binary->tables)
        unwind_tables_destroy(binary->tables);
    elf_end(binary->debug_elf);
    elf_end(binary->elf);
    close_indirect(&binary->debug_descriptor);
    close_indirect(&binary->shared_descriptor);
    close(binary->descriptor);
    file_access_release(binary->access);
    vector_deinit(&binary->segments);
    vector_deinit(&binary->all_segments);
    free(binary->path);
    free(binary);
}

bool binary_is_intact(const struct binary *binary)
{
    return stamp_holds(binary->descriptor, &binary->stamp);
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
